"""What a letter or a report says and shows of one series."""

from dataclasses import dataclass
from functools import cached_property

from fundus_viewer.measures.forecast import Outlook, outlook
from fundus_viewer.measures.series import SeriesResult
from fundus_viewer.reports import answers, words
from fundus_viewer.reports.chart import Chart, fovea_chart, growth_chart, side_name
from fundus_viewer.reports.pictures import Pictures
from fundus_viewer.reports.words import Headline, day, quantity
from fundus_viewer.study.flags import Flag

LETTER_FORECAST_YEARS = (2,)
MOST_COURSES = 2
"""A letter names only the latest."""


@dataclass(frozen=True)
class Findings:
    result: SeriesResult
    fellow: SeriesResult | None
    pictures: Pictures
    times: bool = True
    """Without it, nothing says when a visit was signed."""

    @cached_property
    def outlook(self) -> Outlook:
        return outlook(self.result)

    @cached_property
    def growth_chart(self) -> Chart:
        return growth_chart(self.result, self.fellow, self.outlook)

    @cached_property
    def fovea_chart(self) -> Chart:
        return fovea_chart(self.result)

    @property
    def side(self) -> str:
        return side_name(self.result)

    @property
    def extent(self) -> str:
        """The kind of image, and the visits."""
        result = self.result
        dates = dict.fromkeys(one.visit.date for one in result.visits if one.visit.date)
        ends = dict.fromkeys(day(date) for date in (min(dates), max(dates))) if dates else ["no dates"]
        kind = words.MODALITIES[result.series.modality].capitalize()
        return f"{kind}, {quantity(len(result.visits), 'visit')}, {' to '.join(ends)}"

    @property
    def headlines(self) -> list[tuple[str, Headline]]:
        """The three questions, each with its answer."""
        result = self.result
        latest = result.latest
        large = near = words.withheld(result)
        if latest:
            value, detail = words.how_large(latest)
            large = Headline(value, f"{words.visit_name(result, latest)}; {detail}")
            value, detail = words.how_near(latest)
            near = Headline(value, detail.partition(";")[0])  # what follows is advice for the window
        return [("How large", large), ("How fast", words.how_fast(result)), ("How near the fovea", near)]

    @property
    def sentences(self) -> list[str]:
        """For the letter. What the headlines already call unknown is not said again."""
        result = self.result
        said = [self._later_left_out()]
        if result.last_change:
            said.append(answers.since_last_visit(result))
        if result.courses:
            courses = " ".join(f"{_sentence(answers.course_name(one))}" for one in result.courses[-MOST_COURSES:])
            earlier = len(result.courses) - MOST_COURSES
            before = f"{quantity(earlier, 'earlier course')}, then: " if earlier > 0 else ""
            said.append(f"{before}{courses} {answers.treatment(result)}")
        if result.growth.area and not self.outlook.fovea_involved:
            said.append(answers.time_to_fovea(result, self.outlook))
        if self.outlook.forecasts:
            said.append(answers.forecast(self.outlook, LETTER_FORECAST_YEARS))
        return [sentence for sentence in (*said, self._acuity()) if sentence]

    def _later_left_out(self) -> str:
        """The headlines may be older than the newest image, and must not pass for it."""
        latest = self.result.latest
        if latest is None or latest.visit.date is None:
            return ""
        later = [one for one in self.result.visits if one.visit.date and one.visit.date > latest.visit.date]
        if not later:
            return ""
        newest = later[-1]
        why = Flag.UNGRADABLE if newest.visit.ungradable else newest.withheld or newest.left_out
        reason = words.LEFT_OUT[why] if why else "not outlined yet"
        return f"The newest image, of {day(newest.visit.date)}, is left out ({reason})."

    def _acuity(self) -> str:
        noted = [
            (one.visit.acuity, one.visit.date) for one in self.result.visits if one.visit.acuity and one.visit.date
        ]
        if not noted:
            return ""
        first_and_last = dict.fromkeys(f"{acuity.text} on {day(date)}" for acuity, date in (noted[0], noted[-1]))
        return f"Visual acuity was {', and '.join(first_and_last)}."

    @property
    def signatures(self) -> list[str]:
        """A line for each reader who signed, from the seals alone, and one for what is not signed."""
        visits = self.result.visits
        seals = sorted((one.seal for one in visits if one.seal), key=lambda seal: seal.time)
        lines = []
        for reader, time in {seal.reader: seal.time for seal in seals}.items():
            count = sum(seal.reader == reader for seal in seals)
            when = f"{', last' if count > 1 else ''} on {day(time.date())} at {time:%H:%M}," if self.times else ""
            lines.append(f"{quantity(count, 'visit')} signed{when} by {reader}")
        if unsigned := sum(not one.finished for one in visits):
            lines.append(f"{quantity(unsigned, 'visit')} not signed")
        return lines

    @property
    def notes(self) -> list[str]:
        """The scale, and the doubts about the series and about the visit that is pictured."""
        shown = self.pictures.anchor
        notes = [f"Scale: {words.series_scale(self.result)}.", *words.general_notes(self.result.flags)]
        if shown.warnings:
            notes += [f"{words.visit_name(self.result, shown)}:", *(flag.text for flag in shown.warnings)]
        if flagged := sum(bool(one.warnings) for one in self.result.visits if one is not shown):
            notes.append(f"The full report has flags on {quantity(flagged, 'other visit')}.")
        return notes


def _sentence(phrase: str) -> str:
    return f"{phrase[:1].upper()}{phrase[1:]}."
