"""The letter, the report and the patient's film, for two simulated eyes."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2

from benchmarks.common import run, scratch, series_of
from fundus_viewer import api
from fundus_viewer.reports.film import Film
from fundus_viewer.workflows.export.for_patient import eyes_to_show, write_film, write_handout
from fundus_viewer.workflows.export.report import write_letter

CASES = ((8, 768), (20, 1536))
FIRST_LETTER = """
import pathlib, sys, time
from fundus_viewer import api
from fundus_viewer.workflows.export.report import write_letter
study = api.open_study(sys.argv[1])
start = time.process_time()
write_letter(study, study.all_series()[0], pathlib.Path(sys.argv[2]))
print(time.process_time() - start)
"""


@cache
def _study(visits: int, size: int) -> Path:
    """The left eye is the right one's mirror image."""
    root = scratch()
    shutil.copytree(series_of(visits, size), root / "right")
    sheet = shutil.copytree(root / "right", root / "left") / "visits.csv"
    sheet.write_text(sheet.read_text().replace(",OD,", ",OS,"))
    for path in sheet.parent.glob("*.png"):
        cv2.imwrite(str(path), cv2.imread(str(path), 0)[:, ::-1])
    api.analyse(root, out := scratch(), reports=False)
    return out / "study"


def _processor_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def letter() -> None:
    for visits, size in CASES:
        folder = _study(visits, size)
        path = scratch() / "letter.pdf"
        first = float(subprocess.check_output([sys.executable, "-c", FIRST_LETTER, folder, path]))
        with api.open_study(folder) as study:
            series = study.all_series()[0]
            again = min(_processor_seconds(lambda: write_letter(study, series, path)) for _ in range(2))
            whole = _processor_seconds(lambda: write_letter(study, series, path, with_report=True))
            handout = _processor_seconds(lambda: write_handout(study, series, path))
        print(f"2 × {visits} visits of {size}²: a process's first letter {first:.2f} s, a later one {again:.2f} s")
        print(f"  with the report {whole:.1f} s; the handout {handout:.2f} s")


def film() -> None:
    for visits, size in CASES:
        with api.open_study(_study(visits, size)) as study:
            series = study.all_series()[0]
            shown = Film(eyes_to_show(study, series), study.pixels, (1920, 1030))
            loading = _processor_seconds(shown.load)
            days = [shown.days[0] + (shown.days[-1] - shown.days[0]) * n / 200 for n in range(200)]
            frame = _processor_seconds(lambda: [shown.frame(day).shape for day in days]) / len(days)
            path = scratch() / "film.mp4"
            saving = _processor_seconds(lambda: write_film(study, series, path))
        print(f"2 × {visits} visits of {size}²: reading {loading:.1f} s, a frame for 1920×1080 {1000 * frame:.0f} ms")
        print(f"  the film {saving:.1f} s, {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    run(letter, film)
