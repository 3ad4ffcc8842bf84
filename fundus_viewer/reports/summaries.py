"""The PDF files that span many eyes: a cohort's summary, and a comparison of methods."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from reportlab.graphics.charts.legends import LineLegend
from reportlab.graphics.charts.lineplots import LinePlot
from reportlab.graphics.shapes import Drawing, Group, String
from reportlab.lib.colors import HexColor
from reportlab.lib.units import mm
from reportlab.platypus import Flowable

from fundus_viewer.arrays import Array
from fundus_viewer.reports import pages, words
from fundus_viewer.reports.chart_layout import value_ticks
from fundus_viewer.reports.lettering import font_name
from fundus_viewer.reports.pages import BLUE, FAINT, SMALL, WIDTH, Head, Section

COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
AXIS_ROOM = 14 * mm
BAR_SHARE = 0.92


def _plot(lines: Sequence[Array], names: tuple[str, str], width: float, height: float) -> tuple[Drawing, Any]:
    """Lines of (x, y) on axes with these names."""
    lettering: dict[str, Any] = {"fontName": font_name(), "fontSize": SMALL.size, "fillColor": HexColor(FAINT)}
    plot: Any = LinePlot()
    plot.data = [line.tolist() for line in lines]
    plot.setProperties({"x": AXIS_ROOM, "y": AXIS_ROOM, "width": width, "height": height})
    for axis in (plot.xValueAxis, plot.yValueAxis):
        axis.setProperties({"strokeColor": HexColor(FAINT), "strokeWidth": 0.6, "labelTextFormat": "%g"})
        axis.labels.setProperties(lettering)
    across = String(AXIS_ROOM + width / 2, 4 * mm, names[0], textAnchor="middle", **lettering)
    up = Group(String(AXIS_ROOM + height / 2, -3 * mm, names[1], textAnchor="middle", **lettering))
    up.rotate(90)
    drawing = Drawing(WIDTH, height + AXIS_ROOM + 3 * mm, plot, across, up)
    drawing.setProperties({"initialFontName": font_name()})
    return drawing, plot


def _histogram(rates: Sequence[float]) -> Flowable:
    counts, edges = np.histogram(rates, bins=int(np.clip(2 * len(rates) ** 0.5, 5, 40)))
    inset = (1 - BAR_SHARE) / 2 * (edges[1] - edges[0])
    xs = np.column_stack([edges[:-1] + inset, edges[1:] - inset]).repeat(2)
    ys = np.outer(counts, (0, 1, 1, 0)).ravel()
    names = "Growth (mm²/year)", "Series"
    drawing, plot = _plot([np.column_stack([xs, ys])], names, WIDTH - AXIS_ROOM - 4 * mm, 55 * mm)
    plot.lines[0].setProperties({"inFill": True, "strokeColor": HexColor(BLUE), "strokeWidth": 0.1})
    most = int(counts.max())
    ticks = value_ticks(most, min(most, 6))
    plot.yValueAxis.setProperties({"valueMin": 0, "valueMax": ticks[-1], "valueSteps": ticks})
    return drawing


def cohort_summary(eyes: int, rates: Sequence[float], first: Sequence[tuple[str, str]]) -> bytes:
    """`first` names the eyes that need a look, with the reasons."""
    parts = []
    if rates:
        low, middle, high = (words.figure(value) for value in np.percentile(rates, (25, 50, 75)))
        parts.append(_histogram(rates))
        parts += pages.entries([("Median (quartiles)", f"{middle} mm²/year ({low} to {high})")], 62 * mm)
    parts += pages.heading("Look at these first")
    parts += pages.entries(first or [("None", "No visit is flagged.")], 62 * mm)
    head = Head("Cohort summary", f"{eyes:,} series, {len(rates):,} of them with a growth rate")
    return pages.pdf([Section(head, parts)])


def _roc(curves: Mapping[str, tuple[Array, Array]]) -> Flowable:
    side = 95 * mm
    lines = [np.column_stack(curve) for curve in curves.values()]
    drawing, plot = _plot(lines, ("False positive rate", "True positive rate"), side, side)
    for axis in (plot.xValueAxis, plot.yValueAxis):
        axis.setProperties({"valueMin": 0, "valueMax": 1, "valueStep": 0.2})
    key: Any = LineLegend()
    key.setProperties({"x": AXIS_ROOM + side + 3 * mm, "y": AXIS_ROOM + side, "alignment": "right"})
    key.setProperties({"fontName": font_name(), "fontSize": SMALL.size, "columnMaximum": len(curves)})
    key.colorNamePairs = []
    for n, (colour, (name, (false, true))) in enumerate(zip(cycle(COLOURS), curves.items())):
        plot.lines[n].setProperties({"strokeColor": HexColor(colour), "strokeWidth": 1.2})
        key.colorNamePairs.append((HexColor(colour), f"{name} (area {np.trapezoid(true, false):.3f})"))
    drawing.add(key)
    return drawing


def comparison(
    subtitle: str,
    overall: Sequence[Sequence[str]],
    by_series: Sequence[Sequence[str]],
    curves: Mapping[str, tuple[Array, Array]],
) -> bytes:
    """`curves` holds each method's false and true positive rates."""
    parts = [pages.table(["Method", "F1", "Precision", "Recall", "Seconds an image"], overall, (55, 30, 30, 30, 30))]
    if curves:
        parts += [*pages.heading("ROC over the pixels of all test images", room=115 * mm), _roc(curves)]
    parts += pages.heading("By series, over the splits that tested it")
    header = ["Series", "Method", "F1", "Precision", "Recall", "Images"]
    parts.append(pages.table(header, by_series, (62, 46, 17, 19, 17, 17)))
    return pages.pdf([Section(Head("Comparison of methods", subtitle), parts)])
