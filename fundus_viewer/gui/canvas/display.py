"""Paint the session's visit on the canvas, with the layers that the reader has switched on."""

from enum import IntEnum, StrEnum

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.gui.canvas.view import Colour, ViewerCanvas, colour_table
from fundus_viewer.gui.state.image_cache import Loaded
from fundus_viewer.gui.state.session import Session
from fundus_viewer.imaging.display import borders, circle_line, date_colours, etdrs_lines, onset_map, outline_colours
from fundus_viewer.measures.lesion import ETDRS_RADII_MM
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.frames import magnification
from fundus_viewer.study.records import IDENTITY
from fundus_viewer.study.terms import Modality
from fundus_viewer.workflows.analysis.outlines import doubt_map, lesion_probability
from fundus_viewer.workflows.review.corrections import carried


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
    def __init__(self, canvas: ViewerCanvas, session: Session) -> None:
        self.canvas = canvas
        self.session = session
        self.layers = {Layer.OUTLINE, Layer.CLASSES, Layer.LANDMARKS}
        self.hidden = False
        """All that lies over the image, while the key is held."""
        self.since = 0
        """The visit that new atrophy, flicker and side by side compare with."""
        self.brightness = 0.0
        self.contrast = 1.0
        self.preview: Mask | None = None
        """An outline to show instead of the stored one."""
        self.disc_draft: Mask | None = None
        self.discs_only = False
        self._covered: SeriesResult | None = None
        self._onset: Array | None = None
        canvas.relaid.connect(self.refresh)
        canvas.classes.colormap = colour_table({n + 1: _colour(class_rgb(n), 1) for n in range(100)})

    def fit(self) -> None:
        field = self.session.images.loaded(self.session.visit, self.session.series.modality).scan.field
        self.refresh()
        self.canvas.look_at(field.centre, field.shape)

    def refresh(self, one: VisitResult | None = None) -> None:
        """Show the visit in view or, for flicker, another."""
        session = self.session
        canvas = self.canvas
        one = one or session.current
        before = self._covered
        if before is not session.result:
            if before is None or before.series.modality is not session.series.modality:
                canvas.lesion.colormap = colour_table(inks_for(session.series.modality))
            self._covered = session.result
            self._onset = None
            canvas.cover(session.result.visits)
            if before and before.reference.visit.id != session.result.reference.visit.id:
                self.fit()  # the canvas's world is the reference's pixels
        loaded = session.images.loaded(one.visit, session.series.modality)
        canvas.show_image(one, loaded.scan.pixels, self._limits(loaded))
        layers = set() if self.hidden else {Layer.LANDMARKS} if self.discs_only else self.layers
        canvas.show(canvas.lesion, self._inked(one, layers) if layers else None)
        classes = session.classes_of(one) if Layer.CLASSES in layers else None
        canvas.show(canvas.classes, None if classes is None else classes + np.uint8(1))
        probability = self._probability(one) if Layer.DOUBT in layers else None
        if probability is None:
            canvas.show(canvas.doubt, None)
        else:
            doubt = cv2.convertScaleAbs(doubt_map(probability), alpha=255)
            canvas.show(canvas.doubt, doubt, loaded.scan.field.to_file(doubt.shape))
        self._show_onset(one, Layer.ONSET in layers)
        canvas.draw(canvas.guides, self._guides(one, set() if self.discs_only else layers))

    def _limits(self, loaded: Loaded) -> tuple[float, float]:
        """Contrast turns about the image's usual level, so that the retina stays as bright as it was."""
        (low, high) = loaded.limits
        usual = float(np.median(loaded.scan.pixels[::16, ::16]))
        shift = self.brightness * (high - low)
        return usual + (low - usual - shift) / self.contrast, usual + (high - usual - shift) / self.contrast

    def _probability(self, one: VisitResult) -> Array | None:
        answered = self.session.answered(one)
        planes = self.session.images.planes(answered)
        classes = answered.outline and answered.outline.classes
        if planes is None or (len(planes) > 1 and not classes):
            return None
        return lesion_probability(planes, classes if len(planes) > 1 else None)

    def _inked(self, one: VisitResult, layers: set[Layer]) -> Array:
        """Borders are drawn here: napari's own contours are thirty times slower."""
        session = self.session
        ink = np.zeros(one.visit.shape, np.uint8)
        width = self.canvas.line_width

        def trace(lines: list[Array], colour: Ink) -> None:
            cv2.polylines(ink, [np.rint(line).astype(np.int32) for line in lines], True, (int(colour),), width)

        preview = self.preview if one is session.current else None
        outline = one.mask() if preview is None or session.look else preview
        lesion = one.frame.counted(outline) if one.frame else outline
        if Layer.OUTLINE in layers:
            np.copyto(ink, lesion)
            if lesion is not outline:
                ink[outline & ~lesion] = Ink.APART
        since = session.result.visits[min(self.since, len(session.result.visits) - 1)]
        if Layer.NEW in layers and since.version and one.transform is not None and since.transform is not None:
            ink[lesion & ~carried(since, one)] = Ink.NEW
        if Layer.GHOST in layers and (previous := session.previous) and one is session.current:
            trace(borders(carried(previous, one)), Ink.GHOST)
        if Layer.RAW in layers and (probability := self._probability(one)) is not None:
            field = session.images.loaded(one.visit, session.series.modality).scan.field
            trace(borders(field.outline(probability)), Ink.RAW)
        if Layer.LANDMARKS in layers and self.disc_draft is not None:
            trace(borders(self.disc_draft), Ink.BORDER)
        elif Layer.LANDMARKS in layers:
            trace(session.images.disc_lines(one), Ink.DISC)
        if Layer.OUTLINE in layers:
            trace(borders(lesion), Ink.BORDER)
            if session.look:
                trace(borders(session.answered(one).mask() if preview is None else preview), Ink.GHOST)
        return ink

    def _show_onset(self, one: VisitResult, wanted: bool) -> None:
        result = self.session.result
        layer = self.canvas.onset
        if not (wanted and result.joined and one.transform is not None):
            self.canvas.show(layer, None)
            return
        if self._onset is None:
            joined = result.joined
            outlines = [(other.counted(), other.transform) for other in joined if other.transform is not None]
            colours = date_colours(result.timeline(joined)).tolist()
            layer.colormap = colour_table({n: (red, green, blue, 1) for n, (red, green, blue) in enumerate(colours, 1)})
            self._onset = onset_map(outlines, result.reference.visit.shape)
        self.canvas.show(layer, self._onset, one.transform)

    def _guides(self, one: VisitResult, layers: set[Layer]) -> list[Array]:
        """The fovea with the circle that it may lie in, the ETDRS grid, and the dividing line."""
        frame = one.frame
        lines = []
        if frame and frame.fovea and layers & {Layer.LANDMARKS, Layer.GRID}:
            arm = max(self.session.result.reference.visit.shape) / 85
            around = [np.array([(-arm, 0), (arm, 0)]), np.array([(0, -arm), (0, arm)])]
            if frame.scale and Layer.GRID in layers:
                around += [line * 1000 / (frame.scale.x, frame.scale.y) for line in etdrs_lines(ETDRS_RADII_MM)]
            if frame.fovea.error_px:  # drawn in the reference's pixels, it stays put from visit to visit
                around.append(circle_line(frame.fovea.error_px / magnification(frame.matrix or IDENTITY)))
            from_reference = np.linalg.inv(frame.to_reference)[:2, :2].T
            lines = [line @ from_reference + frame.fovea.point for line in around]
        if frame and frame.divider and Layer.OUTLINE in layers:
            lines.append(np.array(frame.divider))
        return lines
