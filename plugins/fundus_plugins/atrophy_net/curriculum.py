"""The batches that the shipped weights learn from: pairs of retakes of one eye, and then corrections."""

from collections import deque
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from fundus_plugins.atrophy_net.corrections import Correction, disagreement
from fundus_plugins.atrophy_net.optics import through_other_optics
from fundus_plugins.atrophy_net.planes import IMAGE_PLANES, INPUTS
from fundus_viewer.learning.batches import Pool, Stream, flip
from fundus_viewer.methods import Array

EYES_KEPT = 800
CORRECTIONS_KEPT = 400
USES = 4
"""How often an eye is shown, on average."""

NEW_SHARE = 0.5
"""Of the corrections in a batch. The others have been shown before."""


def retake_count(batch: int) -> int:
    """Three quarters of a batch, in pairs."""
    return 2 * (3 * batch // 8)


class Curriculum:
    """For one size of image. The network's answers to one batch are corrected in the next."""

    def __init__(self, make_eye: Callable[[], Array], rng: np.random.Generator, device: torch.device) -> None:
        self._rng = rng
        self._eyes = Stream(make_eye, device, USES, EYES_KEPT)
        self._corrections = Pool([], device)
        self._outlined: deque[Correction] = deque(maxlen=32)
        self._unfinished: deque[Correction] = deque(maxlen=8)
        self._new: list[Correction] = []
        self._batch = torch.zeros(0)
        self.answers: Tensor | None = None
        """The network's outlines on the last batch, which the loss puts here."""

    def draw(self, count: int) -> Tensor:
        retakes = self._retakes(retake_count(count) // 2)
        wanted = count - len(retakes)
        if self.answers is None:
            self._batch = torch.cat([retakes, retakes[:wanted]])
            return self._batch
        self._remember(self.answers)
        self._new = [self._next_correction() for _ in range(max(round(NEW_SHARE * wanted), 1))]
        for correction in self._new:
            self._corrections.add(correction.sample(), CORRECTIONS_KEPT)
        new = torch.stack(self._corrections.samples[-len(self._new) :]).float()
        old = flip(self._corrections.draw(wanted))[len(new) :]
        self._batch = torch.cat([retakes, old, new])
        return self._batch

    def _retakes(self, pairs: int) -> Tensor:
        eyes = flip(self._eyes.draw(pairs))
        retakes = eyes.new_zeros(2 * pairs, INPUTS + 2, *eyes.shape[2:])
        retakes[:, :IMAGE_PLANES] = through_other_optics(eyes[:, :-1].reshape(2 * pairs, IMAGE_PLANES, *eyes.shape[2:]))
        retakes[:, -2] = eyes[:, -1].repeat_interleave(2, dim=0)
        retakes[:, -1] = retakes[:, IMAGE_PLANES - 1]
        return retakes

    def _remember(self, answers: Tensor) -> None:
        """The batch's first image, and what became of its new corrections, which were its last."""
        outlines = answers.cpu().numpy()
        planes = self._batch[0, :IMAGE_PLANES].cpu().numpy().copy()
        target = self._batch[0, -2].cpu().numpy().copy()
        self._outlined.append(Correction(planes, target, outlines[0] & (planes[-1] > 0)))
        for correction, outline in zip(reversed(self._new), reversed(outlines), strict=False):
            self._unfinished.append(correction.answered(outline))

    def _next_correction(self) -> Correction:
        """A further click, a first click on the network's own error, or a reader's disagreement."""
        rng = self._rng
        while True:
            chance = rng.random()
            fresh = self._outlined[int(rng.integers(len(self._outlined)))]
            if chance < 0.33 and self._unfinished:
                correction = self._unfinished.pop().clicked(rng)
            elif chance < 0.58:
                correction = fresh.clicked(rng)
            else:
                correction = disagreement(rng, fresh.planes, fresh.target, fresh.outline)
            if correction:
                return correction
