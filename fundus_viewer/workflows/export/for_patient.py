"""Write what a patient is given: a handout, or a film."""

from collections.abc import Sequence
from pathlib import Path

from fundus_viewer.measures.series import SeriesResult
from fundus_viewer.progress import Progress, silent
from fundus_viewer.reports.film import Film
from fundus_viewer.reports.handout import handout
from fundus_viewer.reports.pictures import Pictures
from fundus_viewer.study.files import PixelFiles, write_whole
from fundus_viewer.study.records import Series
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.export.report import both_eyes, patient_results


def eyes_to_show(study: Study, series: Series, renewed: bool = False) -> list[SeriesResult]:
    """The letter's eyes, but with the left one on the left, where a patient looks for it."""
    return both_eyes(patient_results(study, series, renewed))[::-1]


def handout_pdf(eyes: Sequence[SeriesResult], pixels: PixelFiles) -> bytes:
    return handout([Pictures(result, pixels, close_up=True) for result in eyes])


def write_handout(study: Study, series: Series, path: Path) -> None:
    """For the series' patient. What is not up to date is computed first, as it is for the film."""
    write_whole(path, handout_pdf(eyes_to_show(study, series, renewed=True), study.pixels))


def write_film(study: Study, series: Series, path: Path, progress: Progress = silent) -> None:
    write_whole(path, Film(eyes_to_show(study, series, renewed=True), study.pixels).as_mp4(progress))
