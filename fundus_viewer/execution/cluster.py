"""Run a function on Dask workers, a few tasks at a time."""

import logging
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from fundus_viewer.errors import UserError
from fundus_viewer.execution.threads import THREADS

type Spread[T, R] = Callable[[Callable[[T], R], Iterable[T]], Iterator[Callable[[], R]]]
"""Like `map`, but each result is fetched by a call, which raises if that task failed."""


def _here[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[Callable[[], R]]:
    return (partial(function, item) for item in items)


@contextmanager
def workers(count: int | None, scheduler: str | None, waiting: Callable[[str], None]) -> Iterator[Spread[Any, Any]]:
    """In this process, on so many local processes, or on a scheduler's workers. `waiting` is told of a delay."""
    if count and scheduler:
        raise UserError("--workers and --scheduler exclude each other; give one of them.")
    if not scheduler and (count or 1) == 1:
        yield _here
        return
    try:
        import distributed
    except ImportError:
        raise UserError("Several workers need Dask; install this package with its extra, as “.[dask]”.") from None
    try:
        client = distributed.Client(scheduler, timeout=15) if scheduler else _local(distributed, count or 1)
    except OSError, ValueError:
        raise UserError(f"No Dask scheduler answers at {scheduler}; check the address.") from None

    def spread[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[Callable[[], R]]:
        pending: deque[Any] = deque()
        for item in items:
            if scheduler and not client.nthreads():
                waiting(f"The scheduler at {scheduler} has no workers; waiting for one to join.")
                client.wait_for_workers(1)
            pending.append(client.submit(function, item, pure=False))
            if len(pending) > max(sum(client.nthreads().values()), 1):
                yield pending.popleft().result
        while pending:
            yield pending.popleft().result

    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # a task is a series of images
        yield spread


def _local(distributed: Any, count: int) -> Any:
    threads = dict.fromkeys(
        ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), str(max(THREADS // count, 1))
    )
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL, "memory_limit": 0}
    return distributed.Client(n_workers=count, threads_per_worker=1, env=threads, **options)
