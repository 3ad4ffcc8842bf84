"""On our own simulated series: does the interval cover the true rate, and does a slowing show?"""

import datetime
import itertools
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.common import run, scratch
from fundus_viewer import api
from fundus_viewer.arrays import Array
from fundus_viewer.imaging.regions import without_specks
from fundus_viewer.simulation import Canvas, SimulatedEye
from fundus_viewer.study.files import as_png
from fundus_viewer.study.records import Course, Treatment
from fundus_viewer.study.terms import Modality
from fundus_viewer.workflows.review import facts

SIZE = 384
SPAN = 8.8
VISITS = 8
SERIES = 100
FIRST = datetime.date(2020, 1, 6)


def eyes(first_seed: int) -> Iterator[tuple[Path, Array, list[datetime.date], bool]]:
    """A folder of files, true areas, dates, and whether growth slows by 20% at the fourth visit.

    Eyes whose lesion would reach the frame are passed over, since the fit leaves such visits out. True
    areas follow the protocol, which counts no focus under 250 µm.
    """
    for seed in itertools.count(first_seed):
        rng = np.random.default_rng(seed)
        slowed = seed % 2 == 1
        days = np.r_[0, np.cumsum(rng.integers(150, 215, VISITS - 1))]
        years = days / 365.25
        roots = rng.uniform(1.2, 2.2) + rng.uniform(0.2, 0.45) * (years - 0.2 * slowed * (years - years[3]).clip(0))
        eye = SimulatedEye(Canvas(rng, SIZE, SPAN, (0.3, 0)), Modality.NIR if seed % 3 else Modality.FAF)
        pixel_mm2 = eye.canvas.mm_per_px**2
        margin = SIZE // 11
        last = eye.lesion.onset <= eye.lesion.advance_for(roots[-1] ** 2 / pixel_mm2)
        if last[margin:-margin, margin:-margin].sum() < last.sum():
            continue
        folder = scratch()
        dates = [FIRST + datetime.timedelta(int(day)) for day in days]
        areas = []
        for date, visit in zip(dates, eye.series((roots**2).tolist()), strict=True):
            (folder / f"P_OD_{date}_{eye.modality}.png").write_bytes(as_png(visit.pixels))
            lesion = without_specks(visit.lesion > 0.5, np.pi * 0.125**2 / pixel_mm2)
            areas.append(lesion.sum() * pixel_mm2 / np.linalg.det(visit.transform))
        yield folder, np.array(areas), dates, slowed


def measured(first_seed: int, count: int) -> Iterator[tuple[api.SeriesResult, Array, float, bool]]:
    """Each result with the true areas, the true rate, and whether growth slowed."""
    for folder, areas, dates, slowed in itertools.islice(eyes(first_seed), count):
        api.analyse(folder, out := scratch(), um_per_px=1000 * SPAN / SIZE, reports=False)
        with api.open_study(out / "study") as study:
            facts.set_treatment(study, study.all_series()[0], Treatment(stated=(Course(drug="", start=dates[3]),)))
            (result,) = api.results(study)
        yield result, areas, np.polyfit([(date - FIRST).days / 365.25 for date in dates], areas, 1)[0], slowed


def coverage() -> None:
    covered = 0
    slowings = []
    errors = []
    widths = []
    changes = []
    for result, areas, true, slowed in measured(10_000, SERIES):
        growth = result.growth
        rate = result.growth.area
        changes += np.abs(np.diff([one.area_mm2 for one in result.visits] - areas)).tolist()
        if rate and rate.low is not None:
            covered += rate.low <= true <= rate.high
            errors.append(abs(rate.value / true - 1))
            widths.append((rate.high - rate.value) / true)
        if slowed and growth.before_treatment and growth.on_treatment:
            slowings.append(1 - growth.on_treatment.value / growth.before_treatment.value)
    print(f"{len(errors)} of {SERIES} series have a rate with an interval")
    print(f"the interval covers the true rate in {covered}; median half-width {np.median(widths):.1%}")
    print(f"median error of the rate {np.median(errors):.1%}; mean error in change {fmean(changes):.3f} mm²")
    print(f"a 20% slowing, in {len(slowings)} series: mean {fmean(slowings):.1%}, median {np.median(slowings):.1%}")


if __name__ == "__main__":
    run(coverage)
