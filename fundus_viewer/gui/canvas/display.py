"""Paint the session's visit on the canvas, with the layers that the reader has switched on."""

from enum import IntEnum, StrEnum

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.gui.canvas.view import Canvas, Colour, colour_table
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.state.image_cache import Loaded
from fundus_viewer.imaging.display import borders, date_colours, etdrs_lines, onset_map, outline_colours
from fundus_viewer.measures.lesion import ETDRS_RADII_MM, counted, to_reference
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.terms import Modality
from fundus_viewer.workflows import editing, outlining


class Layer(StrEnum):
    OUTLINE = "Outline"
    CLASSES = "Classes"
    DOUBT = "Doubt"
    RAW = "From this visit alone"
    GHOST = "Previous outline"
    NEW = "New since"
    ONSET = "Onset map"
    GRID = "ETDRS grid"
    LANDMARKS = "Disc and fovea"


class Ink(IntEnum):
    FILL = 1
    BORDER = 2
    NEW = 3
    GHOST = 4
    RAW = 5
    DISC = 6
    APART = 7
    ERASED = 8


def _colour(rgb: tuple[int, int, int], opacity: float) -> Colour:
    return rgb[0] / 255, rgb[1] / 255, rgb[2] / 255, opacity


def inks_for(modality: Modality) -> dict[int, Colour]:
    lesion, second = outline_colours(modality)
    return {
        Ink.FILL: _colour(lesion, 0.1),
        Ink.BORDER: _colour(lesion, 1),
        Ink.NEW: _colour((140, 60, 200) if modality is Modality.CFP else (230, 80, 20), 0.6),
        Ink.GHOST: _colour(second, 0.9),
        Ink.RAW: _colour((204, 121, 167), 1),
        Ink.DISC: _colour((0, 200, 150), 0.8),
        Ink.APART: _colour((0, 200, 150), 0.25),
        Ink.ERASED: _colour((20, 20, 20), 0.45),
    }


CLASS_RGB = (
    (0, 114, 178),
    (204, 121, 167),
    (240, 228, 66),
    (0, 158, 115),
    (213, 94, 0),
    (86, 180, 233),
    (230, 159, 0),
    (255, 255, 255),
)


def class_rgb(number: int) -> tuple[int, int, int]:
    return CLASS_RGB[number % len(CLASS_RGB)]


class Display:
    def __init__(self, canvas: Canvas, session: Session) -> None:
        self.canvas, self.session = canvas, session
        self.layers = {Layer.OUTLINE, Layer.CLASSES, Layer.LANDMARKS}
        self.hidden = False
        """All that lies over the image, while the key is held."""
        self.since = 0
        """The visit that new atrophy, flicker and side by side compare with."""
        self.brightness, self.contrast = 0.0, 1.0
        self.preview: Mask | None = None
        """An outline to show instead of the stored one."""
        self.disc_draft: Mask | None = None
        self.discs_only = False
        self._covered: SeriesResult | None = None
        self._onset: Array | None = None
        canvas.relaid.connect(self.refresh)
        canvas.classes.colormap = colour_table({n + 1: _colour(class_rgb(n), 1) for n in range(100)})

    def fit(self) -> None:
        field = self.session.shelf.loaded(self.session.visit, self.session.series.modality).scan.field
        self.refresh()
        self.canvas.look_at(field.centre, field.shape)

    def refresh(self, one: VisitResult | None = None) -> None:
        """Show the visit in view or, for flicker, another."""
        session, canvas = self.session, self.canvas
        one = one or session.current
        if self._covered is not session.result:
            if self._covered is None or self._covered.series.modality is not session.series.modality:
                canvas.lesion.colormap = colour_table(inks_for(session.series.modality))
            self._covered, self._onset = session.result, None
            canvas.cover([each.visit for each in session.result.visits])
        loaded = session.shelf.loaded(one.visit, session.series.modality)
        canvas.show_image(one.visit, loaded.scan.pixels, self._limits(loaded))
        layers = set() if self.hidden else {Layer.LANDMARKS} if self.discs_only else self.layers
        canvas.show(canvas.lesion, self._inked(one, layers) if layers else None)
        classes = session.classes_of(one.visit) if Layer.CLASSES in layers else None
        canvas.show(canvas.classes, None if classes is None else classes + np.uint8(1))
        probability = self._probability(one) if Layer.DOUBT in layers else None
        if probability is None:
            canvas.show(canvas.doubt, None)
        else:
            doubt = cv2.convertScaleAbs(outlining.doubt_map(probability), alpha=255)
            canvas.show(canvas.doubt, doubt, loaded.scan.field.to_file(doubt.shape))
        self._show_onset(one, Layer.ONSET in layers)
        canvas.draw(canvas.guides, self._guides(one, set() if self.discs_only else layers))

    def _limits(self, loaded: Loaded) -> tuple[float, float]:
        """Contrast turns about the image's usual level, so that the retina stays as bright as it was."""
        (low, high), usual = loaded.limits, float(np.median(loaded.scan.pixels[::16, ::16]))
        shift = self.brightness * (high - low)
        return usual + (low - usual - shift) / self.contrast, usual + (high - usual - shift) / self.contrast

    def _probability(self, one: VisitResult) -> Array | None:
        evidence = self.session.shelf.evidence(one.visit, one.reading and one.reading.run)
        return (
            None
            if evidence is None or one.reading is None
            else outlining.lesion_probability(evidence, one.reading.classes)
        )

    def _inked(self, one: VisitResult, layers: set[Layer]) -> Array:
        """Borders are drawn here: napari's own contours are thirty times slower."""
        session, ink = self.session, np.zeros(one.visit.shape, np.uint8)
        width = self.canvas.line_width

        def trace(lines: list[Array], colour: Ink) -> None:
            cv2.polylines(ink, [np.rint(line).astype(np.int32) for line in lines], True, (int(colour),), width)

        outline = self.preview if self.preview is not None and one is session.current else session.outline_of(one)
        lesion = counted(outline, one.reading.frame) if one.reading else outline
        if Layer.OUTLINE in layers:
            np.copyto(ink, lesion)
            if lesion is not outline:
                ink[outline > lesion] = Ink.APART
        since = session.result.visits[min(self.since, len(session.result.visits) - 1)]
        if Layer.NEW in layers and one.visit.transform is not None and since.visit.transform is not None:
            ink[lesion > editing.carried(session.outline_of(since), since.visit, one.visit)] = Ink.NEW
        if Layer.GHOST in layers and (previous := session.previous) and one is session.current:
            trace(borders(editing.carried(session.outline_of(previous), previous.visit, one.visit)), Ink.GHOST)
        if Layer.RAW in layers and (probability := self._probability(one)) is not None:
            trace(
                borders(session.shelf.loaded(one.visit, session.series.modality).scan.field.outline(probability)),
                Ink.RAW,
            )
        if Layer.LANDMARKS in layers and self.disc_draft is not None:
            trace(borders(self.disc_draft), Ink.BORDER)
        elif Layer.LANDMARKS in layers:
            trace(session.shelf.disc_lines(one.visit), Ink.DISC)
        if Layer.OUTLINE in layers:
            trace(borders(lesion), Ink.BORDER)
        return ink

    def _show_onset(self, one: VisitResult, wanted: bool) -> None:
        result, layer = self.session.result, self.canvas.onset
        if not (wanted and result.joined and one.visit.transform is not None):
            self.canvas.show(layer, None)
            return
        if self._onset is None:
            joined = result.joined
            outlines = [
                (counted(self.session.outline_of(r), r.reading.frame), r.visit.transform)
                for r in joined
                if r.reading and r.visit.transform is not None
            ]
            colours = date_colours(result.timeline(joined))
            layer.colormap = colour_table(
                {n: (red, green, blue, 1) for n, (red, green, blue) in enumerate(colours.tolist(), 1)}
            )
            reference = next(r.visit for r in result.visits if r.visit.id == result.series.reference)
            self._onset = onset_map(outlines, reference.shape)
        self.canvas.show(layer, self._onset, one.visit.transform)

    def _guides(self, one: VisitResult, layers: set[Layer]) -> list[Array]:
        frame, lines = one.reading and one.reading.frame, []
        if frame and frame.fovea and layers & {Layer.LANDMARKS, Layer.GRID}:
            arm = max(self.session.result.visits[0].visit.shape) / 85
            around = [np.array([(-arm, 0), (arm, 0)]), np.array([(0, -arm), (0, arm)])]
            from_reference = np.linalg.inv(to_reference(frame))[:2, :2].T
            if frame.scale and Layer.GRID in layers:
                around += [line * 1000 / (frame.scale.x, frame.scale.y) for line in etdrs_lines(ETDRS_RADII_MM)]
            lines = [line @ from_reference + frame.fovea for line in around]
        return lines + ([np.array(frame.divider)] if frame and frame.divider and Layer.OUTLINE in layers else [])
