"""The look that all PDF files share: A4 pages with a head and a foot, and the parts that ReportLab lays out on them."""

import io
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from reportlab import rl_config
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import (
    BaseDocTemplate,
    CondPageBreak,
    Flowable,
    Frame,
    NextPageTemplate,
    PageBreak,
    PageTemplate,
    Spacer,
    Table,
)

from fundus_viewer.reports.lettering import Style, font_name, text, width_of, write
from fundus_viewer.reports.words import DISCLAIMER

MARGIN = 15 * mm
WIDTH = A4[0] - 2 * MARGIN
HEIGHT = A4[1] - 2 * MARGIN
"""Of what a page holds, with its head and without its foot."""
GUTTER = 7 * mm
HALF = (WIDTH - GUTTER) / 2

FAINT = "#566170"
RULE = "#d3d8df"
BLUE = "#0072b2"
ALERT = "#b84a00"

BODY = Style()
LABEL = Style(colour=FAINT)
SMALL = Style(7.5)
CAPTION = Style(7, FAINT)
HEADING = Style(10.5, bold=True)
TITLE = Style(14, bold=True)
STAMP = Style(9, ALERT, bold=True)

DRAFT = "DRAFT: not signed"
LONGEST_TITLE = 60
"""A title of more characters is set smaller."""

rl_config.useA85 = 0  # it makes pictures a quarter larger, and is slow

Cell = Flowable | Sequence[Flowable]


class Head(NamedTuple):
    title: str
    subtitle: str
    stamp: str = ""
    """A warning that stands on each of its pages."""


class Section(NamedTuple):
    """It begins on a new page."""

    head: Head
    parts: Sequence[Flowable]


def gap(millimetres: float) -> Flowable:
    return Spacer(0, millimetres * mm)


def height_of(parts: Sequence[Flowable], width: float = WIDTH) -> float:
    return sum(part.wrap(width, HEIGHT)[1] for part in parts)


def fitted(make: Callable[[float], list[Flowable]], sizes: range, room: float) -> list[Flowable]:
    """What `make` gives for the first of the falling sizes that fits the height, or else for the last."""
    first_to_fit = bisect_left(sizes, True, key=lambda size: height_of(make(size)) <= room)
    return make(sizes[min(first_to_fit, len(sizes) - 1)])


def grid(rows: Sequence[Sequence[Cell]], widths: Sequence[float], gutter: float = GUTTER, *style: Any) -> Table:
    """Cells side by side, with the gutter between their widths. `style` is more of ReportLab's table commands."""
    everywhere = (0, 0), (-1, -1)
    commands: list[Any] = [(f"{side}PADDING", *everywhere, 0) for side in ("LEFT", "RIGHT", "TOP", "BOTTOM")]
    commands += [("RIGHTPADDING", (n, 0), (n, -1), gutter) for n in range(len(widths) - 1)]
    commands += [("VALIGN", *everywhere, "TOP"), ("FONTNAME", *everywhere, font_name()), *style]
    columns = [width + gutter for width in widths[:-1]] + [widths[-1]]
    return Table([list(row) for row in rows], columns, style=commands, hAlign="LEFT", splitInRow=1)


def ruled(part: Flowable, width: float = WIDTH) -> Flowable:
    """With a line under it."""
    return grid([[part]], [width], 0, ("LINEBELOW", (0, 0), (0, 0), 0.6, RULE), ("BOTTOMPADDING", (0, 0), (0, 0), 3))


def heading(title: str, room: float = 15 * mm) -> list[Flowable]:
    """It moves to the next page unless there is so much room below it."""
    return [gap(4), CondPageBreak(room + 8 * mm), text(title, HEADING), gap(1.5)]


def entries(rows: Sequence[tuple[str, str]], indent: float = 42 * mm, width: float = WIDTH) -> list[Flowable]:
    """Names, each with its text beside it. Those without text are left out."""
    gutter = 3 * mm
    return [
        part
        for name, content in rows
        if content
        for part in (
            grid([[text(name, LABEL), text(content, BODY)]], [indent - gutter, width - indent], gutter),
            gap(1),
        )
    ]


def table(header: Sequence[str], rows: Sequence[Sequence[str]], shares: Sequence[float]) -> Flowable:
    """Across the page. The header is repeated on every page."""
    cells = [[text(name, SMALL._replace(colour=FAINT)) for name in header]]
    cells += [[text(cell, SMALL) for cell in row] for row in rows]
    style: list[Any] = [
        ("FONTNAME", (0, 0), (-1, -1), font_name()),
        ("VALIGN", (0, 0), (-1, 0), "BOTTOM"),
        ("VALIGN", (0, 1), (-1, -1), "TOP"),
        ("LINEBELOW", (0, 0), (-1, 0), 0.6, FAINT),
        ("ROWBACKGROUNDS", (0, 1), (-1, -1), [None, "#f2f4f7"]),
        *((f"{side}PADDING", (0, 0), (-1, -1), 1.8) for side in ("LEFT", "RIGHT", "TOP", "BOTTOM")),
    ]
    return Table(cells, [WIDTH * share / sum(shares) for share in shares], style=style, repeatRows=1)


def _head(head: Head) -> Flowable:
    title = TITLE if len(head.title) <= LONGEST_TITLE else HEADING
    names = [text(head.title, title), gap(1), text(head.subtitle, BODY._replace(size=9))]
    style = [("LINEBELOW", (0, 0), (-1, 0), 1.2, BLUE), ("BOTTOMPADDING", (0, 0), (-1, 0), 2.5 * mm)]
    if not head.stamp:
        return grid([[names]], [WIDTH], 0, *style)
    stamp_width = width_of(head.stamp, STAMP) + 13
    boxed = [("BOX", (0, 0), (0, 0), 1, ALERT), ("FONTNAME", (0, 0), (0, 0), font_name())]
    stamp = Table([[text(head.stamp, STAMP)]], [stamp_width], style=boxed)  # type: ignore[arg-type]
    return grid([[names, stamp]], [WIDTH - GUTTER - stamp_width, stamp_width], GUTTER, *style)


def room_under(head: Head) -> float:
    return HEIGHT - height_of([_head(head), gap(3.5)])


def _decorate(head: Head, canvas: Canvas, _document: object) -> None:
    part = _head(head)
    _, height = part.wrapOn(canvas, WIDTH, HEIGHT)
    part.drawOn(canvas, MARGIN, MARGIN + HEIGHT - height)
    write(canvas, MARGIN, 9.5 * mm, f"Fundus Viewer. {DISCLAIMER}", CAPTION)
    canvas.doForm(f"page{canvas.getPageNumber()}")


class _NumberedCanvas(Canvas):
    """How many pages there are is known only at the end, so each page refers to a form that is filled in then."""

    def save(self) -> None:
        pages = self.getPageNumber() - 1
        for page in range(1, pages + 1):
            number = f"Page {page} of {pages}"
            self.beginForm(f"page{page}")
            write(self, MARGIN + WIDTH - width_of(number, CAPTION), 9.5 * mm, number, CAPTION)
            self.endForm()
        super().save()


def pdf(sections: Sequence[Section]) -> bytes:
    """The same sections always give the same bytes, which hold no time and no author."""
    templates = []
    story: list[Flowable] = []
    for n, (head, parts) in enumerate(sections):
        frame = Frame(MARGIN, MARGIN, WIDTH, room_under(head), 0, 0, 0, 0)
        templates.append(PageTemplate(str(n), [frame], onPage=partial(_decorate, head)))
        story += [NextPageTemplate(str(n)), PageBreak(), *parts] if n else parts
    content = io.BytesIO()
    about: dict[str, Any] = {"title": "", "author": "", "subject": "", "creator": "Fundus Viewer", "lang": "en"}
    document = BaseDocTemplate(content, pagesize=A4, pageTemplates=templates, invariant=1, **about)
    document.initialFontName = font_name()
    document.build(story, canvasmaker=_NumberedCanvas)
    return content.getvalue()
