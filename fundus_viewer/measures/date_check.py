"""Find the visits whose dates their atrophy contradicts, from each visit's own outline.

The square root of a lesion's area grows about evenly and never falls. A set of visits is *consistent* if it
does so within what measuring and a change of pace explain. The odd visits are the fewest whose removal leaves
a consistent set, provided that no other choice does about as well.
"""

from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.measures.growth import DAYS_A_YEAR, ONSET_MM2, PACE_DEVIATION, USUAL_PACE

FASTEST_PACE = USUAL_PACE + 5 * PACE_DEVIATION
ONSET_ROOT = ONSET_MM2**0.5
ONSET_LEAP_MM = 0.7
"""A new focus can be seen all at once, with about 1.5 mm²."""

NOISE_MM = 0.05
NOISE_SHARE = 0.015
"""How far √area may be off by measuring alone: this much, and this share of itself."""

CHANGE_OF_PACE = 0.3
"""The share by which an eye may depart from its own pace between two visits. Treatment slows it by about 0.2."""

SCATTERS = 4
"""A visit may also lie off the others' line by so many times their own scatter."""

CLEARLY_BETTER = 2
LEAST_SCATTER_MM = 0.015
"""One explanation beats another if it leaves half the scatter, not counting what is below any method's."""


class Size(NamedTuple):
    visit: int
    day: int
    root_mm: float
    """The square root of the area."""
    unsure_mm: float = 0.0
    """What the method's doubt adds to the error of that."""
    vouched: bool = False
    """A reader has signed it, so it is never the odd one."""


class DateVerdict(NamedTuple):
    odd: frozenset[int] = frozenset()
    decided: bool = True
    """False where the odd one cannot be told. `odd` then holds all that it may be."""


@lru_cache(maxsize=64)
def check_dates(sizes: tuple[Size, ...]) -> DateVerdict:
    kept = sorted(sizes, key=lambda size: size.day)
    removed: set[int] = set()
    everyone = frozenset(size.visit for size in sizes if not size.vouched)
    if _misfit(kept) == 0:
        return DateVerdict()
    while suspects := [size for size in kept if not size.vouched]:
        rests = {size: [other for other in kept if other != size] for size in suspects}
        misfits = {size: _misfit(rest) for size, rest in rests.items()}
        explanations = [size for size in suspects if misfits[size] == 0]
        if explanations:
            likeliest = {size.visit for size in _likeliest({size: rests[size] for size in explanations})}
            return DateVerdict(
                frozenset(removed | likeliest), decided=len(likeliest) == 1 and len(kept) - 1 > len(removed)
            )
        if _misfit([size for size in kept if size.vouched]) > 0:
            return _beside_signatures(kept, removed)
        if len(kept) - 2 <= len(removed) + 2:  # those that remain must outnumber the odd ones
            break
        worst = min(suspects, key=lambda size: misfits[size])
        removed.add(worst.visit)
        kept = rests[worst]
    return DateVerdict(everyone, decided=not everyone)


def _beside_signatures(sizes: list[Size], removed: set[int]) -> DateVerdict:
    """Signed visits that contradict each other stay, but cannot judge the rest."""
    verdict = check_dates(tuple(size._replace(vouched=False) for size in sizes))
    odd = verdict.odd - {size.visit for size in sizes if size.vouched}
    return DateVerdict(odd | removed, verdict.decided or not odd)


def _likeliest(sets: dict[Size, list[Size]]) -> list[Size]:
    """Of several explanations, those whose visits lie on about the straightest line."""
    scatters = {size: _scatter(visits) + LEAST_SCATTER_MM for size, visits in sets.items()}
    least = min(scatters.values(), default=0)
    return [size for size, scatter in scatters.items() if scatter < CLEARLY_BETTER * least]


def likeliest_date(trials: tuple[Size, ...], others: tuple[Size, ...]) -> Size | None:
    """Of one picture under several dates, the one that the other visits bear out; None if they do not."""
    joined = {trial: sorted([*others, trial], key=lambda size: size.day) for trial in trials}
    likeliest = _likeliest({trial: visits for trial, visits in joined.items() if _misfit(visits) == 0})
    return likeliest[0] if len(likeliest) == 1 else None


def _columns(sizes: list[Size]) -> tuple[Array, Array, Array]:
    """Years, √area and its noise. Before onset all areas are alike."""
    years = np.array([size.day - sizes[0].day for size in sizes]) / DAYS_A_YEAR
    roots = np.array([max(size.root_mm, ONSET_ROOT) for size in sizes])
    noise = NOISE_MM + NOISE_SHARE * roots + np.array([size.unsure_mm for size in sizes])
    return years, roots, noise


def _misfit(sizes: list[Size]) -> float:
    """By how many mm, in all, the visits break the rules. They come in order of date."""
    if len(sizes) < 2:
        return 0.0
    years, roots, noise = _columns(sizes)
    earlier, later = _pairs(len(sizes))
    rise = roots[later] - roots[earlier]
    gap = years[later] - years[earlier]
    allowed = np.maximum(noise[earlier], noise[later])
    fastest = allowed + FASTEST_PACE * gap + ONSET_LEAP_MM * (roots[earlier] == ONSET_ROOT) * (gap > 0)
    misfit = np.maximum(-rise - allowed, 0).sum() + np.maximum(rise - fastest, 0).sum()
    begun = roots > ONSET_ROOT
    return float(misfit + _off_the_line(years[begun], roots[begun], noise[begun]))


@lru_cache(maxsize=8)
def _pairs(count: int) -> Array:
    return np.array(list(combinations(range(count), 2))).T


def _line(years: Array, roots: Array) -> tuple[float, Array, Array]:
    """The least-squares slope, the residuals, and each visit's leverage."""
    centred = years - years.mean()
    spread = float(centred @ centred)
    slope = float(centred @ roots) / spread
    return slope, roots - roots.mean() - slope * centred, 1 / len(years) + centred**2 / spread


def _off_the_line(years: Array, roots: Array, noise: Array) -> float:
    """How far visits lie from where the others put them, beyond what is allowed."""
    count = len(years)
    if len(set(years.tolist())) < 3:
        return 0.0
    slope, residuals, leverage = _line(years, roots)
    freedom = np.maximum(1 - leverage, 1e-9)
    errors = residuals / freedom  # against the line through the other visits
    centred = years - years.mean()
    others_slopes = slope - centred * errors / float(centred @ centred)
    others_squares = np.maximum(float(residuals @ residuals) - residuals * errors, 0)
    scatter = np.sqrt(others_squares / (count - 3)) if count > 3 else 0.0
    gaps = np.diff(years)
    nearest = np.minimum(np.r_[np.inf, gaps], np.r_[gaps, np.inf])
    lenience = 1 if count > 3 else 2  # two visits show no scatter of their own
    by_pace = CHANGE_OF_PACE * np.maximum(np.abs(others_slopes), USUAL_PACE / 2) * nearest
    by_noise = np.maximum(noise * np.maximum(np.sqrt(1 / freedom) / 2, 1), SCATTERS * scatter)
    return float(np.maximum(np.abs(errors) - lenience * (by_noise + by_pace), 0).sum())


def _scatter(sizes: list[Size]) -> float:
    years, roots, _ = _columns(sizes)
    begun = roots > ONSET_ROOT
    if len(set(years[begun].tolist())) < 3:
        return 0.0
    _, residuals, _ = _line(years[begun], roots[begun])
    return float(np.sqrt(residuals @ residuals / (len(residuals) - 2)))
