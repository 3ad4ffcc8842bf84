"""Whose eye a new visit is, among 1,000 simulated eyes: `python -m benchmarks.matching [FIRST [COUNT]]`.

The eyes numbered up to 999 are in the study, and those from 1,000 on are strangers to it. The study is built once,
in the system's temporary folder.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from fundus_viewer.arrays import Pixels
from fundus_viewer.simulation import Canvas, SimulatedEye
from fundus_viewer.study.files import as_png
from fundus_viewer.study.records import Facts
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Modality
from fundus_viewer.workflows.ingest.importer import import_images
from fundus_viewer.workflows.ingest.matching import Gallery, vessels_of
from fundus_viewer.workflows.ingest.preview import preview

EYES = 1000
STRANGERS = 200
SEED = 15
SIZE = 320
FIELD_MM = 8.8
TIMED = 5
CACHE = Path(tempfile.gettempdir()) / f"fundus-viewer-matching-{SEED}"


def modality_of(number: int) -> Modality:
    return list(Modality)[number % len(Modality)]


def two_visits(number: int) -> tuple[Pixels, Pixels]:
    """Both have a clinic's full range of flaws. Between them the lesion grows, and the eye turns and moves."""
    rng = np.random.default_rng([SEED, number])
    eye = SimulatedEye(Canvas(rng, SIZE, FIELD_MM, (rng.normal(0.4, 0.3), rng.normal(0, 0.3))), modality_of(number))
    first = eye.visit(0.0)
    movement = cv2.getRotationMatrix2D((SIZE / 2, SIZE / 2), rng.uniform(-7, 7), rng.uniform(0.92, 1.08))
    movement[:, 2] += rng.uniform(-0.12, 0.12, 2) * SIZE
    second = eye.visit(rng.uniform(0.1, 0.6), transform=np.vstack([movement, (0, 0, 1)]))
    return first.pixels, second.pixels


def later_visit(number: int) -> Path:
    return CACHE / "later" / str(number) / "export.png"


def build(study: Study) -> None:
    earlier = CACHE / "earlier"
    earlier.mkdir(exist_ok=True)
    for number in range(EYES + STRANGERS):
        if not later_visit(number).exists():
            first, second = two_visits(number)
            if number < EYES:
                (earlier / f"P{number}_OD_{modality_of(number)}.png").write_bytes(as_png(first))
            later_visit(number).parent.mkdir(parents=True, exist_ok=True)
            later_visit(number).write_bytes(as_png(second))
    import_images(study, earlier)


def main(first: int = 0, count: int = EYES + STRANGERS) -> None:
    with Study(CACHE / "study", create=True) as study:
        if not study.all_series():
            build(study)
        start = time.process_time()
        gallery = Gallery(study)
        print(f"{len(gallery.eyes)} eyes, ready in {time.process_time() - start:.2f} s", flush=True)
        results: Counter[str] = Counter()
        seconds = {}
        for number in range(first, first + count):
            pixels = cv2.imread(str(later_visit(number)), cv2.IMREAD_UNCHANGED)
            start = time.process_time()
            match = gallery.match(vessels_of(pixels), Facts())
            seconds[number] = time.process_time() - start
            offered = "none" if match is None else "the right one" if match.patient.code == f"P{number}" else "another"
            results[f"{'known' if number < EYES else 'strangers'}, offered {offered}"] += 1
        for result, times in sorted(results.items()):
            print(f"{result}: {times}")
        print(f"processor time of a search: median {median(seconds.values()):.2f} s")
        slowest = sorted(seconds, key=lambda number: -seconds[number])[:TIMED]
        print(f"of the whole preview, for the slowest: {max(time_preview(study, one) for one in slowest):.2f} s")


def time_preview(study: Study, number: int) -> float:
    start = time.process_time()
    preview(study, later_visit(number))
    return time.process_time() - start


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
