"""Write a study's readings as tables, masks and reports."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fundus_viewer.arrays import Mask
from fundus_viewer.errors import UserError, explain
from fundus_viewer.importing.folders import Problem
from fundus_viewer.measures.lesion import counted
from fundus_viewer.measures.series import SeriesResult, measure_series
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.reports import tables
from fundus_viewer.reports.pictures import pictures_of
from fundus_viewer.study.files import as_png, write_whole
from fundus_viewer.study.records import Series
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Status
from fundus_viewer.workflows.editing import scan_of
from fundus_viewer.workflows.outlining import class_map
from fundus_viewer.workflows.output import Output, Rows, distinct, mask_names, safe_name
from fundus_viewer.workflows.privacy import Pseudonyms

REVIEW = "review.csv"
TABLES = {**tables.COLUMNS, REVIEW: ("patient", "eye", "modality", "visits_flagged", "flags")}
LISTED_FIRST = 25


@dataclass(frozen=True)
class Exported:
    images: int
    growth: list[dict[str, Any]]
    """The rows of growth.csv."""
    problems: list[Problem]


def mask_png(mask: Mask) -> bytes:
    return cv2.imencode(".png", mask.view(np.uint8) * np.uint8(255))[1].tobytes()


def report_of(study: Study, results: Sequence[SeriesResult], photographs: bool = True) -> bytes:
    from fundus_viewer.reports.series_report import report  # matplotlib is slow to import

    return report([(result, pictures_of(study, result, photographs)) for result in results])


def write_report(study: Study, series: Sequence[Series], path: Path, progress: Progress = silent) -> None:
    progress(0.3, "Writing the report")
    write_whole(path, report_of(study, [measure_series(study, study.series(one.id)) for one in series]))


def report_name(series: Series, patient: str | None = None) -> str:
    return safe_name("_".join(filter(None, (patient or series.patient, series.eye, series.modality))))


class Export:
    """An export under way. Series are added one at a time, so memory stays flat."""

    def __init__(
        self, study: Study, output: Output, reports: bool, pseudonymise: bool = False, grader: str | None = None
    ) -> None:
        self._study, self._output, self._reports = study, output, reports
        self._grader = study.grader if grader is None else grader
        self._pseudonyms = names = Pseudonyms(study) if pseudonymise else None
        series = {one.id: one for one in study.all_series()}
        if names:
            files = {v.id: names.file(series[v.series].patient, v) for v in study.all_visits()}
        else:
            files = dict(study.database.rows("SELECT id, file FROM visits WHERE series ORDER BY id"))
        self._masks = mask_names(files)
        self._report_names = distinct(
            {n: [report_name(s, names.code("patient", s.patient) if names else None)] for n, s in series.items()}
        )
        self._version = version("fundus-viewer")

    def add(self, series: Series, failure: str | None = None) -> None:
        """With `failure`, the series' images are listed as problems instead."""
        series, part = self._study.series(series.id), f"series {series.id}"
        if failure is None and self._output.keep(part, digest := self._digest(series)):
            return
        if failure is None:
            try:
                files, rows = self._contents(series)
            except (UserError, OSError) as error:
                failure = "Its files could not be read; check the study." if self._pseudonyms else explain(error)
        if failure is None:
            self._output.write(part, files, rows, digest)
        else:
            visits, names = self._study.visits(series.id), self._pseudonyms
            named = [names.file(series.patient, visit) if names else visit.file for visit in visits]
            self._output.write(part, {}, {"problems.csv": [{"file": file, "problem": failure} for file in named]})

    def finish(self, problems: Iterable[Problem] = ()) -> Exported:
        output = self._output
        output.write("input", {}, {"problems.csv": [problem._asdict() for problem in problems]})
        growth = list(output.rows("growth.csv"))
        review = sorted(output.rows("to review"), key=lambda row: -row["urgency"])
        digest = hashlib.sha256(repr((growth, review, self._reports)).encode()).hexdigest()
        if not output.keep("summary", digest):
            output.write("summary", self._summary(growth, review), {REVIEW: review}, digest)
        output.finish(TABLES)
        return Exported(
            sum(1 for _ in output.rows("measurements.csv")),
            growth,
            [Problem(**row) for row in output.rows("problems.csv")],
        )

    def _summary(self, growth: list[dict[str, Any]], review: list[dict[str, Any]]) -> dict[str, bytes]:
        if not self._reports or len(growth) < 2:
            return {}
        from fundus_viewer.reports.summaries import cohort_summary

        rates = [row["mm2_per_year"] for row in growth if row.get("mm2_per_year") is not None]
        return {
            "summary.pdf": cohort_summary(
                len(growth), rates, [(row["title"], row["text"]) for row in review[:LISTED_FIRST]]
            )
        }

    def _digest(self, series: Series) -> str:
        study, visits = self._study, self._study.visits(series.id)
        state = [
            (visit, study.reading(visit, self._grader), study.disc(visit), self._masks[visit.id]) for visit in visits
        ]
        options = self._version, self._reports, bool(self._pseudonyms), self._report_names[series.id]
        return hashlib.sha256(repr((series, state, options)).encode()).hexdigest()

    def _contents(self, series: Series) -> tuple[dict[str, bytes], Rows]:
        study, result = self._study, measure_series(self._study, series, self._grader)
        result = self._pseudonyms.apply(result) if self._pseudonyms else result
        files: dict[str, bytes] = {}
        rows: Rows = {"measurements.csv": [], "problems.csv": [], "alignment.csv": list(tables.alignment_rows(result))}
        for one in result.visits:
            if one.reading is None:
                rows["problems.csv"].append(
                    {"file": one.visit.file, "problem": "It has no outline yet; analyse it first."}
                )
                continue
            mask, classes = f"masks/{self._masks[one.visit.id]}", None
            files[mask] = mask_png(counted(study.outline(one.reading, one.visit), one.reading.frame))
            if one.reading.classes is not None and (evidence := study.evidence(one.visit, one.reading.run)) is not None:
                classes = f"classes/{self._masks[one.visit.id]}"
                files[classes] = as_png(class_map(evidence, scan_of(study, one.visit)))
            rows["measurements.csv"].append(tables.measurement_row(result, one, mask, classes))
        if rows["measurements.csv"]:
            rows |= {"growth.csv": [tables.growth_row(result)], "to review": _review_rows(result)}
            if self._reports:
                files[f"reports/{self._report_names[series.id]}.pdf"] = report_of(study, [result], not self._pseudonyms)
        return files, rows


def _review_rows(result: SeriesResult) -> list[tables.Row]:
    """The series, if any unsigned visit of it is flagged. The more flags a visit, the more urgent."""
    flagged = [one for one in result.visits if one.warnings and one.status != Status.SIGNED]
    flags = list(dict.fromkeys(flag for one in flagged for flag in one.warnings))
    row: tables.Row = tables.growth_row(result) | {
        "visits_flagged": len(flagged),
        "flags": ";".join(flags),
        "title": result.series.title,
    }
    urgency = sum(len(one.warnings) for one in flagged) / len(result.visits) ** 0.5
    return [row | {"urgency": urgency, "text": " ".join(flag.text for flag in flags)}] if flagged else []


def export(
    study: Study,
    folder: Path,
    reports: bool = True,
    pseudonymise: bool = False,
    grader: str | None = None,
    progress: Progress = silent,
) -> Exported:
    if pseudonymise and folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} holds other files, which may name patients; choose a new or empty folder.")
    if grader and grader not in study.protocol.graders:
        raise UserError(f"{grader} is not one of this study's blind readers; check the name.")
    with Output(folder, TABLES) as output:
        writer = Export(study, output, reports, pseudonymise, grader)
        for series in each(study.all_series(), progress, "Exporting"):
            writer.add(series)
        return writer.finish()
