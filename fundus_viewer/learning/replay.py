"""Record a training step as a CUDA graph, and replay it.

These networks are so small that a card spends most of a step waiting for Python to start its next kernel.
"""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

REHEARSALS = 3
"""So many steps run as usual first, in which the optimisers make their state and cuDNN chooses its kernels."""

warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")  # Adam, in a rehearsal


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    data: Tensor
    loss: Tensor


class ReplayedStep:
    """Stands in for `step`, which gets a batch and returns its loss. Each shape of batch has a recording."""

    def __init__(self, step: Callable[[Tensor], Tensor]) -> None:
        self._step = step
        self._stream = torch.cuda.Stream()
        self._rehearsals: Counter[torch.Size] = Counter()
        self._recordings: dict[torch.Size, _Recording] = {}

    def __call__(self, data: Tensor) -> Tensor:
        if self._rehearsals[data.shape] < REHEARSALS:
            self._rehearsals[data.shape] += 1
            return self._rehearse(data)
        if data.shape not in self._recordings:
            self._recordings[data.shape] = self._record(data.clone())
        recording = self._recordings[data.shape]
        recording.data.copy_(data)
        recording.graph.replay()
        return recording.loss

    def _rehearse(self, data: Tensor) -> Tensor:
        """On the stream that will record it."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            loss = self._step(data)
        torch.cuda.current_stream().wait_stream(self._stream)
        return loss

    def _record(self, data: Tensor) -> _Recording:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
            loss = self._step(data)
        return _Recording(graph, data, loss)
