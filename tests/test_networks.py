"""The shipped networks: what they leave unmarked, models of release 0.1.0, and the code that trains them."""

import dataclasses
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch

from fundus_plugins.atrophy_net import shipped
from fundus_plugins.atrophy_net import training as atrophy_training
from fundus_plugins.disc_unet import quick_training
from fundus_plugins.inspector import training as inspector_training
from fundus_plugins.retrain.sources import first_release
from fundus_plugins.wnet import network as wnet_network
from fundus_resources import WEIGHTS
from fundus_viewer import methods
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.imaging.illumination import even_out
from fundus_viewer.learning.parallel import one_to_a_core
from fundus_viewer.measures.overlap import dice
from fundus_viewer.methods import Click, Example, Modality, Model, Preset, Request, Scan, Training, UserError, toolkit
from fundus_viewer.methods.clicks import apply_click
from fundus_viewer.methods.registry import find_method
from fundus_viewer.simulation import Canvas, ClinicEye, Photograph
from fundus_viewer.simulation.variants import around_the_disc
from tests.helpers import DATA, circle, needs_data, read


def outlined(name, scan, model=None):
    method = find_method(name)
    (planes,) = method.propose(Request([scan], method.parameters(), model))
    return scan.field.outline(planes[0])


@pytest.fixture(scope="module")
def retina():
    """scikit-image's photograph of a healthy eye, with its disc and fovea."""
    scan = Scan.of(toolkit.resize(skimage.data.retina(), (512, 512)), Modality.CFP)
    return scan, circle((512, 512), 82, 232, 32), (255, 253)


def test_a_healthy_photograph_has_a_disc_and_no_atrophy(retina):
    scan, disc, _ = retina
    assert not outlined("atrophy-net", scan).any()
    assert dice(outlined("disc-unet", scan), disc) > 0.7


@needs_data
@pytest.mark.parametrize("name", ["Image_02R", "Image_08R", "Image_10L"])
def test_a_young_retinas_sheen_is_no_atrophy(name):
    pixels = read(DATA / f"photographs/children/images/{name}.jpg")[..., ::-1].copy()
    assert outlined("atrophy-net", Scan.of(pixels, Modality.CFP)).sum() * 0.012**2 < 0.25


@pytest.mark.parametrize("modality", Modality)
def test_a_disc_inside_atrophy_is_found(modality):
    scores = []
    for seed in range(3):
        eye = ClinicEye(Canvas(np.random.default_rng(seed), 384, 10, (2, 0)), modality, layout=around_the_disc)
        visit = eye.visit(0.4, flaws=0.4, transform=np.eye(3))
        scores.append(dice(outlined("disc-unet", Scan.of(visit.pixels, modality)), visit.disc > 0.5))
    assert np.median(scores) > 0.85


def test_a_model_with_the_nine_planes_of_the_first_release_outlines_takes_clicks_and_fine_tunes(eye, tmp_path):
    weights = shipped().weights | {"first.0.weight": shipped().weights["first.0.weight"][:, :9].copy()}
    settings = {"unet": shipped().card.settings["unet"] | {"inputs": 9}}
    (path := tmp_path / "old.safetensors").write_bytes(
        Model(shipped().card, weights).described(settings=settings).to_bytes()
    )
    old = Model.load(path)
    method = find_method("atrophy-net")
    scan = Scan.of(eye.visits[0].pixels, Modality.NIR)
    truth = eye.visits[0].lesion > 0.5
    assert dice(outlined("atrophy-net", scan, old), truth) > 0.9

    point = toolkit.deepest(truth)
    added = apply_click(method, old, scan, np.zeros_like(truth), (), Click(*point, True))
    assert dice(added, toolkit.region_at(truth, point)) > 0.9

    tuned = method.train([Example(scan, truth)], method.parameters(), old, Training(epochs=3))
    assert tuned.hash != old.hash
    assert dice(outlined("atrophy-net", scan, tuned), truth) > 0.9


def test_the_weights_of_the_first_release_still_outline(eye):
    try:
        old = first_release("atrophy-net")
    except UserError, OSError:
        pytest.skip("the repository's history is not here")
    visit = eye.visits[0]
    assert dice(outlined("atrophy-net", Scan.of(visit.pixels, Modality.NIR), old), visit.lesion > 0.5) > 0.9


def test_a_photograph_is_laid_on_a_canvas_as_a_right_eye(retina):
    scan, disc, fovea = retina
    canvas = Canvas(np.random.default_rng(0), 128, 12, (1, 0))
    background = Photograph(scan.pixels, scan.field.mask, disc, fovea).on(canvas)
    x, y = (axis[background.disc > 0].mean() for axis in canvas.grid)
    assert (x, y) == pytest.approx((4.6, -0.5), abs=0.7)


def test_the_shipped_models_training_is_seeded_and_moves_the_weights(retina):
    scan, disc, fovea = retina
    photographs = [Photograph(scan.pixels, scan.field.mask, disc, fovea)]
    examples = [Example(scan, disc)]
    disc_model = find_method("disc-unet").shipped_model()
    first, again = (
        quick_training.train_shipped(disc_model, examples, examples, photographs, 2, Training()) for _ in range(2)
    )
    assert first.hash == again.hash != disc_model.hash
    assert atrophy_training.train_shipped(shipped(), photographs, 2, Training(), print).hash != shipped().hash
    inspector = inspector_training.train_shipped(photographs, 1, Training(), print)
    assert inspector.weights.keys() == Model.load(WEIGHTS / "inspector.safetensors").weights.keys()


def test_the_weights_are_at_most_twelve_megabytes():
    assert sum(path.stat().st_size for path in WEIGHTS.iterdir()) <= 12e6


@pytest.mark.parametrize("name", ["Method", "Request", "Scan", "Prompts", "Example"])
def test_every_attribute_of_the_interface_is_documented(name):
    page = (Path(__file__).parents[1] / "docs/writing-a-method.md").read_text(encoding="utf-8")
    section = page.split(f"\n## {name}\n")[1].split("\n## ")[0]
    documented = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", section, re.M))))
    kind = getattr(methods, name)
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    attributes = {*vars(kind), *kind.__annotations__, *fields}
    assert documented == {attribute for attribute in attributes if not attribute.startswith("_")}
    assert all(f"`{tool}`" in page for tool in toolkit.__all__)


def test_the_papers_gabor_filters_find_the_lesion(eye):
    visit = eye.visits[3]
    (scan,) = even_out([Scan.of(visit.pixels, Modality.NIR)])
    method = find_method("gabor-kmeans")
    (planes,) = method.propose(Request([scan], method.parameters(preset=Preset.PAPER)))
    assert dice(scan.field.outline(planes[1]), visit.lesion > 0.5) > 0.7


def test_a_narrow_copy_of_the_papers_wnet_learns(eye, monkeypatch):
    scans = even_out([Scan.of(visit.pixels, Modality.NIR) for visit in eye.visits[2:]])
    narrow = dataclasses.replace(wnet_network.RECIPES[Preset.PAPER], unet={"widths": [4, 8]})
    monkeypatch.setitem(wnet_network.RECIPES, Preset.PAPER, narrow)
    monkeypatch.setattr(wnet_network, "SHAPE", (32, 32))
    losses = []
    wnet_network.learn_classes(scans, Preset.PAPER, 3, None, Training(epochs=15, on_loss=losses.append))
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0]


def test_images_are_spread_one_to_a_core_and_the_cores_come_back(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)

    def with_cores(item):
        return item, torch.get_num_threads()

    assert list(one_to_a_core(with_cores, "abc", 3)) == [("a", 1), ("b", 1), ("c", 1)]
    assert list(one_to_a_core(with_cores, "a", 1)) == [("a", 2)]
    assert list(in_threads(with_cores, "a")) == [("a", 2)]
