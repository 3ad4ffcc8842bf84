"""What the benchmarks share."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

DATA = Path(os.environ.get("FUNDUS_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
_SCRATCH = tempfile.TemporaryDirectory()


def scratch() -> Path:
    return Path(tempfile.mkdtemp(dir=_SCRATCH.name))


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
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        print(f"(exit status {os.waitstatus_to_exitcode(status)})")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def command(*arguments: object) -> tuple[float, float]:
    return process("-m", "fundus_viewer", *arguments)


def run(*parts: Callable[[], None]) -> None:
    """The parts that the command line names, or all."""
    wanted: Sequence[str] = sys.argv[1:]
    for part in parts:
        if not wanted or part.__name__ in wanted:
            print(f"== {part.__name__}", flush=True)
            part()
