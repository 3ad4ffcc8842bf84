"""What the benchmarks share."""

import csv
import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from fundus_viewer.simulation.folders import write_series

DATA = Path(os.environ.get("FUNDUS_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
_SCRATCH = tempfile.TemporaryDirectory()


def scratch() -> Path:
    return Path(tempfile.mkdtemp(dir=_SCRATCH.name))


@cache
def series_of(visits: int, size: int) -> Path:
    """A simulated eye's files. Large ones are enlarged from 768 pixels, with fresh grain."""
    write_series(folder := scratch(), visits=visits, size=min(size, 768), years=min(visits / 2, 6))
    for path in folder.glob("*.png") if size > 768 else ():
        image = cv2.resize(cv2.imread(str(path), 0), (size, size), interpolation=cv2.INTER_CUBIC)
        cv2.imwrite(
            str(path), cv2.add(image, np.random.default_rng(0).integers(0, 6, image.shape, np.uint8) * (image > 0))
        )
    sheet = folder / "visits.csv"
    sheet.write_text(sheet.read_text().replace("11.45833", f"{8800 / size:.5f}"))
    return folder


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def process(*arguments: object) -> tuple[float, float]:
    """Seconds and peak MB of a fresh Python process."""
    # A child's peak starts from its parent's, so a small process stands between.
    printed = subprocess.check_output([sys.executable, "-S", "-c", MEASURE, sys.executable, *map(str, arguments)])
    took, peak = map(float, printed.split()[-2:])
    return took, peak


def command(*arguments: object) -> tuple[float, float]:
    return process("-m", "fundus_viewer", *arguments)


def cli(*arguments: object) -> str:
    """What a command prints, run in this process. Only "nothing was done" is a failure."""
    from fundus_viewer.cli import main

    printed = io.StringIO()
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            main([str(argument) for argument in arguments])
    except SystemExit as stop:
        if stop.code not in (0, 1):
            raise RuntimeError(printed.getvalue()) from None
    return printed.getvalue().strip()


def run(*parts: Callable[[], None]) -> None:
    """The parts that the command line names, or all."""
    wanted: Sequence[str] = sys.argv[1:]
    for part in parts:
        if not wanted or part.__name__ in wanted:
            print(f"== {part.__name__}", flush=True)
            part()
