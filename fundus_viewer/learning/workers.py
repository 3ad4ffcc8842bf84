"""Make training samples in other processes. For a long run, which threads would not keep fed."""

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from fundus_viewer.arrays import Array

type Make = Callable[[np.random.Generator], tuple[Array, ...]]

AHEAD = 8
"""How many results each process keeps ready."""


@dataclass(frozen=True)
class _Numbered(Dataset[tuple[Array, ...]]):
    make: Make
    seed: int

    def __getitem__(self, number: int) -> tuple[Array, ...]:
        return self.make(np.random.default_rng([self.seed, number]))


def made_by_processes(make: Make, seed: int) -> Iterator[list[Tensor]]:
    """Without end, on every core but one. The sequence follows from the seed, however many cores there are.

    `make` is pickled. Its results lie in shared memory, each with an open file, so copy those that are to be kept.
    """
    processes = max((os.process_cpu_count() or 1) - 1, 1)
    loader = DataLoader(
        _Numbered(make, seed),
        batch_size=None,
        sampler=range(sys.maxsize),
        num_workers=processes,
        prefetch_factor=AHEAD,
        worker_init_fn=_use_one_thread,
    )
    return iter(loader)


def _use_one_thread(_: int) -> None:
    cv2.setNumThreads(0)
