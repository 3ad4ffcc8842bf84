"""The three training commands on the processor, side by side with those of release 0.1.0."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

from benchmarks import disc
from benchmarks.atrophy import SETS
from benchmarks.common import DATA, run, scratch, seconds
from benchmarks.unsupervised import mean_f1
from fundus_plugins.retrain.sources import FIRST_RELEASE

ROOT = Path(__file__).parents[1]


def _checkouts() -> dict[str, Path]:
    first = scratch()
    with tarfile.open(
        fileobj=io.BytesIO(subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT))
    ) as files:
        files.extractall(first)
    return {"0.1.0": first, "now": ROOT}


def _command(checkout: Path, *arguments: object) -> str:
    path = os.pathsep.join(str(checkout / folder) for folder in (".", "plugins", "resources"))
    words = [sys.executable, "-m", "fundus_viewer", *map(str, arguments)]
    return subprocess.check_output(
        words, cwd=checkout, env=os.environ | {"PYTHONPATH": path}, text=True, stderr=subprocess.DEVNULL
    )


def _trained(release: str, checkout: Path, *arguments: object) -> Path:
    model = scratch() / "model.safetensors"
    printed = []
    _command(checkout, "methods")  # compiles its bytecode
    took = seconds(lambda: printed.append(_command(checkout, "train", *arguments, "--out", model, "--device", "cpu")))
    print(f"{release}, {took:.1f} s: {printed[0].splitlines()[0]}", flush=True)
    return model


def fine_tuning() -> None:
    for release, checkout in _checkouts().items():
        _trained(release, checkout, "atrophy", SETS / "colour/images", "--masks", SETS / "colour/masks")


def disc_from_boxes() -> None:
    """Both models are scored by the present code."""
    train = DATA / "disc/drishti/train"
    for release, checkout in _checkouts().items():
        model = _trained(release, checkout, "disc", train / "images", "--boxes", train / "boxes-usual.csv")
        print(f"  {disc.scored(disc.TESTS['DRISHTI'], '--model', model)}")


def wnet() -> None:
    """Both models are scored by the present code."""
    for release, checkout in _checkouts().items():
        model = _trained(release, checkout, "wnet", SETS / "faf-series/images")
        print(f"  F1 {mean_f1('faf-series', scratch(), 'wnet', '--model', model):.3f}")


if __name__ == "__main__":
    run(fine_tuning, disc_from_boxes, wnet)
