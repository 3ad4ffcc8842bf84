"""Spread per-image work over the cores. OpenCV, numpy and zlib release the interpreter while they work."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

THREADS = min(os.cpu_count() or 1, 8)


def in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in order, and only a few items ahead of its consumer, so memory stays flat."""
    pool = ThreadPoolExecutor(THREADS)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # The garbage collector closes an abandoned generator in any thread and under any lock. Joining the
        # threads there can deadlock.
        pool.shutdown(wait=False, cancel_futures=True)
