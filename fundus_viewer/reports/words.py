"""Results as the window and the report say them. The list of patients loads it, so it loads no measuring."""

import datetime
from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import Patient, Scale, Series
from fundus_viewer.study.terms import Eye, FoveaSource, Modality, ScaleSource, Status

if TYPE_CHECKING:
    from fundus_viewer.measures.growth import Rate
    from fundus_viewer.measures.series import SeriesResult, VisitResult

DISCLAIMER = "Research software, not a medical device."
MODALITIES = {Modality.NIR: "infrared", Modality.FAF: "autofluorescence", Modality.CFP: "colour photograph"}
SCALE_SOURCES = {
    ScaleSource.SHEET: "from the visit sheet",
    ScaleSource.HEADER: "from the device's file",
    ScaleSource.TYPED: "typed in",
    ScaleSource.MARK: "from the 200 µm mark",
    ScaleSource.ESTIMATED: "estimated from disc and fovea",
}
FOVEA_SOURCES = {
    FoveaSource.READER: "fovea placed by the reader",
    FoveaSource.OCT: "fovea found on the OCT",
    FoveaSource.ESTIMATED: "fovea estimated",
}
STATES = {
    Status.UNREAD: "not outlined yet",
    Status.PROPOSED: "proposed, not signed",
    Status.CORRECTED: "corrected, not signed",
    Status.SIGNED: "signed",
    Status.UNGRADABLE: "ungradable",
}
LEFT_OUT = {
    Flag.UNGRADABLE: "ungradable",
    Flag.NOT_ALIGNED: "not aligned",
    Flag.NO_DATE: "no date",
    Flag.NO_SCALE: "no scale",
    Flag.TOUCHES_FRAME: "at the frame",
    Flag.SAME_DAY: "same day",
    Flag.BEFORE_ONSET: "no atrophy",
    Flag.WRONG_KIND: "wrong kind",
    Flag.POOR_IMAGE: "poor image",
    Flag.TWO_EYES: "two eyes",
    Flag.SCALE_CONFLICT: "scale conflict",
    Flag.DUPLICATE: "a copy",
    Flag.OUT_OF_ORDER: "out of order",
    Flag.MIXED_METHODS: "other method",
}


NO_RATE = {
    Flag.WRONG_KIND: "the kind of image is in doubt",
    Flag.TWO_EYES: "the visits may be of two eyes",
    Flag.SCALE_CONFLICT: "the scale is in doubt",
    Flag.OUT_OF_ORDER: "a date contradicts the atrophy",
    Flag.POOR_IMAGE: "too few images are good enough",
    Flag.DUPLICATE: "the visits are one picture",
    Flag.MIXED_METHODS: "the visits were outlined by different methods",
    Flag.NOT_ALIGNED: "the visits could not be aligned",
}


class Headline(NamedTuple):
    value: str
    detail: str = ""


def quantity(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}{'es' if noun.endswith('x') else 's'}"


def day(date: datetime.date | None) -> str:
    return f"{date.day} {date:%b %Y}" if date else "no date"


def visit_name(series: SeriesResult, one: VisitResult) -> str:
    if one.visit.date:
        return day(one.visit.date)
    return f"Image {[other.visit.id for other in series.visits].index(one.visit.id) + 1}"


def _born(patient: Patient) -> str:
    return f"born {day(patient.birth_date)}" if patient.birth_date else ""


def born_and_named(patient: Patient) -> str:
    """The name is last, for where a long one is cut short."""
    return ", ".join(filter(None, (_born(patient), patient.name)))


def patient_name(patient: Patient) -> str:
    return ", ".join(filter(None, (patient.code, patient.name, _born(patient))))


def eye_title(eye: Eye | None) -> str:
    return eye.in_words.capitalize() if eye else "Eye unknown"


def general_notes(flags: Iterable[Flag]) -> list[str]:
    """What holds for a whole series. Where the scale comes from is said with the scale."""
    from fundus_viewer.measures.series import ABOUT_THE_SERIES

    with_the_scale = Flag.SCALE_FROM_MARK, Flag.SCALE_ESTIMATED
    return [flag.text for flag in flags if flag in ABOUT_THE_SERIES and flag not in with_the_scale]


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
    error = f" ± {100 * scale.error:.0f}%" if scale.error and scale.error >= 0.005 else ""
    return f"{size} µm per pixel{error}, {SCALE_SOURCES[scale.source]}"


def series_scale(result: SeriesResult) -> str:
    """The one scale that the aligned visits are measured in."""
    reference = result.reference
    if Flag.SCALE_CONFLICT in result.flags and not any(one.measured_scale for one in result.visits):
        return "withheld, since its sources contradict each other"
    return scale_in_words(result.basis.scale if result.basis else reference.measured_scale)


def how_large(result: VisitResult | None) -> Headline:
    if result is None or result.lesion is None:
        return Headline("–", "not outlined yet")
    lesion = result.lesion
    bound = "≥ " if Flag.TOUCHES_FRAME in result.flags else ""
    foci = "1 focus" if lesion.foci == 1 else f"{lesion.foci} foci" if lesion.foci else "no atrophy"
    if lesion.area_mm2 is None:
        why = NO_RATE[Flag.SCALE_CONFLICT] if Flag.SCALE_CONFLICT in result.flags else "no scale"
        return Headline(f"{bound}{lesion.reference_px:,.0f} pixels", f"{foci}; {why}")
    return Headline(bound + figure(lesion.area_mm2, "mm²"), foci)


def size_and_change(series: SeriesResult, result: VisitResult) -> Headline:
    """With the change since the visit before, where both are in the fit."""
    if result.visit.ungradable:
        return Headline("Ungradable", "this image is left out of the growth")
    size = how_large(result)
    if result.lesion is None:
        return Headline("Not outlined yet", " ")
    used = [one for one in series.visits if one.used]
    earlier = next((one for one, later in pairwise(used) if later is result), None)
    if earlier is None or earlier.area_mm2 is None or result.area_mm2 is None:
        return size
    change = result.area_mm2 - earlier.area_mm2
    return Headline(
        size.value, f"{_signed(figure(abs(change), 'mm²'), change)} since {day(earlier.visit.date)}; {size.detail}"
    )


def _signed(text: str, value: float) -> str:
    return f"{'−' if value < 0 else '+'}{text}"


def area_of(result: VisitResult, pixels: float) -> str:
    """Of so many of the visit's own pixels."""
    mm2 = result.frame and result.frame.mm2(pixels)
    return f"{pixels:,.0f} pixels" if mm2 is None else figure(mm2, "mm²")


def signed_area(result: VisitResult, pixels: float) -> str:
    return _signed(area_of(result, abs(pixels)), pixels)


def withheld(result: SeriesResult) -> Headline:
    """In place of a headline that no visit can give."""
    why = next((text for flag, text in NO_RATE.items() if flag in result.flags), None)
    if why:
        return Headline("withheld", why)
    return Headline("–", "no gradable visit" if result.complete else "not outlined yet")


def _basis_of_rate(result: SeriesResult, rate: Rate) -> str:
    used = sum(visit.used for visit in result.visits)
    left_out = len(result.visits) - used
    visits = f"from {used} visits" + (f" ({left_out} left out)" if left_out else "")
    if rate.low is None:
        return f"{visits}; a third will show how sure it is"
    return f"95% interval {interval(rate)}, {visits}"


def how_fast(result: SeriesResult) -> Headline:
    rate = result.growth.area
    if rate:
        return Headline(figure(rate.value, "mm²/year"), _basis_of_rate(result, rate))
    if not result.complete:
        return Headline("–", "not measured yet")
    if result.growth.withheld is Flag.DOUBTFUL:
        return Headline("withheld", "the method is unsure of most visits; check and sign them")
    if result.growth.withheld:
        return Headline("withheld", NO_RATE[result.growth.withheld])
    lacks = [text for flag, text in ((Flag.NO_DATE, "dates"), (Flag.NO_SCALE, "a scale")) if flag in result.flags]
    if not lacks and len(result.visits) > 1 and NO_RATE.keys() & set(result.flags):
        return withheld(result)
    return Headline("–", f"a rate needs {' and '.join(lacks) or 'two visits with atrophy'}")


def growth(result: SeriesResult) -> Headline:
    """`how_fast`, where it stands without a title."""
    pace = how_fast(result)
    return Headline(
        {"–": "No growth rate yet", "withheld": "Growth rate withheld"}.get(pace.value, pace.value), pace.detail
    )


def fovea(result: VisitResult) -> Headline:
    """`how_near`, where it stands without a title."""
    near = how_near(result)
    if result.withheld or result.visit.ungradable or result.lesion is None:
        return Headline("Fovea not assessed", "this image is in doubt" if result.withheld else " ")
    if near.value == "–":
        return Headline("Fovea not found", "place it with the Fovea tool")
    return Headline(f"Fovea {near.value.replace(', ', ' by ')}", near.detail.removeprefix("fovea "))


def how_near(result: VisitResult | None) -> Headline:
    """“Involved” and “spared” are said only where the fovea's error allows."""
    if result is None or result.lesion is None or result.frame is None or result.frame.fovea is None:
        return Headline("–", "the fovea is not placed")
    error = result.frame.fovea_error_mm
    source = FOVEA_SOURCES[result.frame.fovea.source] + (f" to within {figure(error, 'mm')}" if error else "")
    lesion = result.lesion
    if lesion.fovea_involved is None:
        return Headline("too close to tell", f"{source}; place it to know")
    if lesion.fovea_involved:
        return Headline("involved", source)
    return Headline("spared" if lesion.fovea_mm is None else f"spared, {figure(lesion.fovea_mm, 'mm')}", source)


def _area(series: SeriesResult, result: VisitResult) -> str:
    if series.scaled and result.area_mm2 is None:
        return "–"
    return how_large(result).value.removesuffix(" mm²" if series.scaled else " pixels")


def _to_fovea(result: VisitResult) -> str:
    assert result.lesion
    if result.lesion.fovea_involved is None:
        return "too close" if result.frame and result.frame.fovea else "–"
    return "involved" if result.lesion.fovea_involved else figure(result.lesion.fovea_mm)


def rates(result: SeriesResult) -> list[tuple[str, str]]:
    """Every rate that is known, with its interval."""
    growth = result.growth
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
    if result.treatment and not growth.on_treatment:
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
            _area(result, one),
            figure(lesion.perimeter_mm),
            figure(lesion.circularity),
            str(lesion.foci),
            _to_fovea(one),
            figure(one.peripapillary_mm2),
            LEFT_OUT[one.left_out] if one.left_out else "used",
            one.status,
        ]
        for one in result.visits
        if (lesion := one.lesion) and not one.visit.ungradable
    ]


def etdrs_table(result: SeriesResult) -> tuple[list[str], list[list[str]]]:
    from fundus_viewer.measures.lesion import ETDRS_FIELDS

    return ["Visit", *(field.capitalize().replace("_", "\n") for field in ETDRS_FIELDS)], [
        [visit_name(result, one), *map(figure, one.lesion.etdrs_mm2)]
        for one in result.visits
        if one.lesion and one.lesion.etdrs_mm2 and not one.visit.ungradable
    ]
