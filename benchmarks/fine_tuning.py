"""Fine-tuning atrophy-net: on other patients, on one visit, and on wrong labels."""

import shutil
import time
from pathlib import Path
from statistics import fmean

from benchmarks.common import DATA, run, scratch
from fundus_viewer.methods import Model, Target, Training
from fundus_viewer.study.records import Facts
from fundus_viewer.workflows import analysing, masks, training

SETS = DATA / "atrophy"


def tuned(folder: Path, labels: Path) -> training.Trained:
    course, start = (training.Course(None, Target.ATROPHY, masks=labels, from_shipped=True), time.perf_counter())
    trained, _ = training.train_to_file(folder / "images", scratch() / "model", course, Facts(), Training())
    print(f"  {time.perf_counter() - start:.0f} s. {trained.verdict.text}", flush=True)
    return trained


def f1(folder: Path, model: Model | None, without: str = "") -> float:
    out = scratch()
    analysing.analyse(folder / "images", out, analysing.Options(model=model, reports=False))
    scores, _ = masks.evaluate(out / "masks", folder / "masks")
    return fmean(score.f1 for file, score in scores.items() if score.f1 is not None and file != without)


def colour() -> None:
    model = tuned(SETS / "colour", SETS / "colour" / "masks").model
    print(f"nir-real: F1 {f1(SETS / 'nir-real', None):.3f} before, {f1(SETS / 'nir-real', model):.3f} after")


def one_visit() -> None:
    cases = [
        (SETS / "faf-series", 1),
        (SETS / "faf-series", 2),
        *((SETS / "simulated" / n, 0) for n in ("sim2", "sim4", "sim6")),
    ]
    falls = []
    for folder, number in cases:
        mask, labels = sorted((folder / "masks").iterdir())[number], scratch()
        shutil.copy(mask, labels)
        before, after = (f1(folder, model, mask.name) for model in (None, tuned(folder, labels).model))
        falls.append(1 - (1 - after) / (1 - before))
        print(f"tuned on {mask.stem}: F1 of the other visits {before:.3f} to {after:.3f}", flush=True)
    print(f"the error falls by {fmean(falls):.0%} on average")


if __name__ == "__main__":
    run(colour, one_visit)
