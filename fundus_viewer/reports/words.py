"""Results as the window and the report say them."""

import datetime
from typing import NamedTuple

from fundus_viewer.measures.growth import Rate
from fundus_viewer.measures.lesion import ETDRS_FIELDS
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import Scale, Series
from fundus_viewer.study.terms import Modality, ScaleSource

DISCLAIMER = "Research software, not a medical device."
MODALITIES = {Modality.NIR: "infrared", Modality.FAF: "autofluorescence", Modality.CFP: "colour photograph"}
SCALE_SOURCES = {
    ScaleSource.SHEET: "from the visit sheet",
    ScaleSource.HEADER: "from the device's file",
    ScaleSource.TYPED: "typed in",
    ScaleSource.MARK: "from the 200 µm mark",
    ScaleSource.ESTIMATED: "estimated from disc and fovea",
}
LEFT_OUT = {
    Flag.UNGRADABLE: "ungradable",
    Flag.NOT_ALIGNED: "not aligned",
    Flag.NO_DATE: "no date",
    Flag.NO_SCALE: "no scale",
    Flag.TOUCHES_FRAME: "at the frame",
    Flag.SAME_DAY: "same day",
    Flag.BEFORE_ONSET: "before onset",
}


class Answer(NamedTuple):
    value: str
    detail: str = ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}{'es' if noun.endswith('x') else 's'}"


def day(date: datetime.date | None) -> str:
    return f"{date.day} {date:%b %Y}" if date else "no date"


def visit_name(series: SeriesResult, one: VisitResult) -> str:
    if one.visit.date:
        return day(one.visit.date)
    return f"Image {[other.visit.id for other in series.visits].index(one.visit.id) + 1}"


def eye_name(series: Series) -> str:
    return f"{series.eye.in_words if series.eye else 'eye unknown'}, {MODALITIES[series.modality]}"


def figure(value: float | None, unit: str = "", digits: int = 2) -> str:
    return "–" if value is None else f"{round(value, digits) + 0:.{digits}f} {unit}".strip().replace("-", "−")


def interval(rate: Rate, digits: int = 2) -> str:
    return "" if rate.low is None else f"{figure(rate.low, digits=digits)} to {figure(rate.high, digits=digits)}"


def scale_in_words(scale: Scale | None) -> str:
    if scale is None:
        return "unknown"
    size = f"{scale.x:.4g}" if abs(scale.x / scale.y - 1) < 0.005 else f"{scale.x:.4g} × {scale.y:.4g}"
    return f"{size} µm per pixel, {SCALE_SOURCES[scale.source]}"


def how_large(result: VisitResult | None) -> Answer:
    if result is None or result.lesion is None:
        return Answer("–", "not outlined yet")
    lesion, bound = result.lesion, "≥ " if Flag.TOUCHES_FRAME in result.flags else ""
    foci = "1 focus" if lesion.foci == 1 else f"{lesion.foci} foci" if lesion.foci else "no atrophy"
    if lesion.area_mm2 is None:
        return Answer(f"{bound}{lesion.reference_px:,.0f} pixels", f"{foci}; no scale")
    return Answer(bound + figure(lesion.area_mm2, "mm²"), foci)


def how_fast(result: SeriesResult) -> Answer:
    rate, used = result.growth.area, sum(visit.used for visit in result.visits)
    if rate is None:
        lacks = [text for flag, text in ((Flag.NO_DATE, "dates"), (Flag.NO_SCALE, "a scale")) if flag in result.flags]
        return Answer("–", f"a rate needs {' and '.join(lacks) or 'two visits with atrophy'}")
    detail = f"95% interval {interval(rate)}" if rate.low is not None else "no interval from two visits"
    return Answer(figure(rate.value, "mm²/year"), f"{detail}; {used} of {len(result.visits)} visits")


def how_near(result: VisitResult | None, by_hand: bool) -> Answer:
    source = "fovea placed by the reader" if by_hand else "fovea estimated from the disc"
    if result is None or result.lesion is None or result.lesion.fovea_involved is None:
        return Answer("–", "the fovea is not placed")
    if result.lesion.fovea_involved:
        return Answer("involved", source)
    return Answer(
        "spared" if result.lesion.fovea_mm is None else f"spared, {figure(result.lesion.fovea_mm, 'mm')}", source
    )


def rates(result: SeriesResult) -> list[tuple[str, str]]:
    """Every rate that is known, with its interval."""
    growth, treatment = result.growth, result.series.treatment
    rows = [
        ("Growth of the area", growth.area, "mm²/year", 2),
        ("Of its square root", growth.sqrt_area, "mm/year", 3),
        ("Adjusted for perimeter", growth.perimeter_adjusted, "mm/year", 3),
        ("Square root, before treatment", growth.before_treatment, "mm/year", 3),
        ("Square root, on treatment", growth.on_treatment, "mm/year", 3),
    ]
    known = [
        (name, figure(rate.value, unit, digits) + (f" ({interval(rate, digits)})" if rate.low is not None else ""))
        for name, rate, unit, digits in rows
        if rate
    ]
    if treatment and not growth.on_treatment:
        known.append(("Before and on treatment", "each period needs three visits over six months"))
    return known


def measure_table(result: SeriesResult) -> tuple[list[str], list[list[str]]]:
    """Its header, and a row for each gradable visit."""
    area = "Area\nmm²" if result.scaled else "Area\npixels"
    header = [
        "Visit",
        area,
        "Perimeter\nmm",
        "Circularity",
        "Foci",
        "To fovea\nmm",
        "Around disc\nmm²",
        "In the fit",
        "Status",
    ]
    return header, [
        [
            visit_name(result, one),
            how_large(one).value.removesuffix(" mm²" if result.scaled else " pixels"),
            figure(lesion.perimeter_mm),
            figure(lesion.circularity),
            str(lesion.foci),
            "involved" if lesion.fovea_involved else figure(lesion.fovea_mm),
            figure(one.peripapillary_mm2),
            LEFT_OUT[one.left_out] if one.left_out else "used",
            one.status,
        ]
        for one in result.visits
        if (lesion := one.lesion) and not one.visit.ungradable
    ]


def etdrs_table(result: SeriesResult) -> tuple[list[str], list[list[str]]]:
    return ["Visit", *(field.capitalize().replace("_", "\n") for field in ETDRS_FIELDS)], [
        [visit_name(result, one), *map(figure, one.lesion.etdrs_mm2)]
        for one in result.visits
        if one.lesion and one.lesion.etdrs_mm2 and not one.visit.ungradable
    ]
