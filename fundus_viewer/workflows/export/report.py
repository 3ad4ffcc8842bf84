"""Write the PDF of one or more series."""

from collections.abc import Sequence
from pathlib import Path

from fundus_viewer.measures.series import SeriesResult
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.reports.pictures import pictures_of
from fundus_viewer.study.files import write_whole
from fundus_viewer.study.records import Series
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import results
from fundus_viewer.workflows.export.output_folder import safe_name


def report_of(study: Study, eyes: Sequence[SeriesResult], pseudonymised: bool = False) -> bytes:
    from fundus_viewer.reports.series_report import report  # matplotlib is slow to import

    pictured = [(result, pictures_of(study, result, photographs=not pseudonymised)) for result in eyes]
    return report(pictured, times=not pseudonymised)


def write_report(study: Study, series: Sequence[Series], path: Path, progress: Progress = silent) -> None:
    """What is not up to date is computed first."""
    states = [
        results.renewed_state(study, one.id, study.grader) for one in each(series, progress, "Writing the report")
    ]
    write_whole(path, report_of(study, [results.measure(state) for state in states]))


def report_name(patient: str, series: Series) -> str:
    return safe_name("_".join(filter(None, (patient, series.eye, series.modality))))
