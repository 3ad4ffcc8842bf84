"""Write a study's results as tables, masks and reports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fundus_viewer.errors import UserError, explain
from fundus_viewer.importing.folders import Problem, Skipped
from fundus_viewer.measures.forecast import outlook
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.reports import tables
from fundus_viewer.study.files import as_png, mask_png
from fundus_viewer.study.packing import digest_of
from fundus_viewer.study.records import Series, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import results
from fundus_viewer.workflows.analysis.outlines import class_map
from fundus_viewer.workflows.export.output_folder import Output, Rows, distinct, mask_names
from fundus_viewer.workflows.export.pseudonyms import file_code, pseudonymised
from fundus_viewer.workflows.export.report import report_name, report_of
from fundus_viewer.workflows.review.corrections import plain_scan, with_findings
from fundus_viewer.workflows.review.oct import slab_of

REVIEW = "review.csv"
TABLES = {**tables.COLUMNS, REVIEW: ("patient", "eye", "modality", "visits_flagged", "flags")}
LISTED_FIRST = 25
NO_OUTLINE = "It has no outline; analyse it again."


@dataclass(frozen=True)
class Exported:
    images: int
    growth: list[dict[str, Any]]
    """The rows of growth.csv."""
    problems: list[Problem]
    skipped: Sequence[Skipped] = ()


class Export:
    """An export under way. Series are added one at a time, so memory stays flat."""

    def __init__(
        self, study: Study, output: Output, reports: bool, pseudonymise: bool = False, grader: str | None = None
    ) -> None:
        self._study = study
        self._output = output
        self._reports = reports
        self._pseudonymise = pseudonymise
        self._grader = grader
        self._version = version("fundus-viewer")
        self._patients = {patient.id: patient for patient in study.patients()}
        self.series = study.all_series()
        """In the order in which they should be added."""
        if pseudonymise:
            self.series.sort(key=lambda one: (self._patient_name(one), one.eye or "", one.modality))
        self._series = {one.id: one for one in self.series}
        self._masks = mask_names({visit.id: self._file_name(visit) for visit in study.all_visits()})
        self._report_names = distinct({one.id: [report_name(self._patient_name(one), one)] for one in self.series})

    def _patient_name(self, series: Series) -> str:
        patient = self._patients[series.patient]
        return patient.pseudonym if self._pseudonymise else patient.code

    def _file_name(self, visit: Visit) -> str:
        patient = self._patients[self._series[visit.series].patient]
        return file_code(self._study, patient, visit) if self._pseudonymise else visit.file

    def add(self, series: Series, failure: str | None = None) -> None:
        """What is not up to date is computed first. With `failure`, the series' images are listed as problems."""
        name = self._report_names[series.id]
        part = f"series {name}"
        if failure is None:
            try:
                state = results.renewed_state(self._study, series.id, self._grader)
                masks = [self._masks[visit] for visit in state.records.visits]
                digest = "" if self._pseudonymise else digest_of(state.digest, masks, self._version, self._reports)
                if digest and self._output.keep(part, digest):
                    return
                files, rows = self._contents(results.measure(state), name)
            except (UserError, OSError) as error:
                failure = "It could not be analysed; check the study." if self._pseudonymise else explain(error)
            else:
                self._output.write(part, files, rows, digest)
                return
        problems: list[tables.Row] = [
            {"file": self._file_name(visit), "problem": failure} for visit in self._study.visits(series.id)
        ]
        self._output.write(part, {}, {"problems.csv": problems})

    def finish(self, problems: Iterable[Problem] = (), skipped: Sequence[Skipped] = ()) -> Exported:
        output = self._output
        about_input: Rows = {
            "problems.csv": [problem._asdict() for problem in problems],
            "skipped.csv": [one._asdict() for one in skipped],
        }
        output.write("input", {}, about_input)
        growth = list(output.rows("growth.csv"))
        review = sorted(output.rows("to review"), key=lambda row: -row["urgency"])
        digest = digest_of(growth, review, self._reports)
        if not output.keep("summary", digest):
            output.write("summary", self._summary(growth, review), {REVIEW: review}, digest)
        output.finish(TABLES)
        images = sum(1 for _ in output.rows("measurements.csv"))
        return Exported(images, growth, [Problem(**row) for row in output.rows("problems.csv")], skipped)

    def _summary(self, growth: list[dict[str, Any]], review: list[dict[str, Any]]) -> dict[str, bytes]:
        if not self._reports or len(growth) < 2:
            return {}
        from fundus_viewer.reports.summaries import cohort_summary

        rates = [row["mm2_per_year"] for row in growth if row.get("mm2_per_year") is not None]
        urgent = [(row["title"], row["text"]) for row in review[:LISTED_FIRST]]
        return {"summary.pdf": cohort_summary(len(growth), rates, urgent)}

    def _contents(self, result: SeriesResult, name: str) -> tuple[dict[str, bytes], Rows]:
        if self._pseudonymise:
            result = pseudonymised(self._study, result)
        files: dict[str, bytes] = {}
        rows: Rows = {"measurements.csv": [], "problems.csv": [], "alignment.csv": list(tables.alignment_rows(result))}
        rows["links.csv"] = list(tables.link_rows(result))
        for one in result.visits:
            if one.lesion is None:
                rows["problems.csv"].append({"file": one.visit.file, "problem": NO_OUTLINE})
                continue
            mask = f"masks/{self._masks[one.visit.id]}"
            files[mask] = mask_png(one.counted())
            classes = None
            if picture := self._classes(one):
                classes = f"classes/{self._masks[one.visit.id]}"
                files[classes] = picture
            row = tables.measurement_row(result, one, mask, classes)
            if (slab := slab_of(self._study, one)) is not None:
                row["en_face"] = en_face = f"en_face/{self._masks[one.visit.id]}"
                files[en_face] = as_png(slab)
            rows["measurements.csv"].append(row | {"signed": None} if self._pseudonymise else row)
        if rows["measurements.csv"]:
            ahead = outlook(result)
            forecasts = {f"forecast/{name}_year_{one.years}.png": one for one in ahead.forecasts}
            files |= {mask: mask_png(one.mask()) for mask, one in forecasts.items()}
            rows |= {
                "growth.csv": [tables.growth_row(result, ahead)],
                "periods.csv": list(tables.period_rows(result)),
                "forecast.csv": [tables.forecast_row(result, one, mask) for mask, one in forecasts.items()],
                "to review": _review_rows(result),
            }
            if self._reports:
                files[f"reports/{name}.pdf"] = report_of(self._study, [result], self._pseudonymise)
        return files, rows

    def _classes(self, one: VisitResult) -> bytes | None:
        """Those that the visit's outline was made from, if the study still has them."""
        if one.outline is None or one.outline.classes is None or one.answer is None or one.answer.run != one.run:
            return None
        planes = self._study.planes(one.visit.id, one.answer.key)
        scan = with_findings(plain_scan(self._study, one.visit), one)
        return None if planes is None else as_png(class_map(planes, scan.field, scan.disc))


def _review_rows(result: SeriesResult) -> list[tables.Row]:
    """The series, if any visit of it that is still to be read is flagged. The more flags a visit, the more urgent."""
    flagged = [one for one in result.visits if one.warnings and not one.finished]
    if not flagged:
        return []
    flags = list(dict.fromkeys(flag for one in flagged for flag in one.warnings))
    row: tables.Row = {
        "visits_flagged": len(flagged),
        "flags": ";".join(flags),
        "title": result.title,
        "text": " ".join(flag.text for flag in flags),
        "urgency": sum(len(one.warnings) for one in flagged) / len(result.visits) ** 0.5,
    }
    return [tables.identity(result) | row]


def export(
    study: Study,
    folder: Path,
    reports: bool = True,
    pseudonymise: bool = False,
    grader: str | None = None,
    progress: Progress = silent,
) -> Exported:
    """`grader` picks one blind reader's own outlines."""
    if pseudonymise and folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} holds other files, which may name patients; choose a new or empty folder.")
    if grader and grader not in study.protocol.graders:
        raise UserError(f"{grader} is not one of this study's blind readers; check the name.")
    with Output(folder, TABLES) as output:
        writer = Export(study, output, reports, pseudonymise, grader)
        for series in each(writer.series, progress, "Exporting"):
            writer.add(series)
        return writer.finish()
