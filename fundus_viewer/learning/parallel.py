"""Run a small network on many images. A core for each image is faster than all cores on one."""

from collections.abc import Callable, Iterable, Iterator

import torch

from fundus_viewer.execution.threads import in_threads


def one_to_a_core[T, R](function: Callable[[T], R], items: Iterable[T], count: int) -> Iterator[R]:
    """Like `map`, over `count` items. A single item gets all cores."""
    cores = torch.get_num_threads()
    if count == 1 or cores == 1:
        yield from map(function, items)
        return

    def on_one_core(item: T) -> R:
        torch.set_num_threads(1)
        return function(item)

    try:
        yield from in_threads(on_one_core, items)
    finally:
        torch.set_num_threads(cores)  # the last setting also holds for threads that start later
