"""Write a patient's letter, and the report that follows it. ReportLab is imported only when one is made."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fundus_viewer.measures.series import SeriesResult
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.reports.findings import Findings
from fundus_viewer.reports.pictures import Pictures
from fundus_viewer.study.files import write_whole
from fundus_viewer.study.records import Series
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Eye
from fundus_viewer.workflows.analysis import results
from fundus_viewer.workflows.export.output_folder import safe_name
from fundus_viewer.workflows.review.letters import current_text

if TYPE_CHECKING:
    from fundus_viewer.reports.letter import Letter

SIDES = (Eye.OD, Eye.OS, None)
"""In the order in which they stand on a page."""


def patient_results(study: Study, series: Series, renewed: bool = False) -> list[SeriesResult]:
    """All of its patient's series as the reader sees them, with that one first."""
    everything = sorted(study.all_series(series.patient), key=lambda one: one.id != series.id)
    state_of = results.renewed_state if renewed else results.state_of
    return [results.measure(state_of(study, one.id, study.grader)) for one in everything]


def both_eyes(eyes: Sequence[SeriesResult]) -> list[SeriesResult]:
    """The first series, and the other eye's: in the same kind of image if it has one, else its most recent."""
    first = eyes[0]

    def fitness(other: SeriesResult) -> tuple[bool, bool, datetime.date]:
        last = max(one.visit.date or datetime.date.min for one in other.visits)
        return other.series.eye is not None, other.series.modality is first.series.modality, last

    others = [other for other in eyes if other.series.eye is not first.series.eye]
    pair = [first, max(others, key=fitness)] if others else [first]
    return sorted(pair, key=lambda one: SIDES.index(one.series.eye))


def _findings(study: Study, eyes: Sequence[SeriesResult], pseudonymised: bool = False) -> dict[int, Findings]:
    """By series, in the order of the pages."""
    by_place = {(one.series.eye, one.series.modality): one for one in eyes}
    findings = {}
    for result in sorted(eyes, key=lambda one: SIDES.index(one.series.eye)):
        series = result.series
        other_side = Eye.OS if series.eye is Eye.OD else Eye.OD
        fellow = by_place.get((other_side, series.modality)) if series.eye else None
        pictures = Pictures(result, study.pixels, photographs=not pseudonymised)
        findings[series.id] = Findings(result, fellow, pictures, times=not pseudonymised)
    return findings


def _letter(eyes: Sequence[SeriesResult], findings: dict[int, Findings]) -> Letter:
    from fundus_viewer.reports.letter import Letter

    shown = [one.series.id for one in both_eyes(eyes)]
    return Letter([findings[one] for one in shown], [one for one in eyes if one.series.id not in shown])


def letter_of(study: Study, eyes: Sequence[SeriesResult]) -> Letter:
    """Today's, on the first of a patient's series and the other eye, with the doctor's words if they are current."""
    written = current_text(study, eyes[0].patient.id)
    return replace(_letter(eyes, _findings(study, eyes)), written=written, date=datetime.date.today())


def letter_pdf(study: Study, letter: Letter, with_report: bool = False) -> bytes:
    from fundus_viewer.reports import pages
    from fundus_viewer.reports.letter import letter_page
    from fundus_viewer.reports.series_report import report

    if not with_report:
        return pages.pdf([letter_page(letter)])
    findings = _findings(study, [*(eye.result for eye in letter.eyes), *letter.others])
    findings |= {eye.result.series.id: eye for eye in letter.eyes}  # these have their pictures already
    return pages.pdf(report(letter, list(findings.values())))


def write_letter(study: Study, series: Series, path: Path, with_report: bool = False) -> None:
    """On the series' patient. What is not up to date is computed first."""
    letter = letter_of(study, patient_results(study, series, renewed=True))
    write_whole(path, letter_pdf(study, letter, with_report))


def report_of(study: Study, eyes: Sequence[SeriesResult], pseudonymised: bool = False) -> bytes:
    """Of these series alone. Each patient's begin with the page of a letter, without a doctor's words."""
    from fundus_viewer.reports import pages
    from fundus_viewer.reports.series_report import report

    sections = []
    for patient in dict.fromkeys(one.patient.id for one in eyes):
        own = [one for one in eyes if one.patient.id == patient]
        findings = _findings(study, own, pseudonymised)
        sections += report(_letter(own, findings), list(findings.values()))
    return pages.pdf(sections)


def write_report(study: Study, series: Sequence[Series], path: Path, progress: Progress = silent) -> None:
    """What is not up to date is computed first."""
    states = [
        results.renewed_state(study, one.id, study.grader) for one in each(series, progress, "Writing the report")
    ]
    write_whole(path, report_of(study, [results.measure(state) for state in states]))


def report_name(patient: str, series: Series) -> str:
    return safe_name("_".join(filter(None, (patient, series.eye, series.modality))))
