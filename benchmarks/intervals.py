"""On our own simulated series: does the interval cover the true rate, and does a slowing show?"""

import datetime
import itertools
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from benchmarks.common import run
from fundus_viewer.arrays import Array
from fundus_viewer.measures.growth import Observation, fit_growth
from fundus_viewer.measures.lesion import measure_lesion
from fundus_viewer.simulation import Canvas, SimulatedEye
from fundus_viewer.study.frames import frames_of
from fundus_viewer.study.records import Facts, Scale, Treatment
from fundus_viewer.study.terms import Modality
from fundus_viewer.workflows import loose

SIZE, SPAN, VISITS, SERIES = 384, 8.8, 8, 100
FIRST = datetime.date(2020, 1, 6)


def eyes(first_seed: int) -> Iterator[tuple[list[datetime.date], Array, list[Array], Modality, bool]]:
    """Dates, true areas, images, modality, and whether growth slows by 20% at the middle visit.

    Eyes whose lesion would reach the frame are passed over, since the fit leaves such visits out.
    """
    for seed in itertools.count(first_seed):
        rng, modality, slowed = (
            np.random.default_rng(seed),
            (Modality.NIR, Modality.NIR, Modality.FAF)[seed % 3],
            seed % 2 == 1,
        )
        days = np.r_[0, np.cumsum(rng.integers(150, 215, VISITS - 1))]
        years = days / 365.25
        roots = rng.uniform(1.2, 2.2) + rng.uniform(0.2, 0.45) * (years - 0.2 * slowed * (years - years[3]).clip(0))
        eye = SimulatedEye(Canvas(rng, SIZE, SPAN, (0.3, 0)), modality)
        last = eye.lesion.onset <= eye.lesion.advance_for(roots[-1] ** 2 / eye.canvas.mm_per_px**2)
        margin = SIZE // 11
        if last[margin:-margin, margin:-margin].sum() == last.sum():
            visits = eye.series((roots**2).tolist())
            areas = np.array([v.lesion.sum() / np.linalg.det(v.transform) for v in visits]) * eye.canvas.mm_per_px**2
            yield (
                [FIRST + datetime.timedelta(int(day)) for day in days],
                areas,
                [v.pixels for v in visits],
                modality,
                slowed,
            )


def coverage() -> None:
    covered, slowings, errors, widths, changes = [], [], [], [], []
    for dates, areas, images, modality, slowed in itertools.islice(eyes(10_000), SERIES):
        facts = Facts(modality=modality, scale=Scale.square(1000 * SPAN / SIZE))
        answer = loose.analyse(images, dates, facts, None, {}, None)
        frames = frames_of(answer.findings.series, answer.findings.visits)
        found = [measure_lesion(p.outline, frame, None) for p, frame in zip(answer.proposals, frames, strict=True)]
        observations = [
            Observation(date, lesion.area_mm2, lesion.perimeter_mm, frozenset(p.flags))
            for date, lesion, p in zip(dates, found, answer.proposals, strict=True)
        ]
        growth = fit_growth(observations, Treatment(drug="", start=dates[3]))
        true = np.polyfit([(date - FIRST).days / 365.25 for date in dates], areas, 1)[0]
        rate = growth.area
        covered.append(bool(rate and rate.low is not None and rate.low <= true <= rate.high))
        changes += np.abs(np.diff([lesion.area_mm2 for lesion in found] - areas)).tolist()
        if rate and rate.low is not None:
            errors.append(abs(rate.value / true - 1))
            widths.append((rate.high - rate.value) / true)
        if slowed and growth.before_treatment and growth.on_treatment:
            slowings.append(1 - growth.on_treatment.value / growth.before_treatment.value)
    print(
        f"the interval covers the true rate in {sum(covered)} of {len(covered)}; "
        f"median half-width {np.median(widths):.1%}"
    )
    print(f"median error of the rate {np.median(errors):.1%}; mean error in change {fmean(changes):.3f} mm²")
    print(
        f"a slowing of 20% is found as {fmean(slowings):.1%} on average "
        f"(median {np.median(slowings):.1%}, {len(slowings)} series)"
    )


if __name__ == "__main__":
    run(coverage)
