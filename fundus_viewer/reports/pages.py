"""A4 pages on which text is placed in millimetres and always prints as typed."""

import io
import logging
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.lines import Line2D

from fundus_viewer.reports.words import DISCLAIMER

WIDTH = 210.0
HEIGHT = 297.0
MARGIN = 16.0
RIGHT = WIDTH - MARGIN
BOTTOM = HEIGHT - 20
LINE = 4.6
INK = "#1c2430"
FAINT = "#5d6877"
RULE = "#d3d8df"
BLUE = "#0072b2"
ALERT = "#c24e00"
USUAL_FONT = "DejaVu Sans"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "font.size": 8.5,
    "text.color": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": FAINT,
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "legend.frameon": False,
}

logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


@cache
def _font_with(character: str) -> str:
    """The family of a font on this computer that has the character."""
    usual = str(font_manager.findfont(USUAL_FONT))
    if character.isspace() or FT2Font(usual).get_char_index(ord(character)):
        return USUAL_FONT
    for path in sorted(font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, "Bold" in path, path)):
        try:
            font = FT2Font(path)
            if font.scalable and font.get_char_index(ord(character)):
                font_manager.fontManager.addfont(path)
                return font.family_name
        except (RuntimeError, OSError, NotImplementedError):
            continue
    return USUAL_FONT


def fonts_for(text: str) -> list[str]:
    return list(dict.fromkeys([USUAL_FONT, *(_font_with(c) for c in text if not c.isascii())]))


class Document:
    """Pages with a shared head and foot. `y` is where the next line goes, from the top of the page."""

    def __init__(self) -> None:
        self.pages: list[Figure] = []
        self.title = ""
        self.subtitle = ""
        self.draft = False
        self.y = 0.0

    def new_page(self) -> None:
        self.pages.append(Figure(figsize=(WIDTH / 25.4, HEIGHT / 25.4)))
        self.text(MARGIN, 16, self.title, size=min(15, max(620 / max(len(self.title), 1), 6)), weight="bold")
        self.text(MARGIN, 23.5, self.subtitle, color=FAINT, size=9.5)
        if self.draft:
            box = {"boxstyle": "round,pad=0.4", "facecolor": "white", "edgecolor": ALERT}
            self.text(RIGHT - 1.5, 23, "DRAFT: not signed", color=ALERT, weight="bold", ha="right", bbox=box)
        self.rule(30)
        self.y = 35

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        baseline = y + style.get("size", 8.5) * 0.3
        self.pages[-1].text(x / WIDTH, 1 - baseline / HEIGHT, text, family=fonts_for(text), **style)

    def rule(self, y: float) -> None:
        self.pages[-1].add_artist(Line2D([MARGIN / WIDTH, RIGHT / WIDTH], [1 - y / HEIGHT] * 2, color=RULE, lw=0.6))

    def axes(self, x: float, y: float, width: float, height: float) -> Axes:
        return self.pages[-1].add_axes((x / WIDTH, 1 - (y + height) / HEIGHT, width / WIDTH, height / HEIGHT))

    def make_room(self, height: float) -> bool:
        """Turn the page if need be, and say whether it was turned."""
        if self.y + height <= BOTTOM:
            return False
        self.new_page()
        return True

    def heading(self, text: str, room: float = 15) -> None:
        self.y += 3
        self.make_room(7 + room)
        self.text(MARGIN, self.y, text, size=10.5, weight="bold")
        self.y += 7

    def entry(self, name: str, text: str, indent: float = 52) -> None:
        """A name, and its text wrapped beside it."""
        names = textwrap.wrap(name, round(indent / 1.75)) or [""]
        lines = [
            part
            for line in text.splitlines()
            for part in textwrap.wrap(line, round((RIGHT - MARGIN - indent) / (1.7 if text.isascii() else 1.85)))
        ]
        for n in range(max(len(names), len(lines))):
            self.make_room(LINE)
            self.text(MARGIN, self.y, "".join(names[n : n + 1]), color=FAINT)
            self.text(MARGIN + indent, self.y, "".join(lines[n : n + 1]))
            self.y += LINE

    def table(self, header: Sequence[str], widths: Sequence[float], rows: Sequence[Sequence[str]]) -> None:
        """The header is repeated on every page."""

        def line(cells: Sequence[str], **style: Any) -> None:
            for n, text in enumerate(cells):
                self.text(MARGIN + sum(widths[:n]), self.y, text, size=7.5, **style)
            self.y += LINE

        for n, row in enumerate(rows):
            if self.make_room(LINE) or n == 0:
                for part in zip(*((*name.split("\n"), "")[:2] for name in header), strict=True):
                    if any(part):
                        line(part, color=FAINT)
                        self.y -= 1
                self.rule(self.y)
                self.y += 1.5
            line(row)

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        with PdfPages(content, metadata={"Creator": "Fundus Viewer", "CreationDate": None}) as pdf:
            for number, page in enumerate(self.pages, 1):
                style: dict[str, Any] = {"size": 7, "color": FAINT, "family": USUAL_FONT}
                page.text(MARGIN / WIDTH, 10 / HEIGHT, f"Fundus Viewer. {DISCLAIMER}", **style)
                page.text(RIGHT / WIDTH, 10 / HEIGHT, f"Page {number} of {len(self.pages)}", ha="right", **style)
                pdf.savefig(page)
        return content.getvalue()


@contextmanager
def document() -> Iterator[Document]:
    with matplotlib.rc_context(STYLE):
        yield Document()
