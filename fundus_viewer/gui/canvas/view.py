"""The napari canvas. Its world is the reference visit's pixels.

Moving a napari layer takes longer than a step between visits may. So the layers stay put on one *sheet* that
covers the series, as fine as the zoom needs, and each visit is resampled onto it through its alignment.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, Protocol

import cv2
import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.qt import QtViewer
from napari.utils.colormaps import DirectLabelColormap
from PySide6.QtCore import QEvent, QObject, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QWidget

from fundus_viewer.arrays import Affine, Array, Pixels, Point
from fundus_viewer.gui.widgets import BLUE
from fundus_viewer.measures.series import VisitResult
from fundus_viewer.study.frames import move

SWAP = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]])
"""napari's points are (row, column)."""

LARGEST_SHEET = 4096
EMPTY = np.zeros((2, 2), np.uint8)
Colour = tuple[float, float, float, float]


class Tool(Protocol):
    """What the left mouse button does. Points are in the shown visit's own pixels."""

    pans: bool
    """Whether dragging moves the image, as the other buttons always do."""

    def cursor(self) -> QCursor: ...
    def drag(self, points: Sequence[Point]) -> None: ...
    def finish(self, points: Sequence[Point]) -> None: ...


def _transform_of(visit: VisitResult) -> Affine:
    return np.eye(3) if visit.transform is None else visit.transform


class ViewerCanvas(QObject):
    relaid = Signal()
    """The sheet has changed, and the layers must be shown again."""

    def __init__(self) -> None:
        super().__init__()
        self.viewer = viewer = ViewerModel()
        self.widget = QtViewer(viewer, show_welcome_screen=False)
        self.tool: Tool | None = None
        self.to_visit: Affine = np.eye(3)
        self.shape: tuple[int, ...] = EMPTY.shape
        self._sheet = np.eye(3)
        self._sheet_shape = self.shape
        self._finest = 1.0
        self._extent = (np.zeros(2), np.ones(2))
        self._close_up = False
        self.grey = viewer.add_image(EMPTY, name="Image", contrast_limits=(0, 255), interpolation2d="linear")
        self.colour = viewer.add_image(
            np.zeros((2, 2, 3), np.uint8), name="Photograph", rgb=True, interpolation2d="linear", visible=False
        )
        self.classes = viewer.add_labels(EMPTY, name="Classes", opacity=0.22, visible=False)
        self.doubt = viewer.add_image(
            EMPTY,
            name="Doubt",
            colormap="magenta",
            contrast_limits=(50, 300),
            blending="additive",
            interpolation2d="linear",
            visible=False,
        )
        self.onset = viewer.add_labels(EMPTY, name="Onset", opacity=0.75, visible=False)
        self.lesion = viewer.add_labels(EMPTY, name="Lesion", opacity=1)
        self.guides = viewer.add_vectors(
            None, ndim=2, name="Guides", edge_color="white", vector_style="line", opacity=0.7
        )
        self.pen = viewer.add_vectors(None, ndim=2, name="Pen", edge_color=BLUE, vector_style="line", opacity=1)
        viewer.layers.selection.clear()
        viewer.scene.camera.mouse_pan = False
        for callbacks in (
            viewer.mouse_drag_callbacks,
            viewer.mouse_wheel_callbacks,
            viewer.mouse_double_click_callbacks,
        ):
            callbacks.clear()
        viewer.mouse_drag_callbacks.append(self._on_drag)
        viewer.scene.camera.events.zoom.connect(self._on_zoom)
        # napari's own keys delete, transform and roll layers, and it would open dropped files itself.
        self.surface: QWidget = self.widget.canvas.native
        for part in (self.widget, self.surface):
            part.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            part.setAcceptDrops(False)
            part.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        return event.type() in (QEvent.Type.KeyPress, QEvent.Type.KeyRelease)

    def close(self) -> None:
        self.widget.close()

    # What is shown

    def cover(self, visits: Sequence[VisitResult]) -> None:
        """Make the sheet hold all these visits."""
        corners = []
        finest = []
        for one in visits:
            back = np.linalg.inv(_transform_of(one))
            rows, columns = one.visit.shape
            corners += [move(back, corner) for corner in product((0, columns), (0, rows))]
            finest.append(abs(np.linalg.det(back)) ** 0.5)
        self._extent = np.floor(np.min(corners, axis=0)), np.ceil(np.max(corners, axis=0))
        self._finest = max(min(finest) if min(finest) < 0.8 else 1, np.ptp(corners, axis=0).max() / LARGEST_SHEET)
        self._lay_sheet()

    def _lay_sheet(self) -> bool:
        """Whether it has changed."""
        low, high = self._extent
        step = self._finest * 2 ** max(
            np.floor(np.log2(1 / (self._finest * self.zoom * self.surface.devicePixelRatio()))), 0
        )
        sheet = np.array([[step, 0, low[0]], [0, step, low[1]], [0, 0, 1]])
        shape = tuple(np.ceil((high - low)[::-1] / step).astype(int).tolist())
        changed = shape != self._sheet_shape or not np.array_equal(sheet, self._sheet)
        changed |= self._close_up != (self.zoom * step > 1.3)
        self._sheet = sheet
        self._sheet_shape = shape
        self._close_up = self.zoom * step > 1.3
        return changed

    @property
    def line_width(self) -> int:
        """For outlines, in the visit's pixels: thin close up, and never so thin that they break."""
        return max(round(self.coarseness * (1 if self._close_up else 2)), 1)

    @property
    def sheet_to_visit(self) -> Affine:
        return self.to_visit @ self._sheet

    @property
    def coarseness(self) -> float:
        """The visit's pixels to one of the sheet."""
        return float(abs(np.linalg.det(self.sheet_to_visit)) ** 0.5)

    def show_image(self, one: VisitResult, pixels: Pixels, limits: tuple[float, float]) -> None:
        """From here on, points and data are in this visit's pixels."""
        self.to_visit = _transform_of(one)
        self.shape = one.visit.shape
        layer, other = (self.grey, self.colour) if pixels.ndim == 2 else (self.colour, self.grey)
        step = max(round(self.coarseness), 1)
        gain = 255 / (limits[1] - limits[0])
        small = cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        shown = cv2.addWeighted(small, gain, small, 0, -gain * limits[0], dtype=cv2.CV_8U)
        self.show(other, None)
        self.show(layer, shown, np.array([[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2], [0, 0, 1]]))

    def show(self, layer: Any, data: Array | None, to_visit: Affine | None = None) -> None:
        """None hides the layer. `to_visit` leads from the data's points to the visit's, if they differ."""
        if data is None:
            if layer.visible:
                layer.visible = False
            return
        to_data = self.sheet_to_visit if to_visit is None else np.linalg.solve(to_visit, self.sheet_to_visit)
        flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_NEAREST if isinstance(layer, Labels) else cv2.INTER_LINEAR)
        laid = cv2.warpAffine(data, to_data[:2], self._sheet_shape[::-1], flags=flags)
        to_world = SWAP @ self._sheet @ SWAP
        if not np.array_equal(layer.affine.affine_matrix, to_world):
            layer.affine = to_world
        if (layer.data.shape, layer.data.dtype) == (laid.shape, laid.dtype):
            layer.data[...] = laid
            layer.refresh(thumbnail=False, extent=False, highlight=False)
        else:
            layer.data = laid
        if not layer.visible:
            layer.visible = True

    def paint(self, line: Sequence[Point], width: float, ink: int) -> None:
        """A stroke under way, on the lesion layer."""
        points = np.rint([move(np.linalg.inv(self.sheet_to_visit), point) for point in line]).astype(np.int32)
        cv2.polylines(self.lesion.data, [points], False, (ink,), max(round(width / self.coarseness), 1))
        self.lesion.refresh(thumbnail=False, extent=False, highlight=False)

    def draw(self, layer: Any, lines: Sequence[Array]) -> None:
        """Open lines of (x, y) in the visit's pixels."""
        back = np.linalg.inv(self.to_visit)
        world = [(np.asarray(line, float) @ back[:2, :2].T + back[:2, 2])[:, ::-1] for line in lines if len(line) > 1]
        vectors = np.concatenate(
            [np.zeros((0, 2, 2)), *(np.stack([w[:-1], np.diff(w, axis=0)], axis=1) for w in world)]
        )
        if vectors.shape != layer.data.shape or not np.allclose(vectors, layer.data, atol=0.01):
            layer.data = vectors

    # The camera

    @property
    def zoom(self) -> float:
        """Screen pixels to one of the reference."""
        return float(self.viewer.scene.camera.zoom)

    def look_at(self, centre: Point, shape: Sequence[float]) -> None:
        """Fit so many rows and columns of the visit, around a point of it."""
        back = np.linalg.inv(self.to_visit)
        camera = self.viewer.scene.camera
        size = abs(np.linalg.det(back)) ** 0.5
        camera.center = move(back, centre)[::-1]
        camera.zoom = 0.97 * min(self.surface.height() / shape[0], self.surface.width() / shape[1]) / size

    def on_screen(self, point: Point) -> QPointF:
        """Where a point of the visit lies on the canvas."""
        x, y = move(np.linalg.inv(self.to_visit), point)
        row, column = self.viewer.scene.camera.center[-2:]
        return QPointF(
            self.surface.width() / 2 + (x - column) * self.zoom, self.surface.height() / 2 + (y - row) * self.zoom
        )

    def _on_zoom(self) -> None:
        self.guides.edge_width = 1.2 / self.zoom
        self.pen.edge_width = 1.8 / self.zoom
        self.use(self.tool)
        if self._lay_sheet():
            self.relaid.emit()

    # The mouse

    def use(self, tool: Tool | None) -> None:
        self.tool = tool
        self.surface.setCursor(tool.cursor() if tool else Qt.CursorShape.OpenHandCursor)

    def _on_drag(self, _: ViewerModel, event: Any) -> Iterator[None]:
        tool = self.tool if event.button == 1 else None
        camera = self.viewer.scene.camera
        points = [move(self.to_visit, event.position[::-1])]
        start = np.array(event.pos)
        centre = np.array(camera.center[-2:])
        panned = False
        if tool and not tool.pans:
            tool.drag(points)
        yield
        while event.type == "mouse_move":
            if tool and not tool.pans:
                points.append(move(self.to_visit, event.position[::-1]))
                tool.drag(points)
            elif panned := panned or np.hypot(*(event.pos - start)) > 4:
                camera.center = tuple(centre - (event.pos - start)[::-1] / self.zoom)
            yield
        if tool and not panned:
            last = [] if tool.pans else [move(self.to_visit, event.position[::-1])]
            QTimer.singleShot(0, self, lambda: tool.finish(points + last))  # so that napari sees no refusal


def colour_table(colours: dict[int, Colour]) -> DirectLabelColormap:
    clear: dict[Any, Colour] = dict.fromkeys((None, 0), (0, 0, 0, 0))
    return DirectLabelColormap(color_dict=clear | colours)
