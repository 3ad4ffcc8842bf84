"""The napari canvas. Its world is the reference visit's pixels; each visit is laid on it by its alignment."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from napari.components import ViewerModel
from napari.qt import QtViewer
from napari.utils.colormaps import DirectLabelColormap
from PySide6.QtCore import QEvent, QObject, QPointF, Qt, QTimer
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QWidget

from fundus_viewer.arrays import Affine, Array, Point
from fundus_viewer.gui.shelf import Loaded
from fundus_viewer.gui.widgets import BLUE
from fundus_viewer.study.frames import move

SWAP = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]])
"""napari's points are (row, column)."""

EMPTY = np.zeros((2, 2), np.uint8)
Colour = tuple[float, float, float, float]


class Tool(Protocol):
    """What the left mouse button does. Points are in the shown visit's own pixels."""

    pans: bool
    """Whether dragging moves the image, as the other buttons always do."""

    def cursor(self) -> QCursor: ...
    def drag(self, points: Sequence[Point]) -> None: ...
    def finish(self, points: Sequence[Point]) -> None: ...


class Canvas(QObject):
    def __init__(self, lesion_colours: dict[int, Colour]) -> None:
        super().__init__()
        self.viewer = viewer = ViewerModel()
        self.widget = QtViewer(viewer, show_welcome_screen=False)
        self.tool: Tool | None = None
        self.to_visit: Affine = np.eye(3)
        self.shape: tuple[int, ...] = EMPTY.shape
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
        self.lesion = viewer.add_labels(EMPTY, name="Lesion", opacity=1, colormap=colour_table(lesion_colours))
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

    def show_image(self, loaded: Loaded, transform: Affine | None, limits: tuple[float, float]) -> None:
        self.to_visit = np.eye(3) if transform is None else transform
        pixels, self.shape = loaded.scan.pixels, loaded.scan.pixels.shape[:2]
        layer, other = (self.grey, self.colour) if pixels.ndim == 2 else (self.colour, self.grey)
        self.show(other, None)
        self.show(layer, pixels)
        if tuple(layer.contrast_limits) != limits:
            layer.contrast_limits = limits

    def show(self, layer: Any, data: Array | None, to_visit: Affine | None = None) -> None:
        """None hides the layer. `to_visit` leads from the data's points to the visit's, if they differ."""
        if data is None:
            if layer.visible:
                layer.visible = False
            return
        to_world = SWAP @ np.linalg.solve(self.to_visit, np.eye(3) if to_visit is None else to_visit) @ SWAP
        if not np.array_equal(layer.affine.affine_matrix, to_world):
            layer.affine = to_world
        if layer.data is not data:
            layer.data = data
        if not layer.visible:
            layer.visible = True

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
        camera, size = self.viewer.scene.camera, abs(np.linalg.det(back)) ** 0.5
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
        self.guides.edge_width, self.pen.edge_width = 1.2 / self.zoom, 1.8 / self.zoom
        self.use(self.tool)

    # The mouse

    def use(self, tool: Tool | None) -> None:
        self.tool = tool
        self.surface.setCursor(tool.cursor() if tool else Qt.CursorShape.OpenHandCursor)

    def _on_drag(self, _: ViewerModel, event: Any) -> Iterator[None]:
        tool, camera = self.tool if event.button == 1 else None, self.viewer.scene.camera
        points, start, centre = (
            [move(self.to_visit, event.position[::-1])],
            np.array(event.pos),
            np.array(camera.center[-2:]),
        )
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
