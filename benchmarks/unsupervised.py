"""The W-net and the three baselines: their scores, and their speed beside plain forms."""

import sys
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
import torch
from skimage.filters import gabor
from skimage.metrics import adapted_rand_error
from skimage.segmentation import chan_vese

from benchmarks import images
from benchmarks.atrophy import SETS, analysed, f1_scores
from benchmarks.common import cli, process, run, scratch, seconds
from fundus_plugins import gabor as our_gabor
from fundus_plugins.kanezaki import network as kanezaki
from fundus_plugins.wnet import ncut, network
from fundus_viewer.imaging.illumination import even_out
from fundus_viewer.learning.loop import fit
from fundus_viewer.methods import Modality, Preset, Training, lesion_contrast
from fundus_viewer.simulation import Canvas, ClinicEye


def mean_f1(name: str, out: Path, method: str, *options: object) -> float:
    """A second call with the same `out` only maps again."""
    cli("analyse", SETS / name / "images", "--out", out, "--no-reports", "--method", method, *options)
    return fmean(f1_scores(out, SETS / name).values())


def wnet() -> None:
    mappings = [",".join(classes) for size in (1, 2) for classes in combinations("012", size)]
    for name, seeds in (("nir-real", 5), ("faf-series", 3)):
        default = []
        best = []
        times = []
        for seed in range(seeds):
            run_once = partial(mean_f1, name, scratch(), "wnet", "--set", f"seed={seed}")
            times.append(seconds(lambda: default.append(run_once())))
            best.append(max((run_once("--map", classes), classes) for classes in mappings))
        print(f"{name}: one mapping {fmean(f1 for f1, _ in best):.3f} {[(round(f1, 3), c) for f1, c in best]}")
        print(f"  default mapping {fmean(default):.3f}; {np.median(times):.1f} s from files to measurements")


def _clinic_eyes(seeds: range) -> list[images.Image]:
    eyes = []
    for seed in seeds:
        canvas = Canvas(np.random.default_rng(seed), 384, images.FIELD_UM / 1000)
        visit = ClinicEye(canvas, Modality.NIR).visit(0.5, transform=np.eye(3))
        labels = np.where(visit.lesion > 0.5, 255, 0).astype(np.uint8)
        eyes.append(images.Image(str(seed), visit.pixels, Modality.NIR, images.FIELD_UM / 384, labels))
    return eyes


def _as_set(group: list[images.Image]) -> Path:
    """Infrared images as files, each of a patient of its own."""
    folder = scratch()
    (folder / "images").mkdir()
    (folder / "masks").mkdir()
    lines = ["file,patient,modality,um_per_px"]
    for number, image in enumerate(group):
        cv2.imwrite(str(folder / "images" / f"{number}.png"), image.pixels)
        cv2.imwrite(str(folder / "masks" / f"{number}.png"), image.labels)
        lines.append(f"{number}.png,p{number},NIR,{image.um_per_px}")
    (folder / "images" / "visits.csv").write_text("\n".join(lines))
    return folder


def wnet_harder() -> None:
    """A W-net is trained on each set, and has the default mapping."""
    real = [image for image in images.listed("atrophy/nir-real") if image.labels is not None]
    rng = np.random.default_rng(1)
    cuts = [image.cut(left, top, 160) for image in real for left in (0, 96) for top in (0, 96)]
    folders = {
        "the frame through the lesion": _as_set([cut for cut in cuts if (cut.labels == 255).mean() > 0.02]),
        "retakes": _as_set([retake for image in real for retake in images.retakes(image, rng, 4)]),
        "our own simulator": _as_set(_clinic_eyes(range(100, 124))),
        "colour": SETS / "colour",
    }
    for name, folder in folders.items():
        scores = f1_scores(analysed(folder, "--method", "wnet"), folder).values()
        print(f"{name}: F1 {fmean(scores):.3f} on {len(scores)} images; the worst {min(scores):.3f}", flush=True)
    out = analysed(SETS / "none", "--method", "wnet")
    marked = [(images.read(path) > 0).mean() for path in (out / "masks").iterdir()]
    print(f"healthy eyes: {fmean(marked):.1%} of the image is outlined")


def baselines() -> None:
    """The best single class for each image."""
    labelled = [image for image in images.listed("atrophy/nir-real") if image.labels is not None]
    for method, presets in (("gabor-kmeans", Preset), ("chan-vese", Preset), ("kanezaki", [Preset.QUICK])):
        for preset in presets:
            out = scratch()
            took = seconds(lambda: mean_f1("nir-real", out, method, "--set", f"preset={preset}"))
            best = []
            for image in labelled:
                classes = images.read(out / "classes" / f"{image.name}.png")
                best.append(max(images.f1(classes == n, image.labels) for n in np.unique(classes) if n != 255))
            print(f"{method} {preset}: F1 {fmean(best):.3f} {np.round(best, 3)}; {took / 4:.2f} s an image")


def chan_vese_gap() -> None:
    """Why the printed settings score lower here than in the paper: they stop early, and its measure may be another."""
    labelled = [image for image in images.listed("atrophy/nir-real") if image.labels is not None]
    outlines = {
        "as printed": lambda view: chan_vese(view, mu=0.25, max_num_iter=200),
        "1,000 iterations": lambda view: chan_vese(view, mu=0.25, max_num_iter=1000, tol=0),
        "nothing marked": lambda view: np.zeros(view.shape, bool),
    }
    for name, outline in outlines.items():
        f1s = []
        rand_scores = []
        for image in labelled:
            found = outline(lesion_contrast(even_out([image.scan])[0], image.labels.shape))
            f1s.append(max(images.f1(side, image.labels) for side in (found, ~found)))
            rand_scores.append(1 - adapted_rand_error(1 + (image.labels == 255), 1 + found)[0])
        print(f"{name}: F1 of the better side {fmean(f1s):.3f}, adapted Rand score {fmean(rand_scores):.3f}")


def _literal_ncut(probabilities: torch.Tensor, image: torch.Tensor, affinity: ncut.Affinity) -> torch.Tensor:
    """The formula as it is printed: a weight and a product for every pair of pixels, class by class."""
    levels = image.flatten()
    weight = torch.exp(-((levels[:, None] - levels) / affinity.sigma_intensity).square())
    shares = [(weight * torch.outer(p, p)).sum() / (weight * p[:, None]).sum() for p in probabilities[0].flatten(1)]
    return len(shares) - torch.stack(shares).sum()


CUTS = {"linear": ncut.soft_ncut, "dense, by one matrix product": ncut.dense_ncut, "dense, literal": _literal_ncut}


def _paper_steps(name: str) -> None:
    net = network.Network(network.RECIPES[Preset.PAPER].unet | {"inputs": 1, "outputs": 3})
    updates = network.paper_updates(net, CUTS[name])
    took = seconds(lambda: fit(net.train(), updates, lambda _: torch.rand(1, 1, 256, 256), 1, 1, Training(), False), 3)
    print(f"{name}: {took:.2f} s a step", file=sys.stderr)


def paper_step() -> None:
    for name in CUTS:
        _, peak = process("-c", f"from benchmarks.unsupervised import _paper_steps; _paper_steps({name!r})")
        print(f"  peak {peak:,.0f} MB", flush=True)
    probabilities = torch.rand(1, 3, 128, 128, requires_grad=True)
    image = torch.rand(1, 1, 128, 128)
    for loss in (ncut.soft_ncut, ncut.dense_ncut):
        took = seconds(lambda: loss(probabilities.softmax(1), image, ncut.Affinity(1.0)).backward(), 3)
        print(f"{loss.__name__} alone, forward and backward: {1000 * took:.1f} ms")


def filters() -> None:
    image = np.random.default_rng(0).random((256, 256), np.float32)
    wavelengths = 2 * np.sqrt(2) * 2.0 ** np.arange(4)
    theirs = seconds(lambda: [gabor(image, 1 / w, angle) for w in wavelengths for angle in our_gabor.ANGLES])
    ours = seconds(lambda: our_gabor.gabor_responses(image, wavelengths), 5)
    print(f"Gabor bank of 16: {ours * 1000:.0f} ms against {theirs:.2f} s, {theirs / ours:.0f}×")


def kanezaki_iteration() -> None:
    recipe = kanezaki.RECIPES[Preset.PAPER]
    image = np.random.default_rng(0).random((256, 256), np.float32)
    net = kanezaki.network_of(recipe.channels)
    superpixels = kanezaki.superpixels_of(image, recipe).flatten()
    members = [np.flatnonzero(superpixels.numpy() == n) for n in range(int(superpixels.max()) + 1)]
    optimiser = torch.optim.SGD(net.parameters(), 0.1, momentum=0.9)

    def by_loop(labels: torch.Tensor, *_: object) -> torch.Tensor:
        refined = labels.numpy()
        for member in members:
            values, counts = np.unique(refined[member], return_counts=True)
            refined[member] = values[counts.argmax()]
        return torch.from_numpy(refined)

    for vote in (kanezaki.majority, by_loop):

        def iteration(vote=vote) -> None:
            optimiser.zero_grad()
            found = kanezaki.scores_of(net, torch.from_numpy(image)[None, None])
            torch.nn.functional.cross_entropy(
                found, vote(found.detach().argmax(1), superpixels, recipe.channels, len(members))
            ).backward()
            optimiser.step()

        labels = torch.randint(3, superpixels.shape)
        alone = seconds(lambda: vote(labels.clone(), superpixels, recipe.channels, len(members)), 5)
        print(f"{vote.__name__}: {1000 * seconds(iteration, 7):.0f} ms an iteration, the vote {1000 * alone:.1f} ms")
    quick = kanezaki.Recipe(**vars(kanezaki.RECIPES[Preset.QUICK]) | {"iterations": 20, "fewest_classes": 0})
    took = seconds(lambda: kanezaki.segment(image, quick, 0, lambda *_: None))
    print(f"default preset: {1000 * took / 20:.0f} ms an iteration")


if __name__ == "__main__":
    run(wnet, wnet_harder, baselines, chan_vese_gap, paper_step, filters, kanezaki_iteration)
