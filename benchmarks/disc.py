"""The optic disc: from boxes, with the shipped network, and trained on DRISHTI."""

import shutil
from pathlib import Path

import cv2
import numpy as np

from benchmarks import images
from benchmarks.common import DATA, cli, command, rows, run, scratch, seconds
from fundus_plugins.retrain.sources import read_scan
from fundus_viewer.methods import Mask, Prompts, Request, Scan
from fundus_viewer.methods.registry import find_method

TESTS = {
    "DRISHTI": DATA / "disc/drishti/test",
    "IDRiD": DATA / "disc/idrid/test",
    "PALM": DATA / "disc/palm",
    "slo": DATA / "disc/slo",
}


def _scores(found: Mask, true: Mask) -> tuple[float, float, float, float]:
    return (
        (found & true).sum() / (found | true).sum(),
        (found == true).mean(),
        found[true].mean(),
        1 - found[~true].mean(),
    )


def scored(folder: Path, *options: object) -> str:
    """Of `fundus-viewer disc`. An image for which it gives no mask scores as an empty one."""
    out = scratch()
    cli("disc", folder / "images", "--out", out, *options)
    scores = []
    for path in sorted((folder / "masks").iterdir()):
        true = images.read(path) == 255
        answer = out / "masks" / path.name
        scores.append(_scores(images.read(answer) == 255 if answer.exists() else np.zeros_like(true), true))
    iou, accuracy, recall, specificity = np.mean(scores, axis=0)
    lost = sum(score[0] < 0.5 for score in scores)
    return (
        f"IoU {iou:.4f}, accuracy {accuracy:.4f}, recall {recall:.4f}, specificity {specificity:.4f}; {lost} under 0.5"
    )


def boxes() -> None:
    for name, folder in TESTS.items():
        for kind in ("tight", "usual", "loose"):
            print(f"{name}, {kind}: {scored(folder, '--boxes', folder / f'boxes-{kind}.csv')}")


def shipped() -> None:
    for name, folder in TESTS.items():
        print(f"{name}: {scored(folder)}\n  without the CRF: {scored(folder, '--set', 'crf=false')}")


def _outlined(name: str, scan: Scan, prompts: Prompts) -> Mask:
    method = find_method(name)
    (planes,) = method.propose(Request([scan], method.parameters(), prompts=prompts))
    return scan.field.outline(planes[0])


def _plain_grabcut(scan: Scan, box: tuple[int, ...]) -> None:
    x0, y0, x1, y1 = box
    colour_models = np.zeros((1, 65)), np.zeros((1, 65))
    cv2.grabCut(scan.pixels, None, (x0, y0, x1 - x0, y1 - y0), *colour_models, 5, cv2.GC_INIT_WITH_RECT)


def speed() -> None:
    times = []
    for row in rows(TESTS["DRISHTI"] / "boxes-usual.csv")[:6]:
        scan = read_scan(TESTS["DRISHTI"] / "images" / row["file"])
        box = tuple(int(row[corner]) for corner in ("x0", "y0", "x1", "y1"))
        times.append(
            [
                seconds(lambda: _plain_grabcut(scan, box)),
                seconds(lambda: _outlined("grabcut", scan, Prompts(box=box)), 3),
                seconds(lambda: _outlined("disc-unet", scan, Prompts()), 3),
            ]
        )
    plain, ours, network = np.median(times, axis=0)
    print(
        f"a box: {1000 * ours:.0f} ms against cv2.grabCut's {plain:.2f} s, {plain / ours:.0f}×; "
        f"the network: {1000 * network:.0f} ms"
    )


def _trained(name: str, *labels: object) -> None:
    path = scratch() / "model.safetensors"
    took, _ = command("train", "disc", DATA / "disc/drishti/train/images", "--out", path, *labels)
    print(f"{name}, {took:.0f} s: {scored(TESTS['DRISHTI'], '--model', path)}", flush=True)
    print(f"  without the CRF: {scored(TESTS['DRISHTI'], '--model', path, '--set', 'crf=false')}", flush=True)


def trained(*options: str) -> None:
    train = DATA / "disc/drishti/train"
    five = scratch()
    for mask in sorted((train / "masks").iterdir())[:5]:
        shutil.copy(mask, five)
    _trained("boxes", "--boxes", train / "boxes-usual.csv", *options)
    _trained("boxes and five masks", "--boxes", train / "boxes-usual.csv", "--masks", five, *options)
    _trained("all masks", "--masks", train / "masks", *options)


if __name__ == "__main__":
    run(boxes, shipped, speed, trained)
