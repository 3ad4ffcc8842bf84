"""A series' results in brief, kept for the list of patients."""

from collections.abc import Collection, Sequence

from fundus_viewer.errors import UserError
from fundus_viewer.measures.forecast import Outlook, outlook
from fundus_viewer.measures.growth import DAYS_A_YEAR
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.reports import answers, words
from fundus_viewer.study.listing import Cell, Summary, has_summary, keep_summary, stamp_of
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Status
from fundus_viewer.workflows.analysis.renew import renew_each
from fundus_viewer.workflows.analysis.results import measure, state_of
from fundus_viewer.workflows.desktop.program import program_stamp
from fundus_viewer.workflows.review.grading import disputes
from fundus_viewer.workflows.review.remedies import remedies


def summarise(study: Study, series: Sequence[int], progress: Progress = silent) -> None:
    """As the study's reader sees them. Nothing is analysed, and one that cannot be read stops no other."""
    for number in each(series, progress, "Updating the list"):
        with study.snapshot():
            visits = study.visits(number)
            if not visits:
                continue
            stamp = stamp_of(study, number, program_stamp())
            try:
                state = state_of(study, number, study.grader)
                disputed = disputes(study, state.records).keys()
            except UserError:
                state = None
        summary = summary_of(measure(state), disputed) if state else _unreadable(visits[-1].pixels)
        keep_summary(study, number, stamp, summary)


def _unreadable(pixels: str) -> Summary:
    nothing = Cell(text="–")
    area = Cell(text="cannot be read", detail="open it to see why")
    return Summary(pixels=pixels, area=area, pace=nothing, fovea=nothing, arrival=nothing, to_check=1)


def renew_and_summarise(study: Study, series: Sequence[int], progress: Progress = silent) -> dict[int, str]:
    """As `renew_each`. Each series is summarised as soon as it is done, so that the list fills as the work goes on."""
    failures: dict[int, str] = {}
    for n, number in enumerate(each(series, progress, "Outlining")):
        failures |= renew_each(study, [number], part(progress, n / len(series), (n + 1) / len(series)))
        if not has_summary(study, number, program_stamp()):
            summarise(study, [number])
    return failures


def needs_a_look(result: SeriesResult, one: VisitResult) -> bool:
    """Whether it is not signed, and has a warning or lacks a fact that the reader can give."""
    return not one.finished and bool(one.warnings or remedies(result, one))


def doubt_of(one: VisitResult) -> float:
    """The method's, in a visit that no reader has worked on."""
    return (one.outline and one.outline.doubt) or 0 if one.status is Status.PROPOSED else 0


def summary_of(result: SeriesResult, disputed: Collection[int] = ()) -> Summary:
    latest = result.latest
    ahead = outlook(result)
    used = [point for point in result.curve() if point.result.used] if result.growth.area else []
    return Summary(
        pixels=(latest or result.visits[-1]).visit.pixels,
        area=_area(result),
        pace=_pace(result),
        fovea=_fovea(result),
        arrival=_arrival(ahead),
        threatens_fovea=ahead.threatens_fovea,
        curve=tuple((round((point.x - used[0].x) / DAYS_A_YEAR, 2), round(point.y, 2)) for point in used),
        to_check=sum(one.visit.id in disputed or needs_a_look(result, one) for one in result.visits),
        doubt=max(map(doubt_of, result.visits)),
    )


def _area(result: SeriesResult) -> Cell:
    latest = result.latest
    if latest is None:
        text, why = words.withheld(result)
        return Cell(text=text, detail=why)
    text, detail = words.how_large(latest)
    return Cell(text=text, detail=_if_earlier(result) or detail, value=latest.area_mm2)


def _if_earlier(result: SeriesResult) -> str:
    """The day that the numbers are of, unless that is the last visit's."""
    day = result.latest.visit.date if result.latest else None
    has_later = day and any(one.visit.date and one.visit.date > day for one in result.visits)
    return f"on {words.day(day)}" if has_later else ""


def _pace(result: SeriesResult) -> Cell:
    text, why = words.how_fast(result)
    rate = result.growth.area
    if rate is None:
        return Cell(text=text, detail=why)
    return Cell(text=text, detail=words.interval(rate) or "from two visits", value=rate.value)


def _fovea(result: SeriesResult) -> Cell:
    """An eye whose fovea is already involved has no distance to sort by."""
    latest = result.latest
    if latest is None or latest.lesion is None:
        return Cell(text="–")
    lesion = latest.lesion
    text = words.how_near(latest).value
    error = latest.frame and latest.frame.fovea_error_mm
    detail = _if_earlier(result) or (f"found to ± {words.figure(error, 'mm', 1)}" if error else "")
    return Cell(text=text, detail=detail, value=None if lesion.fovea_involved else lesion.fovea_mm)


def _arrival(ahead: Outlook) -> Cell:
    years = ahead.years_to_fovea
    if ahead.fovea_involved or years is None or ahead.start is None:
        return Cell(text="–")
    text = answers.years_to_fovea(ahead)
    detail = f"from {words.day(ahead.start[0])}" if text.endswith("years") else ""
    return Cell(text=text, detail=detail, value=years.value)
