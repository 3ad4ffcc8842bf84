"""The Python API: open, analyse, measure and report. docs/python.md has examples."""

import datetime
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fundus_viewer.arrays import Array, Mask, Point
from fundus_viewer.errors import UserError
from fundus_viewer.importing import cells, limits
from fundus_viewer.importing.pictures import as_pixels
from fundus_viewer.learning.model import Model
from fundus_viewer.measures.forecast import Forecast, Hindcast, Outlook, hindcast, outlook
from fundus_viewer.measures.growth import Estimate, Growth, Observation, fit_growth
from fundus_viewer.measures.lesion import measure_lesion
from fundus_viewer.measures.periods import Period
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.frames import Fovea, Frame, LesionMeasures
from fundus_viewer.study.records import Facts, Injection, Scale, Treatment
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Eye, FoveaSource, Modality
from fundus_viewer.workflows.analysis import batch, from_arrays
from fundus_viewer.workflows.analysis.results import measure as measure_series
from fundus_viewer.workflows.analysis.results import renewed_state
from fundus_viewer.workflows.export.exporter import Exported
from fundus_viewer.workflows.export.for_patient import write_film, write_handout
from fundus_viewer.workflows.export.report import write_letter, write_report
from fundus_viewer.workflows.review import facts as reader_facts
from fundus_viewer.workflows.review import oct

__all__ = [
    "Estimate",
    "Forecast",
    "Growth",
    "Hindcast",
    "LesionMeasures",
    "Outlook",
    "Period",
    "SeriesResult",
    "Study",
    "UserError",
    "VisitResult",
    "add_injections",
    "analyse",
    "film",
    "growth",
    "handout",
    "hindcast",
    "image_of",
    "lesion_of",
    "letter",
    "measure",
    "open_study",
    "outline",
    "outlook",
    "report",
    "results",
    "slab_of",
]

AnyPath = str | PathLike[str]


def _typed(modality: str | None, eye: str | None, um_per_px: float | None) -> Facts:
    return Facts(
        modality=Modality(modality) if modality else None, eye=Eye(eye) if eye else None, scale=Scale.square(um_per_px)
    )


def open_study(folder: AnyPath, reader: str | None = None) -> Study:
    """Close it when done, or use it in a `with` statement."""
    return Study(Path(folder), reader)


def analyse(
    source: AnyPath,
    out: AnyPath,
    *,
    method: str | None = None,
    model: AnyPath | None = None,
    modality: str | None = None,
    eye: str | None = None,
    um_per_px: float | None = None,
    reports: bool = True,
    **settings: Any,
) -> Exported:
    """What `fundus-viewer analyse` does. For images, the study is left in `out/study`."""
    loaded = Model.load(Path(model)) if model else None
    options = batch.Options(method, settings, loaded, typed=_typed(modality, eye, um_per_px), reports=reports)
    return batch.analyse(Path(source), Path(out), options)


def results(study: Study) -> list[SeriesResult]:
    """Every series with its visits' measures and its growth. What is not up to date is computed first."""
    return [measure_series(renewed_state(study, series.id, study.grader)) for series in study.all_series()]


def add_injections(study: Study, series: SeriesResult, dates: Sequence[datetime.date], drug: str = "") -> None:
    """To the series' eye, in every modality. Call `results` again for its periods."""
    with study.transaction():
        eye = study.eye_record(series.series)
        had = (eye and eye.treatment) or Treatment()
        new = [Injection(date=date, drug=cells.name(drug)) for date in dates]
        reader_facts.set_treatment(study, series.series, had.replace(injections=[*had.injections, *new]))


def image_of(study: Study, visit: VisitResult) -> Array:
    return study.pixels.read(visit.visit.pixels)


def slab_of(study: Study, visit: VisitResult) -> Array | None:
    """The OCT's slab under Bruch's membrane in the image's own pixels, and 0 outside the scan."""
    return oct.slab_of(study, visit)


def lesion_of(study: Study, visit: VisitResult) -> Mask:
    """The lesion that is counted, in the image's own pixels."""
    if visit.lesion is None:
        raise UserError("That visit has no outline yet; analyse it first.")
    return visit.counted()


def report(study: Study, series: SeriesResult, path: AnyPath) -> None:
    write_report(study, [series.series], Path(path))


def letter(study: Study, series: SeriesResult, path: AnyPath, *, with_report: bool = False) -> None:
    write_letter(study, series.series, Path(path), with_report)


def handout(study: Study, series: SeriesResult, path: AnyPath) -> None:
    write_handout(study, series.series, Path(path))


def film(study: Study, series: SeriesResult, path: AnyPath) -> None:
    write_film(study, series.series, Path(path))


def outline(
    images: Sequence[Array],
    modality: str,
    *,
    dates: Sequence[datetime.date] | None = None,
    um_per_px: float | None = None,
    method: str | None = None,
    model: AnyPath | None = None,
    **settings: Any,
) -> list[Mask]:
    """The lesion in each image of one eye, in that image's pixels. No file is written.

    Images are (rows, columns) or (rows, columns, RGB). With `dates` they steady each other.
    """
    for image in images:
        if image.ndim not in (2, 3) or image.shape[2:] not in ((), (3,)):
            raise UserError("Give a list of images, each (rows, columns) or (rows, columns, 3).")
        limits.check_image(*image.shape[:2])
    loaded = Model.load(Path(model)) if model else None
    facts = _typed(modality, None, um_per_px)
    pixels = [as_pixels(image) for image in images]
    return from_arrays.outline(pixels, dates, facts, method, settings, loaded) if pixels else []


def measure(
    lesion: Mask, um_per_px: float | None = None, *, fovea: Point | None = None, eye: str | None = None
) -> LesionMeasures:
    """Of one mask in its own frame. `fovea` is (x, y); with it and `eye` come the ETDRS fields."""
    placed = None if fovea is None else Fovea(point=fovea, source=FoveaSource.READER)
    frame = Frame(scale=Scale.square(um_per_px), fovea=placed)
    return measure_lesion(np.ascontiguousarray(lesion, bool), frame, Eye(eye) if eye else None)


def growth(dates: Sequence[datetime.date], areas_mm2: Sequence[float]) -> Growth:
    """The rates of areas that are already in one frame. Its `left_out` is in order of date."""
    return fit_growth([Observation(date, area) for date, area in sorted(zip(dates, areas_mm2, strict=True))])
