"""On simulated eyes with uneven growth, from images to results: periods, the forecast and the time to the fovea."""

import datetime
import itertools
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.common import scratch
from fundus_viewer import api
from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.imaging.basics import sample_mask
from fundus_viewer.imaging.regions import without_specks
from fundus_viewer.simulation import Canvas
from fundus_viewer.simulation.uneven import UnevenEye
from fundus_viewer.study.files import as_png
from fundus_viewer.study.records import Course, Treatment
from fundus_viewer.study.terms import Modality
from fundus_viewer.workflows.review import facts

SIZE = 384
SPAN = 8.8
PIXEL_MM2 = (SPAN / SIZE) ** 2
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
    canvas = Canvas(rng, SIZE, SPAN, (0.3, 0))
    eye = UnevenEye(canvas, Modality.NIR if rng.random() < 0.5 else Modality.FAF, first_root**2)
    x, y = canvas.to_pixels(np.zeros(2)).round().astype(int)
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
