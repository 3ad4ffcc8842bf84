"""How well readers agree on areas."""

from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Array


class Limits(NamedTuple):
    """The mean difference, and the range that holds 95% of differences (Bland and Altman 1986)."""

    bias: float
    low: float
    high: float


def icc(ratings: Array) -> float | None:
    """ICC(2,1) of Shrout and Fleiss (1979), absolute agreement, for (visits, readers)."""
    n, k = ratings.shape
    if n < 2 or np.ptp(ratings) == 0:
        return None
    visits = k * ratings.mean(axis=1).var(ddof=1)
    readers = n * ratings.mean(axis=0).var(ddof=1)
    error = (ratings.var() * n * k - (n - 1) * visits - (k - 1) * readers) / ((n - 1) * (k - 1))
    total = visits + (k - 1) * error + k * (readers - error) / n
    return float((visits - error) / total) if total > 1e-12 * ratings.var() else None


def bland_altman(ratings: Array) -> Limits | None:
    """Of the first reader less the second."""
    if len(ratings) < 2:
        return None
    differences = ratings[:, 0] - ratings[:, 1]
    bias = float(differences.mean())
    spread = 1.96 * float(differences.std(ddof=1))
    return Limits(bias, bias - spread, bias + spread)
