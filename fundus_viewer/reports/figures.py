"""Charts and pictures as parts of a page."""

import io
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable

from fundus_viewer.arrays import Array, Point
from fundus_viewer.imaging.display import date_colours, etdrs_lines
from fundus_viewer.measures.lesion import ETDRS_RADII_MM
from fundus_viewer.reports.chart import Chart, Ink
from fundus_viewer.reports.chart_layout import Dot, Fill, Stroke, Text, lay_out
from fundus_viewer.reports.lettering import INK, Style, width_of, write
from fundus_viewer.reports.pages import BLUE, CAPTION, FAINT
from fundus_viewer.reports.pictures import Picture

COLOURS = {
    Ink.EYE: BLUE,
    Ink.FELLOW: "#7d8794",
    Ink.FORECAST: "#a2457f",
    Ink.TREATMENT: "#007a59",
    Ink.TEXT: INK,
    Ink.FAINT: FAINT,
    Ink.GRID: "#e1e5ea",
}
CHART_LETTERING = Style(6.8)
JPEG_QUALITY = 92
SIMPLIFY_PX = 0.7
"""An outline is drawn to within this much of a pixel, which takes the steps out of it."""


def _trace(canvas: Canvas, points: Sequence[Point] | Array, closed: bool = False, filled: bool = False) -> None:
    path = canvas.beginPath()
    for n, (x, y) in enumerate(np.round(points, 2).tolist()):
        (path.lineTo if n else path.moveTo)(x, y)
    if closed:
        path.close()
    if len(points):
        canvas.drawPath(path, stroke=not filled, fill=filled)


class _Figure(Flowable):
    def __init__(self, width: float, height: float) -> None:
        super().__init__()
        self.width = width
        self.height = height


class ChartFigure(_Figure):
    def __init__(self, chart: Chart, width: float, height: float) -> None:
        super().__init__(width, height)
        self._chart = chart

    def _upright(self, points: Sequence[Point]) -> list[Point]:
        """A page's y runs up."""
        return [(x, self.height - y) for x, y in points]

    def draw(self) -> None:
        canvas = self.canv
        measure = partial(width_of, style=CHART_LETTERING)
        for shape in lay_out(self._chart, self.width, self.height, CHART_LETTERING.size, measure).shapes:
            colour = COLOURS[shape.ink]
            canvas.saveState()
            canvas.setStrokeColor(colour)
            match shape:
                case Stroke(points, _, width, dashed):
                    canvas.setLineWidth(width)
                    canvas.setDash([4 * width, 3 * width] if dashed else [])
                    _trace(canvas, self._upright(points))
                case Fill(points, _, opacity):
                    canvas.setFillColor(colour, opacity)
                    _trace(canvas, self._upright(points), closed=True, filled=True)
                case Dot((x, y), radius, _, hollow):
                    canvas.setLineWidth(0.6)
                    canvas.setFillColor("white" if hollow else colour)
                    canvas.circle(x, self.height - y, 0.9 * radius, stroke=hollow, fill=1)
                case Text((x, y), line, _):
                    write(canvas, x, self.height - y, line, CHART_LETTERING._replace(colour=colour))
            canvas.restoreState()


class PictureFigure(_Figure):
    """A visit with its outline. With `landmarks` come the fovea and a scale bar, and with `etdrs` that grid.

    `weight` makes the marks so many times as heavy.
    """

    def __init__(
        self, picture: Picture, side: float, landmarks: bool = True, etdrs: bool = False, weight: float = 1
    ) -> None:
        super().__init__(side, side)
        self._picture = picture
        self._landmarks = landmarks
        self._etdrs = etdrs
        self._weight = weight
        self._zoom = side / len(picture.image)

    def _on_page(self, points: Array) -> Array:
        return np.asarray((points + 0.5) * (self._zoom, -self._zoom) + (0, self.height))

    def draw(self) -> None:
        canvas = self.canv
        picture = self._picture
        jpeg = cv2.imencode(".jpg", picture.image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
        canvas.drawImage(ImageReader(io.BytesIO(jpeg.tobytes())), 0, 0, self.width, self.height)
        edge = canvas.beginPath()
        edge.rect(0, 0, self.width, self.height)
        canvas.clipPath(edge, stroke=0)
        canvas.setLineJoin(1)
        canvas.setLineWidth(self._weight * (0.35 + self.width / 500))
        canvas.setStrokeColorRGB(*(level / 255 for level in picture.colour))
        for line in picture.lines:
            simpler = cv2.approxPolyDP(line.astype(np.float32), SIMPLIFY_PX * max(picture.grain, 1), closed=True)[:, 0]
            _trace(canvas, self._on_page(simpler), closed=True)
        if self._landmarks:
            self._draw_landmarks()

    def _draw_landmarks(self) -> None:
        canvas = self.canv
        fovea = self._picture.fovea
        px_per_mm = self._picture.px_per_mm
        if fovea and px_per_mm and self._etdrs:
            canvas.setStrokeColor("white", 0.55)
            canvas.setLineWidth(0.35)
            for line in etdrs_lines(ETDRS_RADII_MM):
                _trace(canvas, self._on_page(line * px_per_mm + fovea))
        if fovea:
            centre = self._on_page(np.array(fovea))
            arm = self._weight * (1.5 + self.width / 70)
            self._edged([np.array([centre - reach, centre + reach]) for reach in ((arm, 0), (0, arm))])
        if px_per_mm:
            length = px_per_mm[0] * self._zoom
            name = Style(6, "white")
            canvas.setFillColor("black", 0.55)
            canvas.rect(0, 0, length + width_of("1 mm", name) + 9, 10, stroke=0, fill=1)
            canvas.setFillAlpha(1)
            self._edged([np.array([(3, 5), (3 + length, 5)])])
            write(canvas, length + 6, 3, "1 mm", name)

    def _edged(self, lines: list[Array]) -> None:
        """White on black, which shows on any image and in any print."""
        for colour, width in (("black", 1.9), ("white", 0.9)):
            self.canv.setStrokeColor(colour, 1)
            self.canv.setLineWidth(self._weight * width)
            for line in lines:
                _trace(self.canv, line)


class DateKey(_Figure):
    """The colours of an onset map, between the names of its first and its last visit."""

    STEPS = 32

    def __init__(self, first: str, last: str, width: float) -> None:
        super().__init__(width, 1.32 * CAPTION.size)
        self._first = first
        self._last = last

    def draw(self) -> None:
        left = width_of(self._first, CAPTION) + mm
        right = self.width - width_of(self._last, CAPTION) - mm
        baseline = self.height - CAPTION.size
        write(self.canv, 0, baseline, self._first, CAPTION)
        write(self.canv, right + mm, baseline, self._last, CAPTION)
        for step, colour in enumerate(date_colours(np.linspace(0, 1, self.STEPS).tolist())):
            start = left + (right - left) * step / self.STEPS
            self.canv.setFillColorRGB(*colour)
            self.canv.rect(start, baseline, right - start, 0.7 * CAPTION.size, stroke=0, fill=1)
