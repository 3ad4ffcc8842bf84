"""The command line and the API, on simulated eyes of several sizes."""

import shutil
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import command, process, run, scratch, seconds, series_of
from fundus_viewer import api

SIFT = """
import sys, pathlib, cv2
sift, matcher = cv2.SIFT.create(), cv2.BFMatcher()
found = [sift.detectAndCompute(cv2.imread(str(p), 0), None)[1] for p in sorted(pathlib.Path(sys.argv[1]).glob("*.png"))]
[matcher.knnMatch(found[0], other, 2) for other in found[1:]]
"""


def analyse(source: Path, *options: object, out: Path | None = None) -> tuple[float, float]:
    return command("analyse", source, "--out", out or scratch(), "--no-reports", *options)


def start() -> None:
    print(f"--help: {np.median([command('--help')[0] for _ in range(5)]):.2f} s")
    print(f"importing torch alone: {np.median([process('-c', 'import torch')[0] for _ in range(3)]):.2f} s")
    for size in (256, 768, 4000):
        image = series_of(1, size)
        took, peak = np.median([analyse(image) for _ in range(3)], axis=0)
        reported, _ = command("analyse", image, "--out", scratch())
        print(f"one image of {size}²: {took:.1f} s, {peak:.0f} MB; with its report {reported:.1f} s")


def series() -> None:
    for visits, size in ((3, 768), (50, 768), (3, 4000)):
        folder = series_of(visits, size)
        took, peak = analyse(folder)
        print(f"{visits} visits of {size}²: {took:.1f} s, {peak:.0f} MB")
        if visits == 50:
            print(f"  plain SIFT detection and matching: {process('-c', SIFT, folder)[0]:.1f} s")


def _cohort(eyes: int) -> Path:
    """Copies of one eye of ten visits, each with one pixel of its own so that none is stored only once."""
    root = scratch()
    eye = series_of(10, 768)
    for n in range(eyes):
        sheet = shutil.copytree(eye, root / f"eye{n}") / "visits.csv"
        sheet.write_text(sheet.read_text().replace("Simulated eye", f"eye{n}"))
        for path in sheet.parent.glob("*.png"):
            image = cv2.imread(str(path), 0)
            image[400, 100 + n] ^= 1
            cv2.imwrite(str(path), image)
    return root


def cohort() -> None:
    for eyes in (5, 50):
        folder = _cohort(eyes)
        out = scratch()
        took, peak = analyse(folder, out=out)
        again, _ = analyse(folder, out=out)
        print(
            f"{eyes} eyes: {took:.1f} s, {600 * eyes / took:.0f} visits a minute, {peak:.0f} MB; "
            f"again {again:.2f} s ({again / took:.1%})"
        )
    print(f"  import alone {command('import', folder, '--study', scratch())[0]:.1f} s")
    print(f"  export {command('export', out / 'study', '--out', scratch(), '--no-reports')[0]:.1f} s")
    print(f"  check {command('check', out / 'study')[0]:.1f} s")


def python_api() -> None:
    for size in (256, 768, 4000):
        image = cv2.imread(str(series_of(1, size) / "visit_01.png"), 0)
        (lesion,) = api.outline([image], "NIR")
        outlining = seconds(lambda: api.outline([image], "NIR"), 3)
        measuring = seconds(lambda: api.measure(lesion, 8800 / size, fovea=(size / 2, size / 2), eye="OD"), 3)
        print(f"{size}²: outline {1000 * outlining:.0f} ms, measure {1000 * measuring:.1f} ms")
    for visits in (12, 50):
        api.analyse(series_of(visits, 768), out := scratch(), reports=False)
        with api.open_study(out / "study") as study:
            (found,) = api.results(study)
            print(f"a report of {visits} visits: {seconds(lambda: api.report(study, found, out / 'report.pdf')):.1f} s")


if __name__ == "__main__":
    run(start, series, cohort, python_api)
