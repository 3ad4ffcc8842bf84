"""A square window on a scan, for work around one place such as the disc."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Point
from fundus_viewer.imaging.basics import sample
from fundus_viewer.imaging.field import Field


@dataclass(frozen=True)
class Window:
    """`span` pixels of the file across, seen as `side` × `side` pixels."""

    centre: Point
    span: float
    side: int
    turn: float = 0.0
    """In radians."""
    squeeze: float = 1.0
    """How many times narrower than they are things appear."""
    lean: float = 0.0
    """A further turn of what has been squeezed, in radians."""

    @property
    def to_file(self) -> Affine:
        linear = _rotation(self.turn - self.lean) @ np.diag([self.squeeze, 1]) @ _rotation(self.lean)
        linear *= self.span / self.side
        return np.vstack([np.column_stack([linear, self.centre - linear.sum(1) * (self.side - 1) / 2]), (0, 0, 1)])

    def view(self, image: Array) -> Array:
        """Averaged down from a finer sampling, so that a large image does not alias."""
        fine = max(round(self.span / self.side), 1)
        side = self.side * fine
        sampled = sample(image, replace(self, side=side).to_file, (side, side))
        return cv2.resize(sampled, (self.side, self.side), interpolation=cv2.INTER_AREA)

    def share(self, mask: Mask) -> Array:
        """How much of each of the window's pixels a mask covers."""
        return self.view(mask.view(np.uint8) * np.uint8(255)).astype(np.float32) / 255

    def over_field(self, plane: Array, field: Field) -> Array:
        """A plane of this window as a view of the whole field, at the window's resolution or the file's."""
        shape = field.view_shape(round(max(field.shape) * min(self.side / self.span, 1)))
        return sample(plane, np.linalg.solve(self.to_file, field.to_file(shape)), shape)


def _rotation(angle: float) -> Array:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
