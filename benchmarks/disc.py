"""The optic disc: from boxes, with the shipped network, and trained on DRISHTI."""

import shutil
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np

from benchmarks.common import DATA, command, rows, run, scratch, seconds
from fundus_viewer.importing.pictures import read_picture
from fundus_viewer.methods import Modality, Model, Prompts, Scan
from fundus_viewer.study.records import Facts
from fundus_viewer.workflows import discs, masks

TESTS = {"DRISHTI": DATA / "disc/drishti/test", "IDRiD": DATA / "disc/idrid/test", "slo": DATA / "disc/slo"}


def scored(folder: Path, boxes: Path | None = None, model: Model | None = None, **values: object) -> str:
    out = scratch()
    discs.outline_folder(folder / "images", out, boxes, model, values, Facts())
    scores, problems = masks.evaluate(out / "masks", folder / "masks")
    means = [
        f"{name} {fmean(getattr(score, name) for score in scores.values()):.4f}"
        for name in ("iou", "accuracy", "recall", "specificity")
    ]
    return ", ".join(means) + f"; {len(problems)} failed" * bool(problems)


def boxes() -> None:
    for name, folder in TESTS.items():
        for kind in ("tight", "usual", "loose"):
            print(f"{name}, {kind}: {scored(folder, folder / f'boxes-{kind}.csv')}")


def shipped() -> None:
    for name, folder in TESTS.items():
        print(f"{name}: {scored(folder)}\n  without the CRF: {scored(folder, crf=False)}")


def speed() -> None:
    times = []
    for row in rows(TESTS["DRISHTI"] / "boxes-usual.csv")[:6]:
        scan = Scan.of(read_picture(TESTS["DRISHTI"] / "images" / row["file"])[0][0], Modality.CFP)
        x0, y0, x1, y1 = box = tuple(int(row[corner]) for corner in ("x0", "y0", "x1", "y1"))
        models = np.zeros((1, 65)), np.zeros((1, 65))
        times.append(
            [
                seconds(
                    lambda: cv2.grabCut(
                        scan.pixels, None, (x0, y0, x1 - x0, y1 - y0), *models, 5, cv2.GC_INIT_WITH_RECT
                    )
                ),
                seconds(lambda: discs.outline_disc(scan, Prompts(box=box)), 3),
                seconds(lambda: discs.outline_disc(scan, Prompts()), 3),
            ]
        )
    plain, ours, network = np.median(times, axis=0)
    print(
        f"a box: {1000 * ours:.0f} ms against cv2.grabCut's {plain:.2f} s, {plain / ours:.0f}×; "
        f"the network: {1000 * network:.0f} ms"
    )


def trained() -> None:
    train, five = DATA / "disc/drishti/train", scratch()
    for mask in sorted((train / "masks").iterdir())[:5]:
        shutil.copy(mask, five)
    weak = ["--boxes", train / "boxes-usual.csv"]
    for name, labels in {"weak": weak, "semi": [*weak, "--masks", five], "full": ["--masks", train / "masks"]}.items():
        path = scratch() / "model.safetensors"
        took, _ = command("train", "disc", train / "images", "--out", path, *labels)
        model = Model.load(path)
        print(f"{name}, {took:.0f} s: {scored(TESTS['DRISHTI'], model=model)}", flush=True)
        print(f"  without the CRF: {scored(TESTS['DRISHTI'], model=model, crf=False)}", flush=True)


if __name__ == "__main__":
    run(boxes, shipped, speed, trained)
