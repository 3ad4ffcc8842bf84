"""The letter: both eyes, the doctor's own words and who signed, on one page or as plain text."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from reportlab.lib.units import mm
from reportlab.platypus import Flowable

from fundus_viewer.measures.series import SeriesResult
from fundus_viewer.reports import pages, words
from fundus_viewer.reports.chart import Chart, on_same_axes
from fundus_viewer.reports.figures import ChartFigure, DateKey, PictureFigure
from fundus_viewer.reports.findings import Findings
from fundus_viewer.reports.lettering import Style, text
from fundus_viewer.reports.pages import CAPTION, GUTTER, HALF, HEADING, LABEL, WIDTH, Head, Section, gap, grid
from fundus_viewer.study.records import LetterText, Patient

ANSWER = Style(11, bold=True)
LARGE_ANSWER = Style(14, bold=True)
SENTENCE = Style(8)
UNSIGNED = Style(7, pages.ALERT, bold=True)
PICTURE_GAP = 2 * mm
PAIR_HEIGHTS = range(round(64 * mm), round(32 * mm), -4)
SINGLE_HEIGHTS = range(int(HALF), round(42 * mm), -4)
"""The heights that a figure may have beside another eye, and alone. The first that lets the page hold all is taken."""


@dataclass(frozen=True)
class Letter:
    eyes: Sequence[Findings]
    """One or two, of one patient."""
    others: Sequence[SeriesResult] = ()
    """The patient's other series, which get a line each."""
    written: LetterText | None = None
    date: datetime.date | None = None
    """With a date it is a letter to send, and has a line to sign on. Without one it only heads a report."""

    @property
    def head(self) -> Head:
        what = "Geographic atrophy" + (f", letter of {words.day(self.date)}" if self.date else "")
        signed = all(result.signed for result in (*(eye.result for eye in self.eyes), *self.others))
        return head_of(self.eyes[0].result.patient, what, signed)

    @property
    def entries(self) -> list[tuple[str, str]]:
        """What follows the eyes."""
        entries = [("Other images", "\n".join(map(_other, self.others)))]
        if self.written:
            entries += [("Impression", self.written.impression), ("Plan", self.written.plan)]
        return [(name, content) for name, content in entries if content]

    @property
    def authorship(self) -> str:
        """Whose words the impression and the plan are. It is no signature."""
        written = self.written
        if written is None or not (written.impression or written.plan):
            return ""
        return f"Written on {words.day(written.date)} by {written.reader}"


def head_of(patient: Patient, what: str, signed: bool) -> Head:
    """The name stands alone on its line, so that one written from the right disorders nothing else."""
    code = f"ID {patient.code}" if patient.name else ""
    born = f"born {words.day(patient.birth_date)}" if patient.birth_date else ""
    details = " · ".join(filter(None, (code, born, what)))
    return Head(patient.name or patient.code, details, "" if signed else pages.DRAFT)


def _other(result: SeriesResult) -> str:
    latest = result.latest
    size = words.withheld(result).detail
    if latest:
        size = f"{words.how_large(latest).value} ({words.visit_name(result, latest)})"
    return f"{words.eye_name(result.series).capitalize()}: {size}{'' if result.signed else ', not signed'}."


def as_text(letter: Letter) -> str:
    """For pasting into the notes."""
    head = letter.head
    blocks = [[head.title, head.subtitle, head.stamp]]
    for eye in letter.eyes:
        answers = [f"{question}: {value} ({detail})" for question, (value, detail) in eye.headlines]
        signatures = [f"{line}." for line in eye.signatures]
        blocks.append([f"{eye.side.upper()}. {eye.extent}", *answers, *eye.sentences, *eye.notes, *signatures])
    blocks += [[f"{name}: {content}"] for name, content in letter.entries]
    blocks.append([letter.authorship, f"Measured with Fundus Viewer. {words.DISCLAIMER}"])
    return "\n\n".join("\n".join(filter(None, lines)) for lines in blocks) + "\n"


def letter_page(letter: Letter) -> Section:
    """The figures give way to long words. What still does not fit runs on to a second page; nothing is cut."""
    closing = _closing(letter)
    room = pages.room_under(letter.head) - pages.height_of(closing)
    if len(letter.eyes) == 1:
        return Section(letter.head, [*overview(letter.eyes[0], room), *closing])
    return Section(letter.head, [*pages.fitted(partial(_side_by_side, letter.eyes), PAIR_HEIGHTS, room), *closing])


def overview(eye: Findings, room: float) -> list[Flowable]:
    """One eye across the page, within so much height if that is possible."""
    return pages.fitted(partial(_across, eye), SINGLE_HEIGHTS, room)


def _side_by_side(eyes: Sequence[Findings], height: float) -> list[Flowable]:
    side = min((HALF - PICTURE_GAP) / 2, height)
    charts = on_same_axes([eye.growth_chart for eye in eyes])
    columns = [
        [
            _title(eye, HALF),
            _answers_down(eye),
            [grid([[_outline(eye, side), _onset(eye, side)]], [side, HALF - PICTURE_GAP - side], PICTURE_GAP), gap(2)],
            [ChartFigure(chart, HALF, height), gap(2)] if _shows_a_course(chart) else [],
            _sentences(eye),
            _small_print(eye),
        ]
        for eye, chart in zip(eyes, charts, strict=True)
    ]
    return [grid([cells], [HALF, HALF]) for cells in zip(*columns, strict=True)]


def _across(eye: Findings, side: float) -> list[Flowable]:
    third = (WIDTH - 2 * GUTTER) / 3
    answers = [
        [text(question, LABEL), text(value, LARGE_ANSWER), text(detail, CAPTION)]
        for question, (value, detail) in eye.headlines
    ]
    pictures = grid([[_outline(eye, side), _onset(eye, side)]], [HALF, HALF])
    parts = [*_title(eye, WIDTH), grid([answers], [third] * 3), gap(3), *_sentences(eye), gap(2), pictures, gap(3)]
    if charts := [chart for chart in (eye.growth_chart, eye.fovea_chart) if _shows_a_course(chart)]:
        widths = {1: [WIDTH], 2: [0.6 * WIDTH, 0.4 * WIDTH - GUTTER]}[len(charts)]
        figures = [ChartFigure(chart, width, 0.8 * side) for chart, width in zip(charts, widths, strict=True)]
        parts += [grid([figures], widths), gap(3)]
    return [*parts, *_small_print(eye)]


def _shows_a_course(chart: Chart) -> bool:
    return len(chart.spots) > 1 and any(spot.y and not spot.left_out for spot in chart.spots)


def _title(eye: Findings, width: float) -> list[Flowable]:
    return [text(eye.side, HEADING._replace(colour=pages.BLUE)), pages.ruled(text(eye.extent, CAPTION), width), gap(2)]


def _answers_down(eye: Findings) -> list[Flowable]:
    names = 30 * mm
    rows = [
        [[gap(0.9), text(question, LABEL._replace(size=8))], [text(value, ANSWER), text(detail, CAPTION), gap(1.2)]]
        for question, (value, detail) in eye.headlines
    ]
    return [grid(rows, [names, HALF - names], 0), gap(1)]


def _outline(eye: Findings, side: float) -> list[Flowable]:
    shown = eye.pictures.anchor
    picture = eye.pictures.of(shown)
    caption = words.visit_name(eye.result, shown)
    if eye.result.latest is None and shown.lesion:
        caption += ", ungradable" if shown.visit.ungradable else ", in doubt"
    if picture.fovea:
        caption += "; + is the fovea"
    return [PictureFigure(picture, side, etdrs=side > HALF / 2), gap(0.7), text(caption, CAPTION)]


def _onset(eye: Findings, side: float) -> list[Flowable]:
    """Without visits to lay over each other, the image as it is. Without an outline, nothing."""
    outlined = eye.pictures.of(eye.pictures.anchor)
    visits = eye.pictures.joined
    if not outlined.lines or (len(visits) < 2 and not eye.pictures.photographs):
        return []
    if len(visits) < 2:
        bare = replace(outlined, lines=[], fovea=None)
        return [PictureFigure(bare, side), gap(0.7), text("Without the outline", CAPTION)]
    ends = (visits[0], visits[-1])
    first, last = (f"{one.visit.date:%b %Y}" if one.visit.date else words.visit_name(eye.result, one) for one in ends)
    caption = text("When it was first seen", CAPTION)
    return [PictureFigure(eye.pictures.onset, side), gap(0.7), DateKey(first, last, side), caption]


def _sentences(eye: Findings) -> list[Flowable]:
    return [part for sentence in eye.sentences for part in (text(sentence, SENTENCE), gap(1.1))]


def _small_print(eye: Findings) -> list[Flowable]:
    lines = [text(line, CAPTION) for line in (" ".join(eye.notes), *eye.signatures)]
    if not eye.result.signed:
        lines[-1] = text(eye.signatures[-1], UNSIGNED)
    return lines


def _closing(letter: Letter) -> list[Flowable]:
    """The line for a signature is for a pen, and bears no name."""
    entries = pages.entries(letter.entries, indent=25 * mm)
    parts = [pages.ruled(gap(1)), gap(2.5), *entries] if entries else []
    if letter.date:
        signature = [gap(1), pages.ruled(text("Signature", CAPTION), HALF)]
        parts += [gap(4), grid([[[gap(1), text(letter.authorship, CAPTION)], signature]], [HALF, HALF])]
    return parts
