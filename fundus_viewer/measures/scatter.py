"""How far the √area of a series' visits may be off by measuring alone. The constants were set on simulated eyes."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fundus_viewer.arrays import Array

LEAST_ERROR_MM = 0.01
"""The standard deviation of √area for an outline in which nothing is in doubt."""

UNSURE_SHARE = 0.2
"""It grows by this share of what the area that the method was unsure of would add."""

LASTING_SHARE = 0.8
LASTING_YEARS = 1.5
"""A method errs alike from visit to visit: this share of the variance fades only over so many years."""

PRIOR_FREEDOM = 4
"""What is known beforehand counts like so many degrees of freedom."""


class Scatter(NamedTuple):
    covariance: Array
    """Between the visits' errors of √area, in mm²."""
    student: float
    """How many standard deviations a 95% interval reaches each way."""

    def margin(self, weights: Array) -> float:
        """Half the 95% interval of a weighted sum of the visits' √areas."""
        return self.student * float(np.sqrt(weights @ self.covariance @ weights))


def scatter_of(years: Array, areas_mm2: Array, unsure_mm2: Array, design: Array) -> Scatter:
    """As expected of such outlines, or as much more as these lie off their least-squares fit to `design`."""
    roots = np.sqrt(areas_mm2)
    errors = np.hypot(LEAST_ERROR_MM, UNSURE_SHARE * (np.sqrt(areas_mm2 + unsure_mm2) - roots))
    identity = np.eye(len(roots))
    lasting = np.exp(-np.abs(years[:, None] - years) / LASTING_YEARS)
    covariance = np.outer(errors, errors) * (LASTING_SHARE * lasting + (1 - LASTING_SHARE) * identity)
    to_residuals = identity - design @ np.linalg.pinv(design, rcond=1e-9)
    freedom = round(float(np.trace(to_residuals)))
    if freedom:
        expected = float(np.trace(to_residuals @ covariance))
        covariance *= max(float(np.sum((to_residuals @ roots) ** 2)) / expected, 1)
    return Scatter(covariance, float(stdtrit(freedom + PRIOR_FREEDOM, 0.975)))
