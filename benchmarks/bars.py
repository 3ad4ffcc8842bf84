"""How many rendered information bars are read, and how many misread: `python -m benchmarks.bars [COUNT [SEED]]`."""

import sys
import time
from collections import Counter

import numpy as np

from fundus_viewer.importing.bar import Bar, read_bar
from tests.exports import random_bar


def main(count: int = 1000, seed: int = 0) -> None:
    rng = np.random.default_rng(seed)
    results: Counter[str] = Counter()
    times = []
    for _ in range(count):
        rendered = random_bar(rng)
        start = time.process_time()
        bar = read_bar(rendered.strip) or Bar()
        times.append(time.process_time() - start)
        found = bar.date(rendered.day_first), bar.eye, bar.kinds, bar.degrees
        wrong = [fact for fact, true in zip(found, rendered.truth, strict=True) if fact and fact != true]
        result = "misread" if wrong else "read" if all(found) else "partly unread"
        results[result] += 1
        if result != "read":
            print(f"{result}: {rendered.description}: {found}", flush=True)
    for result in ("read", "partly unread", "misread"):
        print(f"{result}: {results[result]} of {count}")
    print(f"processor time: {times[0]:.2f} s for the first bar, then a median of {1000 * np.median(times):.0f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
