"""Corrections from a sheet of clicks. They last until a run without it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fundus_viewer.errors import UserError
from fundus_viewer.importing.folders import Problem
from fundus_viewer.importing.prompt_sheets import read_hints
from fundus_viewer.methods import Click
from fundus_viewer.study import history
from fundus_viewer.study.history import Version
from fundus_viewer.study.readings import HINTS_READER
from fundus_viewer.study.records import Series
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import renew, results
from fundus_viewer.workflows.review import corrections

ACTION = "hints"


def read(study: Study, sheet: Path | None, failed: Sequence[Problem]) -> tuple[dict[str, list[Click]], list[Problem]]:
    """The clicks by file, and the names that are no image's."""
    if sheet is None:
        return {}, []
    files = [visit.file for visit in study.all_visits()] + [problem.file for problem in failed]
    hints, missing = read_hints(sheet, files)
    unknown = f"{sheet.name} has hints for it, but there is no such image; check the name."
    clicks = {file: [Click(*hint) for hint in rows] for file, rows in hints.items()}
    return clicks, [Problem(file, unknown) for file in missing]


def follow(study: Study, series: Series, clicks: Mapping[str, list[Click]]) -> list[Problem]:
    """One correction for each hinted visit. One that a reader has worked on is left alone."""
    if not (clicks and any(visit.file in clicks for visit in study.visits(series.id))):
        return []
    problems = []
    with study.as_reader(HINTS_READER):
        for shown in results.series_result(study, series.id).visits:
            if shown.visit.file in clicks and shown.reading is None:
                scan = corrections.with_findings(corrections.plain_scan(study, shown.visit), shown)
                try:
                    run = corrections.click_run(study, shown)
                    lesion, made = corrections.clicked(run, shown, scan, clicks[shown.visit.file])
                    corrections.correct(study, shown, scan, lesion, ACTION, clicks=made)
                except UserError as error:
                    problems.append(Problem(shown.visit.file, f"Its hints were not used. {error}"))
    renew.renew(study, series.id)  # the corrected visits inform the others
    return problems


def withdraw(study: Study) -> None:
    """Undo the corrections of an earlier sheet, so that each run starts from the proposals."""
    with study.as_reader(HINTS_READER):
        for records in map(study.records, study.reviewed_series()):
            for visit, reading in records.corrections.items():
                if reading.action == ACTION:
                    version = Version(reading.outline, records.mask_of(reading), reading)
                    history.undo(study, records.visits[visit], version)
