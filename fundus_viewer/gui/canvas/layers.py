"""The napari viewer that draws a pane's images.

Moving a napari layer takes longer than a step between visits may. So the layers stay put on one *sheet* that
covers the series, as fine as the zoom needs, and each picture is resampled onto it through its alignment.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import cv2
import numpy as np
from napari.components import ViewerModel
from napari.layers import Image
from napari.qt import QtViewer
from PySide6.QtCore import Qt

from fundus_viewer.arrays import Affine, Array, Pixels
from fundus_viewer.gui.canvas.camera import scale_of
from fundus_viewer.imaging.basics import sample
from fundus_viewer.study.frames import move

SWAP = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]])
"""napari's points are (row, column)."""

LARGEST_SHEET = 4096


class Picture(NamedTuple):
    """An image, in grey or RGB."""

    pixels: Pixels
    from_world: Affine
    limits: tuple[float, float] = (0, 255)
    """The values that are shown as black and as white."""
    opacity: float = 1.0


class Tint(NamedTuple):
    """A map that is laid over the images. Each of its 8-bit values stands for a row of RGBA in `colours`."""

    values: Array
    from_world: Affine
    colours: Array


def warm_up() -> None:
    """napari's first layer takes a third of a second to read its table of units. Any thread may do that."""
    Image(np.zeros((2, 2, 3), np.uint8), rgb=True)


class ImageLayers:
    def __init__(self) -> None:
        self.viewer = ViewerModel()
        self.widget = QtViewer(self.viewer, show_welcome_screen=False)
        self.image = self.viewer.add_image(
            np.zeros((2, 2, 3), np.uint8), name="Image", interpolation2d="linear", rgb=True
        )
        self.tint: Any = None
        """It is made when it is first needed, since each layer delays the first eye."""
        self._sheet = np.eye(3)
        self._shape: tuple[int, ...] = (2, 2)
        self._finest = 1.0
        self._extent = (np.zeros(2), np.ones(2))
        # napari's own keys delete, transform and roll layers, and it would open dropped files itself.
        for part in (self.widget, self.widget.canvas.native):
            part.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            part.setAcceptDrops(False)

    def cover(self, images: Sequence[tuple[tuple[int, ...], Affine]]) -> None:
        """Make the sheet hold images of these shapes, each with its transform from the world."""
        corners = []
        finest = []
        for (rows, columns), from_world in images:
            to_world = np.linalg.inv(from_world)
            corners += [move(to_world, corner) for corner in product((0, columns), (0, rows))]
            finest.append(scale_of(to_world))
        self._extent = np.floor(np.min(corners, axis=0)), np.ceil(np.max(corners, axis=0))
        self._finest = max(min(finest) if min(finest) < 0.8 else 1, np.ptp(corners, axis=0).max() / LARGEST_SHEET)

    def look(self, centre: Array, zoom: float) -> bool:
        """Whether the sheet has changed, so that the pictures must be shown again."""
        camera = self.viewer.scene.camera
        camera.center = tuple(centre[::-1].tolist())
        camera.zoom = zoom
        low, high = self._extent
        to_a_dot = 1 / (self._finest * zoom * self.widget.devicePixelRatio())
        step = self._finest * 2 ** max(np.floor(np.log2(to_a_dot)), 0)
        sheet = np.array([[step, 0, low[0]], [0, step, low[1]], [0, 0, 1]])
        shape = tuple(np.ceil((high - low)[::-1] / step).astype(int).tolist())
        changed = shape != self._shape or not np.array_equal(sheet, self._sheet)
        self._sheet = sheet
        self._shape = shape
        return changed

    def show_pictures(self, first: Picture, *others: Picture) -> None:
        shown = self._laid(first)
        for other in others:
            shown = cv2.addWeighted(shown, 1 - other.opacity, self._laid(other), other.opacity, 0)
        self._fill(self.image, shown)

    def _laid(self, picture: Picture) -> Array:
        from_sheet = picture.from_world @ self._sheet
        step = max(round(scale_of(from_sheet)), 1)
        small = cv2.resize(picture.pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
        black, white = picture.limits
        gain = 255 / (white - black)
        stretched = cv2.addWeighted(small, gain, small, 0, -gain * black, dtype=cv2.CV_8U)
        small_to_file = np.array([[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2], [0, 0, 1]])
        laid = sample(stretched, np.linalg.solve(small_to_file, from_sheet), self._shape)
        return laid if laid.ndim == 3 else cv2.cvtColor(laid, cv2.COLOR_GRAY2RGB)

    def show_tints(self, tints: Sequence[Tint]) -> None:
        """Where they overlap, the later one shows."""
        if not tints:
            if self.tint and self.tint.visible:
                self.tint.visible = False
            return
        shown = np.zeros((*self._shape, 4), np.uint8)
        for tint in tints:
            flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST
            values = cv2.warpAffine(tint.values, (tint.from_world @ self._sheet)[:2], self._shape[::-1], flags=flags)
            coloured = cv2.LUT(cv2.merge([values] * 4), tint.colours[:, None])
            cv2.copyTo(coloured, coloured[..., 3].copy(), shown)
        if self.tint is None:
            self.tint = self.viewer.add_image(shown, name="Maps", rgb=True, interpolation2d="linear")
        self._fill(self.tint, shown)
        self.tint.visible = True

    def _fill(self, layer: Any, data: Array) -> None:
        to_world = SWAP @ self._sheet @ SWAP
        if not np.array_equal(layer.affine.affine_matrix, to_world):
            layer.affine = to_world
        if layer.data.shape == data.shape:
            layer.data[...] = data
            layer.refresh(thumbnail=False, extent=False, highlight=False)
        else:
            layer.data = data
