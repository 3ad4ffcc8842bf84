"""Random choices that the simulator and the trainers share."""

from collections.abc import Mapping

import numpy as np


def pick[T](rng: np.random.Generator, shares: Mapping[T, float]) -> T:
    """One of the keys, each as often as its share says. The shares add up to 1."""
    return list(shares)[rng.choice(len(shares), p=list(shares.values()))]
