"""The one callback through which long work reports progress and is cancelled."""

from collections.abc import Callable, Iterator, Sequence

type Progress = Callable[[float, str], None]
"""Takes the fraction done and the name of the stage. It raises `Cancelled` to stop the work."""


class Cancelled(BaseException):
    """The user asked to stop. Not an `Exception`, so that handlers of failures let it pass."""


def silent(fraction: float, stage: str) -> None:
    """Report to nobody."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """A callback for a step that fills `start` to `end` of the whole."""
    return lambda fraction, stage: progress(start + fraction * (end - start), stage)


def each[T](items: Sequence[T], progress: Progress, stage: str) -> Iterator[T]:
    """Iterate, reporting before every item."""
    for done, item in enumerate(items):
        progress(done / len(items), stage)
        yield item
