"""On simulated eyes with uneven growth, from images to results: periods, the forecast and the time to the fovea."""

import datetime
import itertools
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from benchmarks.common import run, scratch, series_of
from fundus_viewer import api
from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.imaging.basics import sample_mask
from fundus_viewer.imaging.regions import without_specks
from fundus_viewer.measures.border import signed_distance
from fundus_viewer.measures.lesion import measure_lesion
from fundus_viewer.simulation import Canvas
from fundus_viewer.simulation.uneven import UnevenEye
from fundus_viewer.study.files import as_png, mask_png
from fundus_viewer.study.frames import Fovea, move
from fundus_viewer.study.records import Course, Treatment
from fundus_viewer.study.terms import FoveaSource, Modality
from fundus_viewer.workflows.review import facts

SIZE = 384
SPAN = 8.8
PIXEL_MM2 = (SPAN / SIZE) ** 2
CENTRE = (0.3, 0.0)
FOVEA = ((SIZE - 1) / 2 - CENTRE[0] * SIZE / SPAN, (SIZE - 1) / 2)
EYES = 250
TEST_SEED = 50_000
SURE_DOUBT = 0.1
"""A series' outlines count as sure if the method doubts less of their area than this, on average."""
FIRST = datetime.date(2020, 1, 6)
VISITS = 10
START = 3
STOP = 6
"""The visits at which the course starts and ends. The forecast is made from those up to its start."""


@dataclass(frozen=True)
class Truth:
    """How an eye grows without treatment: its √area evenly, or else each part of its border."""

    onset: Array
    fovea_onset: float
    first_root: float
    pace: float
    even_root: bool

    def advance(self, years: float) -> float:
        if not self.even_root:
            return self.pace * years
        return float(np.quantile(self.onset, (self.first_root + self.pace * years) ** 2 / SPAN**2))

    def lesion(self, years: float) -> Mask:
        """As the protocol counts it, with no focus under 250 µm."""
        return without_specks(self.onset <= self.advance(years), np.pi * 0.125**2 / PIXEL_MM2)

    def years_to_fovea(self) -> float:
        """From the first visit."""
        if not self.even_root:
            return self.fovea_onset / self.pace
        return float(np.sqrt(np.sum(self.onset <= self.fovea_onset) * PIXEL_MM2) - self.first_root) / self.pace


@dataclass(frozen=True)
class Case:
    truth: Truth
    slowing: float
    years: Array
    areas: Array
    """The true ones."""
    transforms: list[Affine]
    early: api.SeriesResult
    """Analysed before the later images were taken."""
    whole: api.SeriesResult

    def in_reference(self, lesion: Mask) -> Mask:
        place = self.early.visits.index(self.early.reference)
        return sample_mask(lesion, np.linalg.inv(self.transforms[place]), lesion.shape)


def case_of(seed: int) -> Case | None:
    """None for an eye whose lesion would reach the frame, and for most whose fovea is lost before the forecast."""
    rng = np.random.default_rng(seed)
    days = np.r_[0, np.cumsum(rng.integers(150, 215, VISITS - 1))]
    years = days / 365.25
    slowing = rng.uniform(0.15, 0.5) if rng.random() < 1 / 3 else 0.0
    untreated_years = years - slowing * (years.clip(years[START], years[STOP]) - years[START])
    even_root = rng.random() < 0.5
    pace = rng.uniform(0.18, 0.48) if even_root else rng.uniform(0.06, 0.16)
    first_root = rng.uniform(1.2, 2.4)
    canvas = Canvas(rng, SIZE, SPAN, CENTRE)
    eye = UnevenEye(canvas, Modality.NIR if rng.random() < 0.5 else Modality.FAF, first_root**2)
    x, y = map(round, FOVEA)
    truth = Truth(eye.lesion.onset, float(eye.lesion.onset[y, x]), first_root, pace, even_root)
    last = truth.lesion(years[-1])
    margin = SIZE // 14
    if last[margin:-margin, margin:-margin].sum() < last.sum():
        return None
    if truth.years_to_fovea() < years[START] and rng.random() < 0.75:
        return None

    folder = scratch()
    dates = [FIRST + datetime.timedelta(int(day)) for day in days]
    visits = eye.visits([truth.advance(year) for year in untreated_years])
    results = []
    for count in (START + 1, VISITS):
        for date, visit in zip(dates[:count], visits, strict=False):
            (folder / "in").mkdir(exist_ok=True)
            (folder / "in" / f"P_OD_{date}_{eye.modality}.png").write_bytes(as_png(visit.pixels))
        api.analyse(folder / "in", folder / "out", um_per_px=1000 * SPAN / SIZE, reports=False)
        with api.open_study(folder / "out/study") as study:
            if count == VISITS:
                course = Course(drug="", start=dates[START], stop=dates[STOP])
                facts.set_treatment(study, study.all_series()[0], Treatment(stated=(course,)))
            results += api.results(study)
    shutil.rmtree(folder)
    areas = np.array([truth.lesion(year).sum() * PIXEL_MM2 for year in untreated_years])
    return Case(truth, slowing, years, areas, [visit.transform for visit in visits], *results)


def cases(first_seed: int) -> Iterator[Case]:
    return filter(None, map(case_of, itertools.count(first_seed)))


@cache
def all_cases() -> list[Case]:
    """The constants in `measures/` were set on seeds under 1,000."""
    return list(itertools.islice(cases(TEST_SEED), EYES))


def share(hits: Sequence[object]) -> str:
    return f"{sum(map(bool, hits))} of {len(hits)} ({np.mean(list(map(bool, hits))):.1%})"


def is_sure(result: api.SeriesResult) -> bool:
    return bool(np.mean([one.outline.doubt or 0 for one in result.visits if one.outline]) < SURE_DOUBT)


def true_slopes(case: Case) -> Array:
    """Of the true areas' broken line, over the visits that the product used."""
    years = case.years
    start, stop = years[START], years[STOP]
    design = np.column_stack([years.clip(0, start), years.clip(start, stop), years.clip(stop), np.ones(VISITS)])
    used = [one.used for one in case.whole.visits]
    return np.linalg.lstsq(design[used], np.sqrt(case.areas[used]))[0][:3]


def periods() -> None:
    errors = []
    sure_errors = []
    covered = []
    excludes = defaultdict(list)
    for case in all_cases():
        slopes = dict(zip(("before", "on", "after"), true_slopes(case), strict=True))
        for period in case.whole.periods:
            if period.sqrt_area:
                errors.append(abs(period.sqrt_area.value - slopes[period.kind]))
                sure_errors += errors[-1:] * is_sure(case.whole)
                covered.append(period.sqrt_area.includes(slopes[period.kind]))
            if period.kind == "on" and period.change_percent:
                excludes[bool(case.slowing), case.truth.even_root].append(not period.change_percent.includes(0))
    print(f"{len(errors)} of {3 * len(all_cases())} periods have a slope; its interval covers {share(covered)}")
    for name, values in (("all", np.array(errors)), ("sure outlines", np.array(sure_errors))):
        within = share(values <= 0.025)
        print(f"{name}: error median {np.median(values):.3f}, mean {values.mean():.3f}; within 0.025: {within}")
    print(f"the interval excludes no change, with √area at one pace: {share(excludes[False, True])}")
    print(f"  with each border at one speed, so that the pace of √area drifts: {share(excludes[False, False])}")
    print(f"  slowed by 15 to 50%: {share(excludes[True, True] + excludes[True, False])}")


def last_change() -> None:
    within = []
    limits = []
    for case in all_cases():
        if change := case.whole.last_change:
            earlier, later = case.areas[[one.used for one in case.whole.visits]][-2:]
            within.append(abs(change.mm2 - (later - earlier)) <= change.detectable_mm2)
            limits.append(change.detectable_mm2)
    print(f"the error of the last change is within its limit in {share(within)}; median {np.median(limits):.2f} mm²")


def outlooks() -> Iterator[tuple[Case, api.Outlook, float]]:
    """With the time of the last visit that each was made from."""
    for case in all_cases():
        outlook = api.outlook(case.early)
        if outlook.start:
            yield case, outlook, (outlook.start[0] - FIRST).days / 365.25


def f1(found: Mask, true: Mask) -> float:
    return float(2 * (found & true).sum() / (found.sum() + true.sum()))


def grown_evenly(lesion: Mask, pixels: float) -> Mask:
    distance = signed_distance(lesion)
    return np.asarray(distance <= np.quantile(distance, min(pixels / lesion.size, 1)))


def forecast() -> None:
    scores = []
    errors = defaultdict(list)
    covered = defaultdict(list)
    widths = defaultdict(list)
    for case, outlook, now in outlooks():
        for one in outlook.forecasts:
            true_area = case.truth.lesion(now + one.years).sum() * PIXEL_MM2
            errors[one.years].append(abs(one.area.value / true_area - 1))
            covered[one.years].append(one.area.includes(true_area))
            widths[one.years].append((one.area.high - one.area.low) / 2 / one.area.value)
        last = [one for one in case.early.visits if one.used][-1]
        measured = sample_mask(last.counted(), last.transform, (SIZE, SIZE))
        root = last.area_mm2**0.5 + 2 * case.early.growth.sqrt_area.value
        foretold = outlook.forecasts[1].mask(), grown_evenly(measured, root**2 / PIXEL_MM2)
        before = case.in_reference(case.truth.lesion(now))
        came = case.in_reference(case.truth.lesion(now + 2)) & ~before
        scores.append([f1(mask & ~old, came) for old in (before, measured) for mask in foretold])
    print(f"{len(scores)} of {len(all_cases())} eyes have a forecast")
    means = np.mean(scores, axis=0)
    print(f"two years on, F1 beyond the true last lesion {means[0]:.3f}; for even growth {means[1]:.3f}")
    print(f"  beyond the measured last lesion {means[2]:.3f}; for even growth {means[3]:.3f}")
    print(f"  standard error {np.std(scores, axis=0)[0] / len(scores) ** 0.5:.3f}")
    for years, values in errors.items():
        print(
            f"{years} years on: the area's error is {np.mean(values):.1%} (median {np.median(values):.1%}); "
            f"its interval covers {share(covered[years])}, with a median half-width of {np.median(widths[years]):.0%}"
        )


def with_true_fovea(case: Case) -> api.SeriesResult:
    """As if a reader had placed it."""
    visits = []
    for one, transform in zip(case.early.visits, case.transforms, strict=False):
        frame = one.frame.replace(fovea=Fovea(point=move(transform, FOVEA), source=FoveaSource.READER))
        visits.append(replace(one, frame=frame, lesion=measure_lesion(one.counted(), frame, None)))
    return replace(case.early, visits=tuple(visits))


def fovea() -> None:
    """In the eyes whose fovea is truly spared at the last visit."""
    found = defaultdict(list)
    for case, outlook, now in outlooks():
        true = case.truth.years_to_fovea() - now
        if true > 0 and outlook.years_to_fovea:
            found["estimated"].append((true, outlook.years_to_fovea))
            found["placed"].append((true, api.outlook(with_true_fovea(case)).years_to_fovea))
    for name, pairs in found.items():
        print(
            f"fovea {name}: the range holds the true time in {share([years.includes(true) for true, years in pairs])}; "
            f"median width {np.median([years.high - years.low for _, years in pairs]):.1f} years, "
            f"for a median true time of {np.median([true for true, _ in pairs]):.1f}; "
            f"{sum(years.high == 0 for _, years in pairs)} of the misses are outlines that cover the fovea"
        )
        soon = [years.high - years.low for true, years in pairs if true <= 3]
        print(f"  in the {len(soon)} that arrive within three years, the median width is {np.median(soon):.1f}")


def speed() -> None:
    """In processor time, on one thread."""
    cv2.setNumThreads(1)
    for visits, size in ((4, 768), (50, 1536)):
        api.analyse(series_of(visits, size), out := scratch(), reports=False)
        with api.open_study(out / "study") as study:
            (result,) = api.results(study)
        start = time.process_time()
        outlook = api.outlook(result)
        middle = time.process_time()
        masks = [mask_png(one.mask()) for one in outlook.forecasts]
        assert masks and outlook.speed_map() is not None
        layers = time.process_time() - middle
        print(f"{visits} visits of {size}²: {middle - start:.3f} s, and {layers:.3f} s for its PNGs and speed map")


if __name__ == "__main__":
    run(periods, last_change, forecast, fovea, speed)
