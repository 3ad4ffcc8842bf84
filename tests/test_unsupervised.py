"""What the unsupervised methods see, and the quick W-net."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from fundus_plugins.wnet import network
from fundus_viewer.imaging.basics import blur, resize
from fundus_viewer.imaging.illumination import HEALTHY_LEVEL, LESION_LEVEL, even_out, lesion_contrast
from fundus_viewer.imaging.two_levels import VIEW, fit_levels, flattened
from fundus_viewer.learning.loop import begin
from fundus_viewer.measures.overlap import dice
from fundus_viewer.methods import Example, Modality, Model, Preset, Scan, Training
from tests.helpers import DATA, circle, needs_data, read

FIRST_RELEASE = Path(__file__).parent / "data/study-v1-full/models"
HALFWAY = (HEALTHY_LEVEL + LESION_LEVEL) / 2


def grain(spread):
    return np.random.default_rng(0).normal(0, spread, VIEW).astype(np.float32)


def spot(x, y, sigma):
    rows, columns = np.indices(VIEW)
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * sigma**2)).astype(np.float32)


def drawn(log_image, modality=Modality.NIR, disc=None):
    pixels = (90 * np.exp(log_image + grain(0.04))).clip(1, 255).astype(np.uint8)
    return even_out([replace(Scan.of(pixels, modality), disc=disc)])[0]


def marked(scan):
    image = lesion_contrast(scan, VIEW)
    return (1 - image if scan.modality is Modality.FAF else image) > HALFWAY


def outlined(model, scan):
    return scan.field.outline(network.classify(model, scan)[-1])


def test_flattening_levels_grain_and_keeps_a_step():
    step = np.zeros(VIEW, np.float32)
    step[:, 128:] = 1
    flat = flattened(step + grain(0.1))
    assert flat[:, :120].std() < 0.02
    assert flat[:, 130].mean() - flat[:, 125].mean() > 0.9


@pytest.mark.parametrize("drift", [0, 0.2])
def test_healthy_retina_comes_to_zero_and_lesion_to_one(drift):
    lesion = circle(VIEW, 128, 128, 40)
    image = drift * spot(90, 128, 40) + np.float32(0.8) * lesion
    ones = np.ones(VIEW, np.float32)
    levels = fit_levels(image, ones > 0, ones, ones)
    share = (image - levels.healthy) * levels.weight
    assert share[lesion].mean() == pytest.approx(1, abs=0.03)
    assert share[~lesion].mean() == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize(("modality", "sign"), [(Modality.NIR, 1), (Modality.FAF, -1)])
def test_a_dim_focus_stands_out_beside_a_plain_one(modality, sign):
    plain = circle(VIEW, 70, 128, 25)
    dim = circle(VIEW, 186, 128, 25)
    assert dice(marked(drawn(sign * (0.6 * plain + 0.25 * dim), modality)), plain | dim) > 0.95


def test_a_lesion_is_followed_to_the_frame():
    lesion = circle(VIEW, 75, 75, 85)
    assert marked(drawn(0.5 * lesion))[lesion].mean() > 0.97


def test_a_soft_sheen_is_not_lesion():
    lesion = circle(VIEW, 90, 128, 25)
    assert dice(marked(drawn(0.5 * lesion + 0.35 * spot(175, 128, 18))), lesion) > 0.95


def test_a_pale_ring_around_the_disc_does_not_hide_a_dim_lesion():
    lesion = circle(VIEW, 110, 128, 30)
    scan = drawn(0.25 * lesion + 0.9 * circle(VIEW, 225, 128, 28), disc=circle(VIEW, 225, 128, 20))
    assert marked(scan)[lesion].mean() > 0.9


@pytest.mark.parametrize("shape", [(128, 128), (384, 512)])
def test_a_view_of_any_shape_shows_the_same(shape):
    scan = drawn(0.5 * blur(circle(VIEW, 110, 128, 40).astype(np.float32), 1))
    image = lesion_contrast(scan, shape)
    assert (image.shape, image.dtype) == (shape, np.float32)
    assert np.abs(resize(image, VIEW) - lesion_contrast(scan, VIEW)).mean() < 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("disc", [None, np.ones(VIEW, bool)])
@pytest.mark.parametrize("level", [0, 120, 255])
def test_a_blank_image_is_all_healthy(level, disc):
    (scan,) = even_out([replace(Scan.of(np.full(VIEW, level, np.uint8), Modality.NIR), disc=disc)])
    assert np.allclose(lesion_contrast(scan, VIEW), HEALTHY_LEVEL, atol=0.01)


def test_every_other_crop_holds_the_lesion():
    torch.manual_seed(0)
    images = torch.zeros(16, 1, *VIEW)
    images[..., 240:, 20:36] = 1
    crops = network._crops(images)
    assert crops.shape == (16, 1, network.CROP, network.CROP)
    assert crops[1::2].sum((1, 2, 3)).tolist() == [16 * 16] * 8
    assert crops[::2].mean() < crops[1::2].mean() / 2


def test_cropping_reads_nothing_back_from_its_device():
    """Tensors on the meta device have no values to read."""
    begin(Training())
    assert network._crops(torch.empty(2, 1, *VIEW, device="meta")).is_meta


def test_a_wnet_of_the_first_release_outlines_and_trains_on(eye):
    (old,) = (model for model in map(Model.load, FIRST_RELEASE.iterdir()) if model.card.method == "wnet")
    scans = even_out([Scan.of(visit.pixels, Modality.NIR) for visit in eye.visits])
    truth = eye.visits[-1].lesion > 0.5
    further = network.learn_classes(scans, Preset.QUICK, 3, old, Training(epochs=5))
    tuned = network.learn_outlines([Example(scans[-1], truth)], old, Training(epochs=5))
    for model in (old, further, tuned):
        assert dice(outlined(model, scans[-1]), truth) > 0.85


@needs_data
def test_the_quick_wnet_outlines_real_infrared_images(cli, tmp_path):
    folder = DATA / "atrophy/nir-real"
    cli("analyse", folder / "images", "--out", tmp_path, "--no-reports", "--method", "wnet")
    for path in (folder / "masks").iterdir():
        labels = read(path)
        found = read(tmp_path / "masks" / path.name) > 0
        assert dice(found & (labels != 128), labels == 255) > 0.9
