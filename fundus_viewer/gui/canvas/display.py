"""Show a visit in a pane, with the layers that the reader has switched on."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.gui.canvas import colours
from fundus_viewer.gui.canvas.camera import scale_of
from fundus_viewer.gui.canvas.drawings import WHITE, Drawing
from fundus_viewer.gui.canvas.layers import Picture, Tint
from fundus_viewer.gui.canvas.view import ViewerCanvas
from fundus_viewer.gui.state.image_cache import Loaded
from fundus_viewer.gui.state.place import transform_of
from fundus_viewer.gui.state.scene import Scene
from fundus_viewer.gui.state.view_settings import Layer
from fundus_viewer.imaging.display import (
    circle_line,
    date_colours,
    etdrs_lines,
    moved_lines,
    onset_map,
    outline_colours,
    smooth_borders,
)
from fundus_viewer.measures.lesion import ETDRS_RADII_MM
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.workflows.analysis.outlines import doubt_map, lesion_probability
from fundus_viewer.workflows.review.corrections import carried
from fundus_viewer.workflows.review.counterparts import Counterpart, disagreement

FOVEA_ARM_SHARE = 1 / 85
IN_EVERY_PANE = frozenset({Layer.OUTLINE, Layer.LANDMARKS, Layer.GRID})


class Mode(Enum):
    READING = auto()
    METHODS = auto()
    DISC = auto()


class Subject(NamedTuple):
    """A visit, and where it lies in the canvas's world."""

    result: SeriesResult
    one: VisitResult
    from_world: Affine

    @staticmethod
    def of(result: SeriesResult, one: VisitResult) -> Subject:
        return Subject(result, one, transform_of(one))


class Display:
    def __init__(self, canvas: ViewerCanvas, scene: Scene) -> None:
        self.canvas = canvas
        self.session, self.settings, self._prognosis, self._others = scene
        self.mode = Mode.READING
        self.other: Subject | None = None
        """What to show in place of the visit in view."""
        self.backdrop: Counterpart | None = None
        """An image of another modality, to show under the visit's outline in place of its own."""
        self.preview: Mask | None = None
        """An outline to show in place of the stored one or, during a look, of the method's."""
        self.candidate: Mask | None = None
        """An outline to show beside the stored one."""
        self.second_name = ""
        """Whose outline the second line is."""
        self.disc_draft: Mask | None = None
        self.shows_classes = False
        self._covered: object = None
        self._onset: tuple[SeriesResult, Tint] | None = None
        canvas.relaid.connect(self.refresh)

    @property
    def subject(self) -> Subject:
        return self.other or Subject.of(self.session.result, self.session.current)

    def _loaded(self, subject: Subject) -> Loaded:
        return self.session.images.to_show(subject.one.visit, subject.result.series.modality)

    @property
    def fault(self) -> str:
        """Why there is no image."""
        other = self.backdrop
        return self._loaded(Subject.of(other.series, other.shown) if other else self.subject).fault

    def fit(self) -> None:
        subject = self.subject
        field = self._loaded(subject).scan.field
        to_world = np.linalg.inv(subject.from_world)
        rows, columns = np.array(field.shape) * scale_of(to_world)
        x, y = moved_lines([np.array([field.centre])], to_world)[0][0]
        self._cover(subject)
        self.canvas.camera.fit((x, y), columns, rows)

    def _cover(self, subject: Subject) -> bool:
        """Make the sheet hold the whole series. Says whether it had to change."""
        own = self.session.result
        covered = [(one.visit.shape, transform_of(one)) for one in own.visits]
        if subject.result.series.id != own.series.id:
            covered = [(subject.one.visit.shape, subject.from_world)]
        if self.backdrop:
            covered.append((self.backdrop.shown.visit.shape, self._picture_of(self.backdrop).from_world))
        key = [(shape, transform.tobytes()) for shape, transform in covered]
        if key == self._covered:
            return False
        self._covered = key
        self.canvas.layers.cover(covered)
        return True

    def refresh(self) -> None:
        canvas = self.canvas
        if not canvas.isVisible():
            return
        subject = self.subject
        if self._cover(subject):
            canvas.layers.look(canvas.camera.centre, canvas.camera.zoom(canvas.width(), canvas.height()))
        canvas.to_visit = subject.from_world
        canvas.um_per_px = subject.one.frame and subject.one.frame.um_per_px
        canvas.layers.show_pictures(*self._pictures(subject))
        layers = self.layers
        canvas.layers.show_tints(list(self._tints(subject, layers)))
        canvas.draw("layers", *self._outlines(subject, layers), *self._landmarks(subject, layers))
        canvas.surface.update()

    def _pictures(self, subject: Subject) -> list[Picture]:
        if self.backdrop:
            return [self._picture_of(self.backdrop)]
        blended = self._others.linked(self.settings.beside) if self.settings.blend and not self.other else None
        over = [self._picture_of(blended)._replace(opacity=self.settings.blend)] if blended else []
        return [self._picture(subject), *over]

    def _picture(self, subject: Subject) -> Picture:
        loaded = self._loaded(subject)
        return Picture(loaded.scan.pixels, subject.from_world, self.settings.limits(*loaded.levels))

    def _picture_of(self, other: Counterpart) -> Picture:
        assert other.transform is not None
        return self._picture(Subject(other.series, other.shown, other.transform @ self.subject.from_world))

    @property
    def layers(self) -> frozenset[Layer]:
        if self.settings.hidden:
            return frozenset()
        if self.mode is Mode.DISC:
            return frozenset({Layer.LANDMARKS})
        is_own_image = self.other is None and self.backdrop is None
        return self.settings.layers if is_own_image else self.settings.layers & IN_EVERY_PANE

    # Maps

    def _tints(self, subject: Subject, layers: frozenset[Layer]) -> Iterator[Tint]:
        one = subject.one
        if Layer.SLAB in layers and (found := self._others.slab()):
            slab, onto = found
            yield Tint(slab, subject.from_world if onto is None else onto @ subject.from_world, colours.SLAB_TABLE)
        classes = self.session.classes_of(one) if self.shows_classes and layers and not self.other else None
        if classes is not None:
            yield Tint(classes + np.uint8(1), subject.from_world, colours.CLASS_TABLE)
        if Layer.ONSET in layers and subject.result.joined and one.transform is not None:
            yield self._onset_of(subject.result)
        speeds = self._prognosis.speed_map() if Layer.SPEED in layers and one.transform is not None else None
        if speeds is not None:
            yield Tint(colours.speed_levels(speeds), np.eye(3), colours.SPEED_TABLE)
        probability = self._probability(one) if Layer.DOUBT in layers else None
        if probability is not None:
            doubt = cv2.convertScaleAbs(doubt_map(probability), alpha=255)
            to_file = self._loaded(subject).scan.field.to_file(doubt.shape)
            yield Tint(doubt, np.linalg.solve(to_file, subject.from_world), colours.DOUBT_TABLE)

    def _probability(self, one: VisitResult) -> Array | None:
        answered = self.session.answered(one)
        planes = self.session.images.planes(answered)
        classes = answered.outline and answered.outline.classes
        if planes is None or (len(planes) > 1 and not classes):
            return None
        return lesion_probability(planes, classes if len(planes) > 1 else None)

    def _onset_of(self, result: SeriesResult) -> Tint:
        if self._onset is None or self._onset[0] is not result:
            joined = result.joined
            onset = onset_map([(one.counted(), transform_of(one)) for one in joined], result.reference.visit.shape)
            table = colours.table_of(255 * date_colours(result.timeline(joined)), 0.75)
            self._onset = result, Tint(onset.clip(max=255).astype(np.uint8), np.eye(3), table)
        return self._onset[1]

    # Lines

    @property
    def new_since(self) -> VisitResult | None:
        """The earlier visit that new atrophy is counted from."""
        session = self.session
        other = session.compared(self.settings.since)
        if other is None or other.version is None or not session.is_earlier(other):
            return None
        return None if other.transform is None or session.current.transform is None else other

    def _outlines(self, subject: Subject, layers: frozenset[Layer]) -> Iterator[Drawing]:
        session = self.session
        one = subject.one
        lesion_colour, second_colour = outline_colours(
            (self.backdrop.series if self.backdrop else subject.result).series.modality
        )
        if Layer.NEW in layers and (earlier := self.new_since):
            yield Drawing(smooth_borders(one.counted() & ~carried(earlier, one)), colours.NEW, fill=0.55, width=0)
        other = self._others.linked(self.settings.beside) if Layer.DISAGREEMENT in layers else None
        if other and (differing := disagreement(one, other)):
            for mask, colour in zip(differing, (colours.ONLY_HERE, colours.ONLY_THERE), strict=True):
                yield Drawing(smooth_borders(mask), colour, fill=0.5, width=0)
        if Layer.GHOST in layers and (previous := session.previous):
            onto = transform_of(one) @ np.linalg.inv(transform_of(previous))
            yield Drawing(moved_lines(session.images.lines(previous).counted, onto), second_colour, dashed=True)
        if Layer.FORECAST in layers and one.transform is not None:
            for ahead, colour in zip(self._prognosis.forecast_lines(), colours.FORECASTS, strict=False):
                yield Drawing(moved_lines(ahead, one.transform), colour, dashed=True, shadow=True)
        if Layer.RAW in layers and (probability := self._probability(one)) is not None:
            yield Drawing(smooth_borders(self._loaded(subject).scan.field.outline(probability)), colours.RAW)
        if Layer.OUTLINE not in layers:
            return
        looked_at = session.look is not None and one is session.current and not self.other
        lines = session.images.lines(one)
        previewed = None if self.preview is None else smooth_borders(self.preview)
        yield Drawing(lines.apart, colours.DISC, fill=0.2, width=0)
        own = lines.counted if looked_at or previewed is None else previewed
        yield Drawing(own, lesion_colour, fill=self.settings.fill, shadow=True)
        if looked_at:
            theirs = session.images.lines(session.answered(one)).counted
            yield Drawing(theirs if previewed is None else previewed, second_colour, width=1.8)
        elif self.candidate is not None:
            yield Drawing(smooth_borders(self.candidate), second_colour, width=1.8)

    def _landmarks(self, subject: Subject, layers: frozenset[Layer]) -> Iterator[Drawing]:
        """The disc, the fovea with the circle that it may lie in, the ETDRS grid, and the dividing line."""
        frame = subject.one.frame
        if Layer.LANDMARKS in layers and self.disc_draft is not None:
            yield Drawing(smooth_borders(self.disc_draft), outline_colours(subject.result.series.modality)[0], width=2)
        elif Layer.LANDMARKS in layers:
            strong = self.mode is Mode.DISC
            yield Drawing(self.session.images.disc_lines(subject.one), colours.DISC, width=2 if strong else 1)
        if self.mode is Mode.DISC or frame is None:
            return
        if frame.divider and Layer.OUTLINE in layers:
            yield Drawing([np.array(frame.divider)], WHITE, closed=False, dashed=True)
        if frame.fovea is None or not layers & {Layer.LANDMARKS, Layer.GRID}:
            return
        around_fovea = np.linalg.inv(frame.to_reference)  # drawn in the reference's pixels, they stay put
        around_fovea[:2, 2] = frame.fovea.point
        arm = FOVEA_ARM_SHARE * max(subject.result.reference.visit.shape)
        cross = [np.array([(-arm, 0), (arm, 0)]), np.array([(0, -arm), (0, arm)])]
        yield Drawing(moved_lines(cross, around_fovea), WHITE, closed=False, shadow=True)
        if frame.fovea.error_px:
            circle = circle_line(frame.fovea.error_px / scale_of(around_fovea))
            yield Drawing(moved_lines([circle], around_fovea), WHITE, opacity=0.55, width=1, dashed=True)
        if frame.scale and Layer.GRID in layers:
            grid = [line * 1000 / (frame.scale.x, frame.scale.y) for line in etdrs_lines(ETDRS_RADII_MM)]
            yield Drawing(moved_lines(grid, around_fovea), WHITE, closed=False, opacity=0.7, width=1)
