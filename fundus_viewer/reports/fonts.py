"""The font of every page and film, and the outlines of text in the scripts that it cannot simply set.

ReportLab neither joins letters nor orders right-to-left text, and reads only TrueType fonts. matplotlib does all of
that with any font on the computer. It is slow to import, so that waits until a text needs it.
"""

import logging
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Array

FAMILY = "DejaVu Sans"

logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)


def font_file(bold: bool) -> Path:
    """The copy that comes with matplotlib."""
    package = find_spec("matplotlib")
    assert package and package.origin
    return Path(package.origin).parent / "mpl-data/fonts/ttf" / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf")


class Outlines(NamedTuple):
    """Of one line, in lettering of size 1, from the left end of its baseline."""

    contours: list[Array]
    width: float


@cache
def _installed() -> list[Path]:
    from matplotlib.font_manager import findSystemFonts

    paths = sorted(findSystemFonts(), key=lambda path: ("Sans" not in path, "Bold" in path, path))
    return [font_file(bold=False), *map(Path, paths)]


@cache
def _characters(path: Path) -> tuple[str, frozenset[int]]:
    """A font's family, and the characters that it has."""
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(str(path))
    except RuntimeError, OSError, NotImplementedError:
        return "", frozenset()
    return font.family_name, frozenset(font.get_charmap() if font.scalable else ())


@cache
def _registered(path: Path) -> str:
    from matplotlib.font_manager import fontManager

    fontManager.addfont(path)
    return _characters(path)[0]


def _family_with(character: str) -> str:
    path = next((path for path in _installed() if ord(character) in _characters(path)[1]), None)
    return _registered(path) if path else FAMILY


@lru_cache(maxsize=1024)
def outlines(line: str, bold: bool) -> Outlines:
    from matplotlib.font_manager import FontProperties
    from matplotlib.path import Path as Curves
    from matplotlib.textpath import TextToPath

    families = list(dict.fromkeys([FAMILY, *map(_family_with, line)]))
    font = FontProperties(family=families, weight="bold" if bold else "normal")
    setter = TextToPath()
    points, codes = setter.get_text_path(font, line, ismath=False)
    if not len(points):
        return Outlines([], 0.0)
    contours = [np.divide(contour, setter.FONT_SCALE) for contour in Curves(points, codes).to_polygons()]
    return Outlines(contours, max(float(contour[:, 0].max()) for contour in contours))
