"""The clinic's questions, answered in sentences. Each says plainly when the data cannot tell, and none is a verdict."""

import datetime
import math
from collections.abc import Callable, Sequence

from fundus_viewer.measures.forecast import Hindcast, Outlook, Unknown, may_be_dark_fovea
from fundus_viewer.measures.growth import PACE_DEVIATION, USUAL_PACE, Estimate, published_rank
from fundus_viewer.measures.periods import Period, PeriodKind
from fundus_viewer.measures.series import SeriesResult
from fundus_viewer.reports import words
from fundus_viewer.reports.words import day, figure
from fundus_viewer.study.records import Course

FORECAST_CAVEAT = "This is a forecast, not a measurement, and it was tested on simulated eyes only."
NEEDS_VISITS = "three visits with atrophy over six months"
FAR_YEARS = 10
"""No time beyond this is named."""
SOON_YEARS = 0.1
"""A range from under this to beyond the other says nothing."""


def _range(estimate: Estimate, digits: int = 2) -> str:
    return f"{figure(estimate.low, digits=digits)} to {figure(estimate.high, digits=digits)}"


def _with_range(estimate: Estimate | None, unit: str = "", digits: int = 2) -> str:
    return "–" if estimate is None else f"{figure(estimate.value, unit, digits)} ({_range(estimate, digits)})"


def _why_no_rate(result: SeriesResult) -> str:
    return words.how_fast(result).detail


# Treatment


def course_name(course: Course) -> str:
    """By its injections where they are known, since nothing was given on the day that it is counted until."""
    drug = course.drug or "Treatment"
    if len(course.injections) == 1:
        return f"{drug}, one injection on {day(course.start)}"
    if course.injections:
        return f"{drug}, {len(course.injections)} injections from {day(course.start)} to {day(course.injections[-1])}"
    return f"{drug} from {day(course.start)}" + (f" to {day(course.stop)}" if course.stop else "")


def period_name(period: Period) -> str:
    names = {
        PeriodKind.BEFORE: "before treatment",
        PeriodKind.ON: f"on {period.drug or 'treatment'}",
        PeriodKind.PAUSED: "in the pause",
        PeriodKind.AFTER: "after treatment",
    }
    return names[period.kind]


def period_table(result: SeriesResult) -> tuple[list[str], list[list[str]]]:
    """Its header, and a row for each period."""
    header = ["Period", "From", "To", "Visits", "Growth\nmm²/year", "Of √area\nmm/year", "Change of √area\ngrowth, %"]
    return header, [
        [
            _capitalised(period_name(period)),
            day(period.start),
            day(period.stop) if period.stop else "–",
            str(period.visits),
            _with_range(period.area),
            _with_range(period.sqrt_area, digits=3),
            _with_range(period.change_percent, digits=0),
        ]
        for period in result.periods
    ]


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _listed(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]


def _faster_or_slower(percent: float) -> str:
    return f"{abs(percent):.0f}% {'slower' if percent < 0 else 'faster'}"


def treatment(result: SeriesResult) -> str:
    """The latest course that has a rate, against the time before treatment."""
    if not result.periods:
        return "No treatment is recorded for this eye."
    if result.growth.area is None:
        return f"Whether the growth has changed on treatment cannot be told: {_why_no_rate(result)}."
    first = result.periods[0]
    before = first.area if first.kind is PeriodKind.BEFORE else None
    treated = [period for period in result.periods if period.kind is PeriodKind.ON]
    period = next((period for period in reversed(treated) if period.area), None)
    if period is None or period.area is None:
        lacking = "on it" if before else "before it, and as many on it"
        return f"Whether the growth has changed on treatment cannot be told: that needs {NEEDS_VISITS} {lacking}."
    when = f" from {day(period.start)}" if len(treated) > 1 else ""
    grew = f"{_capitalised(period_name(period))}{when} the atrophy grew by {figure(period.area.value, 'mm²/year')}"
    untreated = {one.kind: one for one in result.periods if one.kind is not PeriodKind.ON and one.area}
    others = [f"{figure(one.area.value)} {period_name(one)}" for one in untreated.values() if one.area]
    grew += f", against {_listed(others)}" if others else ""
    if before is None:
        return f"{grew}; whether that is a change cannot be told without {NEEDS_VISITS} before treatment."
    change = period.change_percent
    if change is None:
        return f"{grew}; the earlier growth is too uncertain to give the change in percent."
    interval = f"95% interval {_faster_or_slower(change.low)} to {_faster_or_slower(change.high)}"
    tells = "which may be no change at all" if change.includes(0) else "though one eye cannot show the cause"
    compared = f"allowing for its size (√area), the growth on it is {_faster_or_slower(change.value)} than before"
    return f"{grew}; {compared} ({interval}), {tells}."


def fellow_eye(result: SeriesResult, fellow: SeriesResult | None) -> str:
    """Empty if there is no other eye."""
    if fellow is None or fellow.series.eye is None:
        return ""
    name = f"The {fellow.series.eye.in_words}, {'treated' if fellow.courses else 'with no treatment recorded'},"
    area = fellow.growth.area
    root = fellow.growth.sqrt_area
    if area is None or root is None:
        return f"{name} has no rate: {_why_no_rate(fellow)}."
    own = result.growth.sqrt_area
    against = f", against {figure(own.value)} in this eye" if own else ""
    return f"{name} grew by {figure(area.value, 'mm²/year')}; as √area, {figure(root.value, 'mm/year')}{against}."


# Growth


def since_last_visit(result: SeriesResult) -> str:
    change = result.last_change
    if change is None:
        return f"The change since the last visit cannot be told: {_why_no_rate(result)}."
    later = any(one.visit.date and one.visit.date > change.until for one in result.visits)
    when = f"From {day(change.since)} to {day(change.until)}" if later else f"Since {day(change.since)}"
    moved = f"{when} the area has {'grown' if change.mm2 >= 0 else 'fallen'} by {figure(abs(change.mm2), 'mm²')}"
    limit = f"the {figure(change.detectable_mm2, 'mm²')} by which measuring alone can differ"
    if not change.is_detectable:
        return f"{moved}, which is within {limit}."
    if change.mm2 < 0:
        return f"{moved}, more than {limit}; atrophy does not heal, so check both outlines."
    return f"{moved}, more than {limit}."


def standing(result: SeriesResult) -> str:
    rank = published_rank(result.growth)
    root = result.growth.sqrt_area
    if root is None:
        return f"The growth cannot be set beside published rates: {_why_no_rate(result)}."
    if rank is None:
        return f"Setting the growth beside published rates needs {NEEDS_VISITS}."
    grows = f"As √area it grows by {figure(root.value, 'mm/year')}"
    published = f"published rates ({USUAL_PACE} ± {PACE_DEVIATION})"
    value, low, high = (min(max(round(100 * share), 1), 99) for share in rank)
    if low < 25 and high > 75:
        return f"{grows}, which is too uncertain to place among {published}."
    return f"{grows}: by {published}, faster than about {value} in 100 eyes ({low} to {high})."


# The fovea


def fovea_approach(result: SeriesResult) -> str:
    """Empty unless the fovea was seen to be spared at an earlier visit."""
    distances = result.fovea_distances()
    if len(distances) < 2 or distances[0].mm.value <= 0:
        return ""
    first, last = distances[0], distances[-1]
    then = f"{figure(first.mm.value, 'mm')} from the fovea on {day(first.date)}"
    if last.result.lesion and last.result.lesion.fovea_involved:
        return f"The border was {then}, and had reached it by {day(last.date)}."
    error = last.result.frame and last.result.frame.fovea_error_mm
    doubt = f"; the fovea's place is known to within {figure(error, 'mm')}" if error else ""
    return f"The border was {then}, and {figure(last.mm.value, 'mm')} on {day(last.date)}{doubt}."


def _years(years: float, rounding: Callable[[float], int]) -> str:
    return f"over {FAR_YEARS}" if years > FAR_YEARS else f"{rounding(10 * years) / 10:g}"


def _years_range(years: Estimate) -> str:
    """Rounded outwards."""
    if years.low >= FAR_YEARS:
        return f"over {FAR_YEARS} years"
    return f"{_years(years.low, math.floor)} to {_years(years.high, math.ceil)} years"


def _says_nothing(years: Estimate) -> bool:
    return years.low < SOON_YEARS and years.high > FAR_YEARS


def years_to_fovea(outlook: Outlook) -> str:
    """For a list or a headline."""
    years = outlook.years_to_fovea
    if outlook.fovea_involved:
        return "involved"
    if years is None:
        return "–"
    return "cannot tell" if _says_nothing(years) else _years_range(years)


def _may_have_arrived(years: Estimate, since: datetime.date) -> str:
    unsure = "The fovea's place is too uncertain to tell whether the atrophy has reached it"
    if years.high > FAR_YEARS:
        return f"{unsure}, or when it will."
    if years.high <= 0:
        return f"{unsure}, but it probably has."
    at_most = _years(years.high, math.ceil)
    return f"{unsure}; if it goes on as before, it will have within {at_most} years of {day(since)}."


def time_to_fovea(result: SeriesResult, outlook: Outlook) -> str:
    latest = result.latest
    if outlook.fovea_involved:
        if latest and may_be_dark_fovea(result, latest):
            return "The outline covers the fovea, but on autofluorescence a spared fovea is dark too; check it."
        return "The atrophy has reached the fovea."
    years = outlook.years_to_fovea
    if years is None or outlook.start is None:
        why = _why_no_forecast(outlook, result) if outlook.unknown else "the fovea is not placed"
        return f"When the atrophy will reach the fovea cannot be told: {why}."
    counted = f"counted from {day(outlook.start[0])}"
    if latest and latest.lesion and latest.lesion.fovea_involved is None:
        return _may_have_arrived(years, outlook.start[0])
    if _says_nothing(years):
        return f"When the atrophy will reach the fovea cannot be told: it may be soon, or in over {FAR_YEARS} years."
    if years.low >= FAR_YEARS:
        return f"If it goes on as before, the atrophy does not reach the fovea within {FAR_YEARS} years, {counted}."
    likely = f" (most likely about {max(years.value, SOON_YEARS):.1f})" if years.value <= FAR_YEARS else ""
    return f"If it goes on as before, the atrophy reaches the fovea in {_years_range(years)}{likely}, {counted}."


# The forecast


def _why_no_forecast(outlook: Outlook, result: SeriesResult | None = None) -> str:
    if outlook.unknown is Unknown.NO_RATE:
        return _why_no_rate(result) if result else "there is no rate of growth"
    if outlook.unknown is Unknown.NO_ATROPHY:
        return "a recent visit shows no atrophy"
    return f"it needs {NEEDS_VISITS}"


def forecast(outlook: Outlook, years: Sequence[int] = (1, 2, 3)) -> str:
    """For those of the `years`."""
    if outlook.unknown:
        return f"There is no forecast: {_why_no_forecast(outlook)}."
    areas = [
        f"{_with_range(one.area, 'mm²', 1)} by {one.date:%b %Y}" for one in outlook.forecasts if one.years in years
    ]
    return f"If it goes on as before, the area will be about {_listed(areas)}. {FORECAST_CAVEAT}"


def hindcast(tried: Hindcast | None) -> str:
    """Empty where there are too few visits."""
    if tried is None:
        return ""
    area = tried.forecast.area
    fits = "within" if area.includes(tried.measured_mm2) else "outside"
    overlap = "" if tried.f1 is None else f" The new atrophy overlapped what was foretold by {tried.f1:.0%}."
    return (
        f"For {day(tried.forecast.date)}, {tried.visits} earlier visits foretold {_with_range(area, 'mm²')}; "
        f"{figure(tried.measured_mm2, 'mm²')} was measured, {fits} that range.{overlap}"
    )
