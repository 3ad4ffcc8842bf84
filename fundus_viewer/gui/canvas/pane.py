"""A canvas with what floats over it: a caption, and a legend of the layers."""

import html

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from fundus_viewer.gui.canvas import colours
from fundus_viewer.gui.canvas.camera import Camera
from fundus_viewer.gui.canvas.display import Display, Mode
from fundus_viewer.gui.canvas.drawings import Rgb
from fundus_viewer.gui.canvas.view import ViewerCanvas
from fundus_viewer.gui.state.scene import Scene
from fundus_viewer.gui.state.view_settings import Layer
from fundus_viewer.gui.widgets import column, label, row, with_properties
from fundus_viewer.imaging.display import outline_colours
from fundus_viewer.reports import words
from fundus_viewer.workflows.review.oct import why_no_volume

NOTE_WIDTH_PX = 220
"""It fits the smallest pane. Left to itself, Qt wraps a note after nearly every word."""


def _mark(colour: Rgb, text: str, sign: str = "▬") -> str:
    return f"<span style='color: rgb{tuple(colour)}'>{sign}</span> {html.escape(text)}"


class Pane:
    def __init__(self, camera: Camera, scene: Scene) -> None:
        self.canvas = ViewerCanvas(camera)
        self.display = Display(self.canvas, scene)
        self.caption = label(role="plate", wrap=False)
        self.fixed_caption = ""
        """A task's, in place of the usual one."""
        self.legend = with_properties(QLabel(textFormat=Qt.TextFormat.RichText), role="plate")
        self.top = row(self.caption, None)
        self.bottom = row(None)
        """Controls can be added to these two."""
        self._scene = scene
        for text in (self.caption, self.legend):
            text.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            text.setMinimumWidth(1)
        self.canvas.surface.setLayout(column(self.top, row(self.legend, None), None, self.bottom, margin=8))

    def refresh(self, caption: str, note: str = "") -> None:
        self.display.refresh()
        caption = self.fixed_caption or caption
        self.caption.setText(caption)
        self.caption.setVisible(bool(caption))
        note = self.display.fault or note
        lines = [html.escape(note)] if note else self._legend_lines()
        self.legend.setWordWrap(bool(note))
        self.legend.setMinimumWidth(NOTE_WIDTH_PX if note else 1)
        self.legend.setText("<br>".join(lines))
        self.legend.setVisible(bool(lines))

    def _legend_lines(self) -> list[str]:
        display = self.display
        session = display.session
        layers = display.layers
        own, second = outline_colours(session.series.modality)
        lines = []
        if display.mode is Mode.METHODS and display.second_name and Layer.OUTLINE in layers:
            lines += [_mark(own, "Present outline"), _mark(second, display.second_name)]
        if Layer.GHOST in layers and (previous := session.previous):
            lines.append(_mark(second, words.visit_name(session.result, previous), "╍"))
        if Layer.NEW in layers and (earlier := display.new_since):
            lines.append(_mark(colours.NEW, f"New since {words.visit_name(session.result, earlier)}"))
        if Layer.RAW in layers:
            lines.append(_mark(colours.RAW, "From this image alone"))
        if Layer.DOUBT in layers:
            lines.append(_mark(colours.NEW, "The method is unsure"))
        if Layer.ONSET in layers:
            lines.append("Each part has the colour of its first visit on the timeline")
        return lines + self._prognosis_lines(layers) + self._other_images_lines(layers)

    def _other_images_lines(self, layers: frozenset[Layer]) -> list[str]:
        scene = self._scene
        lines = []
        if Layer.SLAB in layers:
            holder, _ = scene.others.with_oct()
            slab = f"OCT of {words.day(holder.visit.date)}, under Bruch's membrane"
            lines.append(html.escape(why_no_volume(holder) or slab))
        if Layer.DISAGREEMENT in layers and (other := scene.others.linked(scene.settings.beside)):
            theirs = f"{words.MODALITIES[other.series.series.modality]} of {words.day(other.shown.visit.date)}"
            own = words.MODALITIES[scene.session.series.modality]
            lines += [
                _mark(colours.ONLY_HERE, f"Outlined only on {own}"),
                _mark(colours.ONLY_THERE, f"Only on {theirs}"),
            ]
        elif Layer.DISAGREEMENT in layers:
            lines.append("No other kind of image is aligned with this one")
        return lines

    def _prognosis_lines(self, layers: frozenset[Layer]) -> list[str]:
        known = self._scene.prognosis.known
        if known is None or not layers & {Layer.FORECAST, Layer.SPEED}:
            return []
        if not known.outlook.forecasts:
            return ["There is no forecast for this eye"]
        lines = []
        if Layer.FORECAST in layers:
            dates = (f"{forecast.date:%b %Y}" for forecast in known.outlook.forecasts)
            marks = (_mark(colour, date, "╍") for colour, date in zip(colours.FORECASTS, dates, strict=False))
            lines += ["<b>Forecast</b>, not a measurement. Tested on simulated eyes.", " &nbsp;".join(marks)]
        if Layer.SPEED in layers:
            ramp = "".join(_mark(row[:3].tolist(), "", "█").strip() for row in colours.SPEED_TABLE[1::42])
            lines.append(f"Border speed: 0 {ramp} {colours.FASTEST_MM_A_YEAR} mm/year")
        return lines
