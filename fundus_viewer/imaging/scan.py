"""One visit's image as methods receive it."""

import datetime
from dataclasses import dataclass

import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Pixels
from fundus_viewer.imaging.basics import log_ratio, unit_range
from fundus_viewer.imaging.field import Field, find_field
from fundus_viewer.study.terms import Eye, Modality


@dataclass(frozen=True, eq=False)
class Light:
    surface: Array
    """The level of healthy retina in log units, as a small view."""
    contrast: float
    """How far from it the plainest lesion lies."""


@dataclass(frozen=True, eq=False)
class Scan:
    pixels: Pixels
    """The image as it was given: uint8 or uint16, grey or RGB."""
    modality: Modality
    """What the image is said to be."""
    field: Field
    """The pixels that show retina."""
    transform: Affine | None = None
    """From the reference visit's points to this one's. None if it is not aligned."""
    disc: Mask | None = None
    """The optic disc with its crescent, where no lesion can be."""
    light: Light | None = None
    """Set by `illumination.even_out`."""
    date: datetime.date | None = None
    """The day of the visit, if it is known."""
    um_per_px: float | None = None
    """The scale of `pixels`, if it is known."""
    eye: Eye | None = None
    """Which eye it is said to be, if that is known."""

    @staticmethod
    def of(pixels: Pixels, modality: Modality, transform: Affine | None = None) -> Scan:
        return Scan(pixels, modality, find_field(pixels), transform)

    def view(self, shape: tuple[int, ...]) -> Array:
        """The field's bounding box at the given size, as float32 on [0, 1]."""
        return unit_range(self.field.view(self.pixels, shape))

    def log_ratio(self, shape: tuple[int, ...]) -> Array:
        return log_ratio(self.view(shape), self.field.inside(shape))

    def retina(self, shape: tuple[int, ...]) -> Mask:
        """The pixels of a view where there can be lesion."""
        inside = self.field.inside(shape)
        if self.disc is not None:
            inside &= self.field.view(self.disc.view(np.uint8), shape) == 0
        return inside
