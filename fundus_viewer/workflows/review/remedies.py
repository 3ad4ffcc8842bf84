"""What a reader can do in one step about each flag that withholds a number."""

import datetime
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from fundus_viewer.measures.date_check import Size, likeliest_date
from fundus_viewer.measures.scale_check import ScaledVisit, check_scales
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.reports import words
from fundus_viewer.study.changes import changing
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import IDENTITY, Scale
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Eye, Modality
from fundus_viewer.workflows.review import facts, overrides


class NeedsReader(Enum):
    """A remedy that needs more from the reader, and so is the window's to carry out."""

    DETAILS = auto()
    ALIGN = auto()
    MEASURE_MARK = auto()
    DIVIDE = auto()
    OUTLINE = auto()
    SETTLE = auto()
    DELETE = auto()


class Remedy(NamedTuple):
    title: str
    action: Callable[[Study, VisitResult], None] | NeedsReader


def remedies(series: SeriesResult, shown: VisitResult) -> list[Remedy]:
    """The likeliest is first."""
    found = {remedy.title: remedy for flag in shown.flags for remedy in _for_flag(flag, series, shown)}
    return [] if shown.visit.ungradable else list(found.values())


def _for_flag(flag: Flag, series: SeriesResult, shown: VisitResult) -> Iterator[Remedy]:
    leave_out = Remedy("Mark it ungradable", partial(_correct, {"ungradable": True}))
    match flag:
        case Flag.OUT_OF_ORDER:
            for date in _likely_dates(series, shown):
                yield Remedy(f"Its date is {words.day(date)}", partial(_correct, {"date": date}))
            yield Remedy("Correct the date…", NeedsReader.DETAILS)
        case Flag.NO_DATE:
            for date in shown.visit.source.date_choices:
                yield Remedy(f"Its date is {words.day(date)}", partial(_correct, {"date": date}))
            yield Remedy("Add the date…", NeedsReader.DETAILS)
        case Flag.SCALE_CONFLICT:
            yield from _for_scale(series, shown)
        case Flag.NO_SCALE:
            if series.series.modality is not Modality.CFP:
                yield Remedy("Measure the 200 µm mark", NeedsReader.MEASURE_MARK)
            yield Remedy("Type the scale…", NeedsReader.DETAILS)
        case Flag.POOR_IMAGE:
            yield leave_out
        case Flag.DUPLICATE:
            yield Remedy("Delete this copy…", NeedsReader.DELETE)
        case Flag.WRONG_KIND:
            other = {Modality.NIR: Modality.FAF, Modality.FAF: Modality.NIR}.get(series.series.modality)
            if other:
                yield Remedy(f"It is {words.MODALITIES[other]}", partial(_refile, series, flag, {"modality": other}))
            yield leave_out
        case Flag.DISC_WRONG_SIDE:
            eye = Eye.OS if series.series.eye is Eye.OD else Eye.OD
            yield Remedy(f"It is the {eye.in_words}", partial(_refile, series, flag, {"eye": eye}))
        case Flag.NOT_ALIGNED | Flag.POOR_ALIGNMENT:
            yield Remedy("Align by hand…", NeedsReader.ALIGN)
            yield Remedy("Correct the patient or eye…", NeedsReader.DETAILS)
        case Flag.TWO_EYES:
            yield Remedy("This is the right patient's eye", overrides.pin_reference)
            yield Remedy("Correct the patient or eye…", NeedsReader.DETAILS)
        case Flag.EYE_UNKNOWN:
            yield Remedy("Say which eye…", NeedsReader.DETAILS)
        case Flag.TOUCHES_DISC:
            yield Remedy("Draw the dividing line", NeedsReader.DIVIDE)


def _correct(changes: dict[str, object], study: Study, shown: VisitResult) -> None:
    facts.correct_visit(study, shown.visit, changes)


def _refile(series: SeriesResult, flag: Flag, changes: dict[str, object], study: Study, shown: VisitResult) -> None:
    """Where most of the series has the flag, all of it is wrong."""
    most = sum(flag in one.flags for one in series.visits) > len(series.visits) / 2
    facts.correct_visit(study, shown.visit, changes, whole_series=most)


def _likely_dates(series: SeriesResult, shown: VisitResult) -> list[datetime.date]:
    """The one slip of the keyboard that would put the visit in order, if there is exactly one."""
    date = shown.visit.date
    used = [one for one in series.visits if one.used and one.area_mm2]
    if date is None or not shown.area_mm2 or len(used) < 3:
        return []
    others = [
        Size(one.visit.id, one.visit.date.toordinal(), (one.area_mm2 or 0) ** 0.5) for one in used if one.visit.date
    ]
    slips = [slip for slip in _slips(date) if slip <= datetime.date.today()]
    trials = tuple(Size(shown.visit.id, slip.toordinal(), shown.area_mm2**0.5) for slip in slips)
    likeliest = likeliest_date(trials, tuple(others))
    return [] if likeliest is None else [datetime.date.fromordinal(likeliest.day)]


def _slips(date: datetime.date) -> Iterator[datetime.date]:
    """Another year, or the day and the month the other way round."""
    for year in range(1990, datetime.date.today().year + 1):
        if year != date.year and (date.month, date.day) != (2, 29):
            yield date.replace(year=year)
    if date.day <= 12 and date.day != date.month:
        yield date.replace(month=date.day, day=date.month)


def _for_scale(series: SeriesResult, shown: VisitResult) -> Iterator[Remedy]:
    """Each scale that is on offer, as one for all the aligned visits."""
    aligned = (
        [one for one in series.visits if one.frame and one.frame.matrix] if shown.transform is not None else [shown]
    )
    sound = next((one for one in aligned if one.measured_scale), None)
    if sound and sound.measured_scale:
        yield Remedy("Use the other visits' scale", partial(_spread_scale, aligned, sound, sound.measured_scale))
    marked = [
        ScaledVisit(
            one.visit.replace(scale=mark, corrected=()),
            (one.frame and one.frame.matrix) or IDENTITY,
            min(one.visit.shape),
        )
        for one in aligned
        if (mark := one.visit.source.mark_scale)
    ]
    if not sound and (pooled := check_scales(marked).scale):
        holder = series.reference if shown.transform is not None else shown
        yield Remedy(f"Use the 200 µm mark ({pooled.mean:.3g} µm)", partial(_spread_scale, aligned, holder, pooled))
    if not sound and (header := shown.visit.source.header_scale) and header != shown.visit.scale:
        yield Remedy(f"Use the file's scale ({header.mean:.3g} µm)", partial(_spread_scale, aligned, shown, header))
    if own := shown.visit.scale:
        yield Remedy(f"This image's scale is right ({own.mean:.3g} µm)", partial(_spread_scale, aligned, shown, own))
    yield Remedy("Type the scale…", NeedsReader.DETAILS)


def _spread_scale(visits: list[VisitResult], holder: VisitResult, scale: Scale, study: Study, _: VisitResult) -> None:
    """Give the visits that disagree with one visit's scale that scale, through the alignment."""
    holder_is_sound = Flag.SCALE_CONFLICT not in holder.flags
    from_reference = np.eye(3) if holder.transform is None else holder.transform
    with changing(study, "the scale was corrected") as change:
        if not holder_is_sound:
            overrides.calibrate(change, holder.visit, scale)
        for one in visits:
            if one is not holder and one.frame and (Flag.SCALE_CONFLICT in one.flags or not holder_is_sound):
                seen = scale.through(from_reference @ one.frame.to_reference)
                change.update(one.visit, scale=seen, corrected=overrides.with_corrected(one.visit, "scale"))
