"""The rows of the CSV files. Their names and columns are a contract: add to them, never rename."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fundus_viewer.measures.forecast import Forecast, Outlook
from fundus_viewer.measures.growth import Estimate, Rate
from fundus_viewer.measures.lesion import ETDRS_FIELDS
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.terms import Status

type Row = dict[str, str | int | float | None]


def _with_intervals(*names: str) -> list[str]:
    return [f"{name}{end}" for name in names for end in ("", "_low", "_high")]


MATRIX_COLUMNS = ("a", "b", "tx", "c", "d", "ty")
RATES = {
    "mm2_per_year": "area",
    "sqrt_mm_per_year": "sqrt_area",
    "perimeter_adjusted_mm_per_year": "perimeter_adjusted",
    "sqrt_mm_per_year_before_treatment": "before_treatment",
    "sqrt_mm_per_year_on_treatment": "on_treatment",
}
MEASUREMENT_COLUMNS = (
    *("file", "patient", "eye", "date", "modality", "method", "status", "um_per_px", "scale_source"),
    *("area_px", "area_mm2", "mask", "classes", "flags", "perimeter_mm", "circularity", "foci"),
    *("fovea_distance_mm", "fovea_involved", "fovea_source", "peripapillary_mm2"),
    *(f"etdrs_{field}_mm2" for field in ETDRS_FIELDS),
    *("used_in_fit", "doubt", "model", "reader", "signed", "comment"),
    *("fovea_x", "fovea_y", "fovea_error_mm", "measured_um_per_px"),
    *("visual_acuity", "logmar", "en_face", "oct_note"),
)
COLUMNS = {
    "measurements.csv": MEASUREMENT_COLUMNS,
    "growth.csv": (
        *("patient", "eye", "modality", "visits", "visits_used", "visits_signed", "years"),
        *_with_intervals(*RATES),
        *("treatment", "treatment_start", "treatment_stop", "flags"),
        *_with_intervals("years_to_fovea"),
    ),
    "periods.csv": (
        *("patient", "eye", "modality", "period", "drug", "start", "stop", "visits"),
        *_with_intervals("mm2_per_year", "sqrt_mm_per_year", "change_percent"),
    ),
    "forecast.csv": ("patient", "eye", "modality", "years", "date", *_with_intervals("area_mm2"), "mask", "reference"),
    "alignment.csv": ("file", "reference", "aligned", *MATRIX_COLUMNS, "score"),
    "links.csv": ("file", "other", "aligned", *MATRIX_COLUMNS),
    "problems.csv": ("file", "problem"),
    "skipped.csv": ("file", "reason"),
}


def yes_no(value: object) -> str | None:
    return None if value is None else "yes" if value else "no"


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _interval_cells(name: str, known: Rate | Estimate | None) -> Row:
    return {} if known is None else {name: known.value, f"{name}_low": known.low, f"{name}_high": known.high}


def measurement_row(series: SeriesResult, result: VisitResult, mask: str, classes: str | None) -> Row:
    visit = result.visit
    scale = result.scale
    seal = result.seal
    assert result.outline
    return {
        **identity(series),
        **({} if visit.ungradable else _measures(result)),
        "file": visit.file,
        "date": _text(visit.date),
        "method": result.run and result.run.method,
        "model": result.run and result.run.model,
        "status": result.status,
        "um_per_px": scale and scale.mean,
        "measured_um_per_px": result.measured_scale and result.measured_scale.mean,
        "scale_source": scale and scale.source,
        "mask": mask,
        "classes": classes,
        "flags": ";".join(result.flags),
        "used_in_fit": yes_no(result.used),
        "doubt": result.outline.doubt,
        "reader": seal.reader if seal else result.reading and result.reading.reader,
        "signed": seal and seal.time.isoformat(),
        "comment": visit.comment,
        "oct_note": result.oct_note,
        "visual_acuity": visit.acuity and visit.acuity.text,
        "logmar": visit.acuity and visit.acuity.logmar,
    }


def _measures(result: VisitResult) -> Row:
    lesion = result.lesion
    assert lesion and result.frame
    fovea = result.frame.fovea
    return {
        "area_px": lesion.area_px,
        "area_mm2": lesion.area_mm2,
        "perimeter_mm": lesion.perimeter_mm,
        "circularity": lesion.circularity,
        "foci": lesion.foci,
        "fovea_distance_mm": lesion.fovea_mm,
        "fovea_involved": yes_no(lesion.fovea_involved),
        "fovea_source": fovea and fovea.source,
        "fovea_x": fovea and fovea.point[0],
        "fovea_y": fovea and fovea.point[1],
        "fovea_error_mm": result.frame.fovea_error_mm,
        "peripapillary_mm2": result.peripapillary_mm2,
        **{f"etdrs_{field}_mm2": area for field, area in zip(ETDRS_FIELDS, lesion.etdrs_mm2 or (), strict=False)},
    }


def growth_row(result: SeriesResult, outlook: Outlook) -> Row:
    course = result.courses[0] if result.courses else None
    rates: Row = {}
    for name, field in RATES.items():
        rates |= _interval_cells(name, getattr(result.growth, field))
    return {
        **identity(result),
        "visits": len(result.visits),
        "visits_used": sum(visit.used for visit in result.visits),
        "visits_signed": sum(visit.status == Status.SIGNED for visit in result.visits),
        "years": result.growth.years,
        **rates,
        **_interval_cells("years_to_fovea", outlook.years_to_fovea),
        "treatment": course and course.drug,
        "treatment_start": _text(course and course.start),
        "treatment_stop": _text(course and course.stop),
        "flags": ";".join(result.flags),
    }


def period_rows(result: SeriesResult) -> Iterator[Row]:
    for period in result.periods:
        yield {
            **identity(result),
            "period": period.kind,
            "drug": period.drug,
            "start": _text(period.start),
            "stop": _text(period.stop),
            "visits": period.visits,
            **_interval_cells("mm2_per_year", period.area),
            **_interval_cells("sqrt_mm_per_year", period.sqrt_area),
            **_interval_cells("change_percent", period.change_percent),
        }


def forecast_row(result: SeriesResult, forecast: Forecast, mask: str) -> Row:
    return {
        **identity(result),
        "years": forecast.years,
        "date": _text(forecast.date),
        **_interval_cells("area_mm2", forecast.area),
        "mask": mask,
        "reference": result.reference.visit.file,
    }


def alignment_rows(result: SeriesResult) -> Iterator[Row]:
    for one in result.visits:
        if alignment := one.alignment:
            yield {
                "file": one.visit.file,
                "reference": result.reference.visit.file,
                "aligned": yes_no(bool(alignment.matrix)),
                **dict(zip(MATRIX_COLUMNS, alignment.matrix or (), strict=False)),
                "score": None if alignment.by_hand else alignment.score,
            }


def link_rows(result: SeriesResult) -> Iterator[Row]:
    """Each pair of an eye's series has one row, which the older series gives."""
    for link in result.links:
        if link.series.id > result.series.id:
            yield {
                "file": result.reference.visit.file,
                "other": link.reference.file,
                "aligned": yes_no(bool(link.matrix)),
                **dict(zip(MATRIX_COLUMNS, link.matrix or (), strict=False)),
            }


def identity(result: SeriesResult) -> Row:
    return {"patient": result.patient.code, "eye": result.series.eye, "modality": result.series.modality}


def cell(value: Any) -> str:
    """Unknown is empty. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, float):
        return repr(round(float(value), 6) + 0)
    if isinstance(value, str) and (value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("\t", "\r")):
        return f"'{value}"
    return "" if value is None else str(value)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows([cell(row.get(column)) for column in columns] for row in rows)
