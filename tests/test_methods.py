import numpy as np
import pytest
import torch
from skimage.filters import gabor

from fundus_plugins import gabor as our_gabor
from fundus_plugins.kanezaki.network import majority
from fundus_plugins.wnet import network
from fundus_plugins.wnet.ncut import Affinity, dense_ncut, soft_ncut
from fundus_viewer.measures.overlap import dice
from fundus_viewer.methods import Modality, Preset, lesion_classes
from fundus_viewer.methods.registry import find_method
from fundus_viewer.simulation.folders import write_series
from fundus_viewer.workflows.evaluation import compare
from tests.helpers import areas, column, read, rows, write


def f1_of(out, eye):
    return np.mean([dice(read(out / "masks" / path.name) > 0, read(path) > 0) for path in eye.masks.iterdir()])


@pytest.mark.parametrize("affinity", [Affinity(1.0), Affinity(0.3), Affinity(0.3, 4, 5, 100)])
def test_the_linear_ncut_equals_the_dense_one(affinity):
    """Within 1e-3 in value and 1% in gradient; the only error is that of binning the intensities."""
    torch.manual_seed(0)
    image = torch.rand(2, 1, 20, 24)
    logits = (torch.randn(2, 3, 20, 24) + 6 * image * torch.arange(-1, 2)[:, None, None]).requires_grad_()
    ours, dense = (loss(logits.softmax(1), image, affinity) for loss in (soft_ncut, dense_ncut))
    assert ours.item() == pytest.approx(dense.item(), abs=1e-3)
    (gradient,), (reference,) = (torch.autograd.grad(value, logits) for value in (ours, dense))
    assert (gradient - reference).norm() < 0.01 * reference.norm()


def test_the_papers_wnet_has_its_size():
    paper = network.Network(network.RECIPES[Preset.PAPER].unet | {"inputs": 1, "outputs": 3})
    assert sum(p.numel() for p in paper.parameters()) == pytest.approx(12.3e6, rel=0.01)


def test_a_wnet_is_trained_mapped_and_joined(eye, cli, tmp_path):
    model, out = tmp_path / "w.safetensors", tmp_path / "out"
    cli("train", "wnet", eye.images, "--out", model, "--epochs", 80)
    analyse = "analyse", eye.images, "--out", out, "--no-reports", "--model", model
    cli(*analyse)
    assert f1_of(out, eye) > 0.75
    assert all("mapping-unconfirmed" in flags for flags in column(out / "measurements.csv", "flags"))
    classes, image, alone = read(out / "classes/visit_02.png"), read(eye.images / "visit_02.png"), areas(out)
    assert set(np.unique(classes)) == {0, 1, 2, 255}
    assert np.argsort([image[classes == n].mean() for n in range(3)]).tolist() == [0, 1, 2]
    cli(*analyse, "--map", "1,2")
    assert all(wide > narrow for wide, narrow in zip(areas(out), alone, strict=True))
    assert "mapping-unconfirmed" not in column(out / "growth.csv", "flags")[0]
    cli(*analyse, "--set", "join_previous=true")
    assert areas(out)[0] == alone[0]
    assert sum(areas(out)) > sum(alone)
    assert "classes 0 to 2" in cli(*analyse, "--map", "7", status=2)


@pytest.mark.parametrize("method", ["gabor-kmeans", "chan-vese", "kanezaki"])
def test_a_baseline_finds_the_lesion(method, eye, cli, tmp_path):
    cli("analyse", eye.images / "visit_04.png", "--out", tmp_path, "--no-reports", "--method", method)
    assert dice(read(tmp_path / "masks/visit_04.png") > 0, read(eye.masks / "visit_04.png") > 0) > 0.7


def test_gabor_responses_equal_scikit_images():
    image = np.random.default_rng(0).random((48, 56), np.float32)
    theirs = [[gabor(image, 1 / w, angle)[0] for angle in our_gabor.ANGLES] for w in (2.8, 11.3)]
    assert np.allclose(our_gabor.gabor_responses(image, (2.8, 11.3)), theirs, atol=1e-5)


def test_each_superpixel_takes_its_commonest_label():
    labels = torch.tensor([2, 2, 1, 0, 3, 3])
    superpixels = torch.tensor([0, 0, 0, 1, 1, 1])
    assert majority(labels, superpixels, 4, 2).tolist() == [2, 2, 2, 3, 3, 3]


def test_a_mapping_from_the_bright_end_fits_any_number_of_classes():
    assert [lesion_classes({Modality.NIR: (-1, -2)}, Modality.NIR, count) for count in (3, 5)] == [(1, 2), (3, 4)]
    assert [lesion_classes({}, modality, 3) for modality in Modality] == [(2,), (0,), (2,)]


def test_compare_follows_the_protocol(cli, tmp_path, monkeypatch):
    for seed in (3, 6, 23):
        for n, visit in enumerate(write_series(tmp_path / f"in/p{seed}", f"p{seed}", seed, visits=2, size=256), 1):
            write(tmp_path / f"masks/p{seed}/visit_0{n}.png", (visit.lesion > 0.5).astype("uint8") * 255)
    trained_on, learn = [], network.learn_classes
    monkeypatch.setattr(network, "QUICK_STEPS", 5)
    monkeypatch.setattr(
        network, "learn_classes", lambda scans, *rest: trained_on.append(len(scans)) or learn(scans, *rest)
    )
    monkeypatch.setattr(
        compare, "atrophy_methods", lambda: list(map(find_method, ("atrophy-net", "chan-vese", "wnet")))
    )
    cli("compare", tmp_path / "in", "--masks", tmp_path / "masks", "--out", tmp_path / "out", "--splits", 2)
    table = rows(tmp_path / "out/comparison.csv")
    assert [(row["method"], row["split"]) for row in table] == [
        (m, s) for m in ("atrophy-net", "chan-vese", "wnet", "wnet+previous") for s in "01"
    ]
    assert trained_on == [4, 4]
    assert float(table[0]["f1"]) > 0.85
    assert (tmp_path / "out/comparison.pdf").read_bytes().startswith(b"%PDF")

    asked = []
    monkeypatch.setattr(compare, "atrophy_methods", lambda: [find_method("gabor-kmeans")])
    monkeypatch.setattr(
        our_gabor, "_paper_features", lambda image: asked.append(image.shape) or our_gabor._quick_features(image)
    )
    options = "--masks", tmp_path / "masks", "--out", tmp_path / "paper", "--splits", 1
    assert "paper preset" in cli("compare", tmp_path / "in", *options, "--preset", "paper")
    assert (len(asked), rows(tmp_path / "paper/comparison.csv")[0]["preset"]) == (6, "paper")
