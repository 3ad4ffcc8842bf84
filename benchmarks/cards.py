"""What wants a graphics card: each trainer beside a plain float32 loop, and the `paper` presets at full length."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

from benchmarks import disc
from benchmarks.atrophy import SETS
from benchmarks.common import cli, run, scratch, seconds
from benchmarks.unsupervised import mean_f1
from fundus_plugins.atrophy_net import shipped, tuning
from fundus_plugins.disc_unet import paper, quick_training
from fundus_plugins.kanezaki import network as kanezaki
from fundus_plugins.wnet import network as wnet
from fundus_viewer.imaging.illumination import even_out
from fundus_viewer.learning.devices import choose_device, describe_device
from fundus_viewer.methods import Example, Modality, Preset, Scan, Training, lesion_contrast
from fundus_viewer.progress import silent
from fundus_viewer.simulation import Canvas, ClinicEye


def _plain_fit(network, updates, draw, batch, steps, training, **_) -> None:
    for _ in range(steps):
        data = draw(batch)
        for update in updates:
            network.zero_grad()
            update.loss(data).backward()
            for optimiser in update.optimisers:
                optimiser.step()
    network.eval()


def _made_when_needed(make, seed, together):
    return partial(next, (make(np.random.default_rng([seed, number])) for number in itertools.count()))


@contextmanager
def _plain() -> Iterator[None]:
    with ExitStack() as patches:
        for trainer in (tuning, quick_training, paper, kanezaki, wnet):
            patches.enter_context(patch.object(trainer, "fit", _plain_fit))
        for trainer in (tuning, quick_training):
            patches.enter_context(patch.object(trainer, "made_ahead", _made_when_needed))
        yield


def _simulated(modality: Modality, part: str) -> list[Example]:
    examples = []
    for seed in range(8):
        eye = ClinicEye(Canvas(np.random.default_rng(seed), 768, 12, (1.5, 0)), modality)
        appearance = eye.appearance(0.1)
        (scan,) = even_out([Scan.of(eye.image(appearance), modality)])
        examples.append(Example(scan, getattr(appearance, part) > 0.5))
    return examples


def _trainers() -> dict[str, Callable[[Training], object]]:
    lesions = _simulated(Modality.NIR, "lesion")
    discs = _simulated(Modality.CFP, "disc")
    scans = [example.scan for example in lesions]
    start = wnet.learn_classes(scans, Preset.QUICK, 3, None, Training(1))
    image = lesion_contrast(scans[0], kanezaki.SHAPE)

    def segment(preset: Preset, training: Training) -> object:
        """With no early stop, so that both loops take the same steps."""
        recipe = kanezaki.RECIPES[preset]
        iterations = training.epochs or recipe.iterations
        return kanezaki.segment(image, replace(recipe, iterations=iterations, fewest_classes=0), 0, silent)

    def at_most(epochs: int, train: Callable[[Training], object]) -> Callable[[Training], object]:
        return lambda training: train(replace(training, epochs=training.epochs or epochs))

    return {
        "fine-tuning atrophy-net": partial(tuning.fine_tune, lesions, shipped()),
        "disc, quick": partial(quick_training.train, discs, None),
        "disc, paper, 78 steps": at_most(6, partial(paper.train, discs, None)),
        "W-net, quick": partial(wnet.learn_classes, scans, Preset.QUICK, 3, None),
        "W-net, on outlines": partial(wnet.learn_outlines, lesions, start),
        "W-net, paper, 40 steps": at_most(40, partial(wnet.learn_classes, scans, Preset.PAPER, 3, None)),
        "Kanezaki, quick": partial(segment, Preset.QUICK),
        "Kanezaki, paper": partial(segment, Preset.PAPER),
    }


def trainers() -> None:
    """From images in memory to a model, after one epoch that loads the card's kernels.

    The plain loop makes each sample when it needs it.
    """
    print(f"On {describe_device(choose_device())}, with torch {torch.__version__}")
    for name, train in _trainers().items():
        times = []
        for loop in (ExitStack, _plain):
            with loop():
                train(Training(epochs=1))
                times.append(seconds(lambda: train(Training())))
        ours, plain = times
        print(f"{name}: {ours:.2f} s against {plain:.2f} s, {plain / ours:.1f}×", flush=True)


def paper_disc() -> None:
    disc.trained("--preset", "paper")


def paper_wnet() -> None:
    mappings = [",".join(classes) for size in (1, 2) for classes in itertools.combinations("012", size)]
    for name, seed in (("nir-real", 0), ("nir-real", 1), ("nir-real", 2), ("faf-series", 0)):
        score = partial(mean_f1, name, scratch(), "wnet", "--set", "preset=paper", "--set", f"seed={seed}")
        took = seconds(score)
        default = score()
        best, classes = max((score("--map", classes), classes) for classes in mappings)
        print(f"{name}, seed {seed}, {took:.0f} s: F1 {default:.3f}; {best:.3f} with classes {classes}", flush=True)


def paper_comparison() -> None:
    print(cli("compare", SETS / "nir-real" / "images", "--preset", "paper", "--out", scratch()))


if __name__ == "__main__":
    run(trainers, paper_disc, paper_wnet, paper_comparison)
