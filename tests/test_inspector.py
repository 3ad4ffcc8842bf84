"""The fovea, and doubts about an image."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
import skimage.data

from fundus_plugins.inspector import shipped
from fundus_viewer.imaging.fovea import pool_fovea
from fundus_viewer.methods import Modality, Scan
from fundus_viewer.methods.registry import find_inspector
from fundus_viewer.simulation import Canvas, ClinicEye
from tests.helpers import DATA, needs_data, read


def inspected(pixels, modality=Modality.NIR):
    return find_inspector().inspect(Scan.of(pixels, modality))


def simulated(modality, seed=1, centre=(0.4, 0)):
    canvas = Canvas(np.random.default_rng(seed), 384, 8.8, centre)
    return ClinicEye(canvas, modality).series([4])[0].pixels, canvas


@pytest.mark.parametrize("modality", Modality)
def test_the_fovea_is_found_off_centre_and_within_its_radius(modality):
    errors, radii = [], []
    for seed in range(5):
        pixels, canvas = simulated(modality, seed, centre=(1.6, -1.2))
        seen = inspected(pixels, modality)
        errors.append(np.hypot(*(seen.fovea - canvas.to_pixels(np.zeros(2)))) * canvas.mm_per_px)
        radii.append(seen.fovea_error_px * canvas.mm_per_px)
        assert not seen.wrong_kind
        assert not seen.poor
    assert np.median(errors) < 0.4
    assert np.less(errors, radii).sum() >= 4


def test_the_fovea_is_in_the_files_own_pixels():
    pixels, _ = simulated(Modality.FAF)
    framed = np.pad(cv2.resize(pixels, None, fx=2, fy=2), ((30, 0), (90, 0)))
    expected = 2 * np.array(inspected(pixels, Modality.FAF).fovea) + (90, 30)
    assert inspected(framed, Modality.FAF).fovea == pytest.approx(expected, abs=8)


def test_another_modality_and_no_retina_are_doubted():
    assert inspected(simulated(Modality.FAF)[0], Modality.NIR).wrong_kind
    assert inspected(simulated(Modality.NIR)[0], Modality.FAF).wrong_kind
    portrait = inspected(skimage.data.camera())
    assert portrait.wrong_kind
    assert portrait.fovea is None


@needs_data
def test_real_autofluorescence_is_doubted_only_when_called_infrared():
    pixels = read(DATA / "atrophy/faf-real/images/multifocal.png")
    pixels = pixels if pixels.ndim == 2 else pixels[..., 1].copy()
    assert [inspected(pixels, modality).wrong_kind for modality in (Modality.FAF, Modality.NIR)] == [False, True]


SPOILERS = {
    "blur": lambda image, amount: cv2.GaussianBlur(image, (0, 0), 8 * amount),
    "haze": lambda image, amount: image + 0.85 * amount * (180 - image),
    "overexposure": lambda image, amount: image * (1 + 2.5 * amount),
    "darkness": lambda image, amount: image * 0.04**amount,
    "noise": lambda image, amount: image + np.random.default_rng(0).normal(0, 70 * amount, image.shape),
}


@pytest.mark.parametrize("flaw", SPOILERS)
def test_quality_falls_with_a_flaw_until_the_image_is_poor(flaw, eye):
    sound = eye.visits[0].pixels
    spoiled = [SPOILERS[flaw](sound.astype(float), amount).clip(1, 255).astype(np.uint8) for amount in (0.5, 1)]
    seen = [inspected(pixels) for pixels in (sound, *spoiled)]
    assert seen[0].quality > seen[1].quality > seen[2].quality
    assert (seen[0].poor, seen[2].poor) == (False, True)


@pytest.mark.parametrize("pixels", [np.zeros((64, 64), np.uint8), np.full((64, 900, 3), 200, np.uint8)])
def test_a_blank_image_is_doubted(pixels):
    seen = inspected(pixels)
    assert seen.wrong_kind or seen.poor
    assert 0 <= seen.quality <= 1


def test_the_version_names_the_weights_without_torch():
    code = (
        "import sys; from fundus_viewer.methods.registry import find_inspector; "
        "print(find_inspector().version, 'torch' in sys.modules)"
    )
    version, has_torch = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert shipped().hash[:12] in version
    assert has_torch == "False"


def test_one_estimate_is_its_own_pool():
    assert pool_fovea([((3, 4), 10)]) == ((3, 4), pytest.approx(10))


def test_many_visits_that_agree_hardly_narrow_the_radius():
    point, radius = pool_fovea([((3, 4), 10)] * 50)
    assert point == pytest.approx((3, 4))
    assert 8.5 < radius < 10


def test_a_stray_or_unsure_estimate_counts_for_little():
    point, radius = pool_fovea([((0, 0), 10), ((2, 0), 10), ((1, 1), 10), ((200, 0), 10), ((-40, 0), 90)])
    assert point == pytest.approx((1, 0.3), abs=0.5)
    assert radius < 11


def test_two_estimates_that_disagree_widen_the_radius_to_hold_both():
    point, radius = pool_fovea([((0, 0), 5), ((60, 0), 5)])
    assert radius >= max(point[0], 60 - point[0])
