"""Text on a page. It prints as it was typed, in any script, and is never taken for markup."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import Final, NamedTuple
from xml.sax.saxutils import escape

from reportlab.lib.colors import HexColor
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Paragraph

from fundus_viewer.reports.fonts import font_file, outlines

INK = "#1c2430"
LEADING = 1.32
RIGHT_TO_LEFT = ("R", "AL")
"""Unicode's bidirectional classes, as are those below."""
NEEDS_SHAPING = (*RIGHT_TO_LEFT, "AN", "NSM")
FILL_NON_ZERO: Final = 1
INVISIBLE: Final = 3
"""PDF's mode for text that can be searched and copied, but is not drawn."""


class Style(NamedTuple):
    size: float = 8.5
    colour: str = INK
    bold: bool = False


@cache
def _font(bold: bool) -> TTFont:
    font = TTFont("Bold" if bold else "Regular", font_file(bold))
    pdfmetrics.registerFont(font)
    return font


def font_name(bold: bool = False) -> str:
    return _font(bold).fontName


def _tidy(line: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", unicodedata.normalize("NFC", line))


def _is_simple(line: str, style: Style) -> bool:
    """Whether its letters are in the usual font, and just follow each other from left to right."""
    known = _font(style.bold).face.charToGlyph
    return line.isascii() or all(ord(c) in known and unicodedata.bidirectional(c) not in NEEDS_SHAPING for c in line)


def width_of(line: str, style: Style) -> float:
    line = _tidy(line)
    if _is_simple(line, style):
        return _font(style.bold).stringWidth(line, style.size)
    return outlines(line, style.bold).width * style.size


def write(canvas: Canvas, x: float, y: float, line: str, style: Style) -> None:
    """One line, from the left end of its baseline."""
    line = _tidy(line)
    canvas.saveState()
    canvas.setFillColor(style.colour)
    canvas.setFont(font_name(style.bold), style.size)
    if _is_simple(line, style):
        canvas.drawString(x, y, line)
    else:
        _write_outlines(canvas, x, y, line, style)
    canvas.restoreState()


def _write_outlines(canvas: Canvas, x: float, y: float, line: str, style: Style) -> None:
    """The letters are drawn as shapes. An invisible stand-in carries the text, for searching and copying."""
    contours, width = outlines(line, style.bold)
    path = canvas.beginPath()
    for contour in contours:
        first, *others = (contour * style.size + (x, y)).round(2).tolist()
        path.moveTo(*first)
        for point in others:
            path.lineTo(*point)
        path.close()
    if contours:
        canvas.drawPath(path, stroke=0, fill=1, fillMode=FILL_NON_ZERO)
    stand_in = canvas.beginText(x, y)
    stand_in.setTextRenderMode(INVISIBLE)
    stand_in.setHorizScale(100 * width * style.size / width_of("x" * len(line), style))
    stand_in.textOut("x" * len(line))
    canvas.addLiteral(f"/Span <</ActualText <feff{line.encode('utf-16-be', 'replace').hex()}>>> BDC")
    canvas.drawText(stand_in)
    canvas.addLiteral("EMC")


def _wrapped(paragraph: str, style: Style, width: float) -> list[str]:
    """Broken at spaces, and within a word that is wider than a line."""
    lines = [""]
    for word in paragraph.split():
        pieces = [word] if width_of(word, style) <= width else list(word)
        for n, piece in enumerate(pieces):
            longer = f"{lines[-1]}{' ' if n == 0 else ''}{piece}".lstrip()
            if width_of(longer, style) <= width or not lines[-1]:
                lines[-1] = longer
            else:
                lines.append(piece)
    return lines


def _runs_from_the_right(paragraph: str) -> bool:
    directions = (unicodedata.bidirectional(c) for c in paragraph)
    return next((way in RIGHT_TO_LEFT for way in directions if way in ("L", *RIGHT_TO_LEFT)), False)


class _ShapedParagraph(Flowable):
    """In place of ReportLab's `Paragraph`, for text that it cannot set."""

    def __init__(self, paragraphs: Sequence[str], style: Style) -> None:
        super().__init__()
        self._paragraphs = paragraphs
        self._style = style
        self._leading = LEADING * style.size
        self._lines: list[str] = []

    def wrap(self, width: float, _height: float) -> tuple[float, float]:
        self._lines = []
        for paragraph in self._paragraphs:
            first, *others = _wrapped(paragraph, self._style, width)
            direction = "\N{RIGHT-TO-LEFT MARK}" if _runs_from_the_right(paragraph) else "\N{LEFT-TO-RIGHT MARK}"
            turned = [_runs_from_the_right(line) != _runs_from_the_right(paragraph) for line in others]
            self._lines += [first, *(direction * needed + line for needed, line in zip(turned, others, strict=True))]
        self.width = width
        self.height = len(self._lines) * self._leading
        return self.width, self.height

    def split(self, width: float, height: float) -> list[Flowable]:
        self.wrap(width, height)
        fitting = int(height / self._leading)
        parts = self._lines[:fitting], self._lines[fitting:]
        return [_ShapedParagraph(lines, self._style) for lines in parts if lines] if fitting else []

    def draw(self) -> None:
        for n, line in enumerate(self._lines):
            flush_right = len(self._lines) > 1 and _runs_from_the_right(line)
            x = self.width - width_of(line, self._style) if flush_right else 0
            write(self.canv, x, self.height - self._style.size - n * self._leading, line, self._style)


@cache
def _paragraph_style(style: Style) -> ParagraphStyle:
    font = font_name(style.bold)
    return ParagraphStyle(
        "", fontName=font, fontSize=style.size, leading=LEADING * style.size, textColor=HexColor(style.colour)
    )


def text(content: str, style: Style) -> Flowable:
    """Wrapped to the width that it is given. Its own line breaks are kept."""
    lines = [_tidy(line) for line in content.splitlines()]
    if all(_is_simple(line, style) for line in lines):
        return Paragraph("<br/>".join(map(escape, lines)), _paragraph_style(style))
    return _ShapedParagraph(lines, style)
