"""Say how long work will still take."""

import time
from collections.abc import Callable

from fundus_viewer.progress import Progress
from fundus_viewer.reports import words

LEAST_SECONDS = 2
LEAST_SHARE = 0.05
"""A stage's pace is trusted once it has lasted so long, and has covered so much of the whole."""


def duration(seconds: float) -> str:
    """Rounded as far as an estimate deserves: "about 40 seconds", "about 3 minutes"."""
    if seconds < 55:
        return f"about {max(10 * round(seconds / 10), 10)} seconds"
    if seconds < 90 * 60:
        return f"about {words.quantity(round(seconds / 60), 'minute')}"
    return f"about {words.quantity(round(seconds / 3600), 'hour')}"


class WithTimeLeft:
    """A `Progress` that adds the time left to the name of the stage, at that stage's own pace."""

    def __init__(self, progress: Progress, clock: Callable[[], float] = time.monotonic) -> None:
        self._progress = progress
        self._clock = clock
        self._stage = ""
        self._began = 0.0
        self._first_fraction = 0.0

    def __call__(self, fraction: float, stage: str) -> None:
        if stage != self._stage:
            self._stage = stage
            self._began = self._clock()
            self._first_fraction = fraction
        seconds = self._clock() - self._began
        share = fraction - self._first_fraction
        if seconds >= LEAST_SECONDS and share >= LEAST_SHARE:
            stage = f"{stage}: {duration((1 - fraction) * seconds / share)} left"
        self._progress(fraction, stage)
