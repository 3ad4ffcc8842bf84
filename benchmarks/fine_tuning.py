"""Fine-tuning atrophy-net: on other patients, and on one visit."""

import shutil
import time
from pathlib import Path
from statistics import fmean

from benchmarks.atrophy import SETS, analysed, f1_scores
from benchmarks.common import cli, run, scratch


def tuned(folder: Path, labels: Path) -> Path | None:
    """None if it did not pass the gate."""
    path = scratch() / "model.safetensors"
    start = time.perf_counter()
    printed = cli("train", "atrophy", folder / "images", "--masks", labels, "--out", path)
    print(f"  {time.perf_counter() - start:.0f} s. {printed.splitlines()[0]}", flush=True)
    return path if path.exists() else None


def f1(folder: Path, model: Path | None, without: str = "") -> float:
    scores = f1_scores(analysed(folder, *(("--model", model) if model else ())), folder)
    return fmean(score for name, score in scores.items() if name != without)


def colour() -> None:
    if model := tuned(SETS / "colour", SETS / "colour" / "masks"):
        print(f"nir-real: F1 {f1(SETS / 'nir-real', None):.3f} before, {f1(SETS / 'nir-real', model):.3f} after")


def one_visit() -> None:
    cases = [("faf-series", 1), ("faf-series", 2), ("simulated/sim2", 0), ("simulated/sim4", 0), ("simulated/sim6", 0)]
    falls = []
    for name, number in cases:
        folder = SETS / name
        mask = sorted((folder / "masks").iterdir())[number]
        labels = scratch()
        shutil.copy(mask, labels)
        before, after = (f1(folder, model, mask.stem) for model in (None, tuned(folder, labels)))
        falls.append(1 - (1 - after) / (1 - before))
        print(f"tuned on {mask.stem}: F1 of the other visits {before:.3f} to {after:.3f}", flush=True)
    print(f"the error falls by {fmean(falls):.0%} on average")


if __name__ == "__main__":
    run(colour, one_visit)
