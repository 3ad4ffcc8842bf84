"""The colours of what lies over an image. They stay apart for colour-blind readers, and none is orange."""

from collections.abc import Sequence

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.gui.canvas.drawings import Rgb
from fundus_viewer.imaging.display import date_colours

NEW = (235, 90, 200)
RAW = (204, 121, 167)
DISC = (0, 200, 150)
ADDED = (90, 230, 170)
REMOVED = (235, 90, 200)
FORECASTS = ((255, 255, 255), (230, 190, 220), (204, 121, 180))
"""For one, two and three years on."""
FASTEST_MM_A_YEAR = 0.4
"""The top of the scale of speeds: the usual 0.13 and over two standard deviations of 0.11 (PMC8558522)."""
ONLY_HERE = NEW
ONLY_THERE = (86, 180, 233)
PEN = (86, 180, 233)
CLASSES = ((0, 114, 178), (204, 121, 167), (240, 228, 66), (0, 158, 115), (86, 180, 233), (255, 255, 255))


def class_rgb(number: int) -> Rgb:
    return CLASSES[number % len(CLASSES)]


def table_of(colours: Sequence[Rgb] | Array, opacity: float) -> Array:
    """RGBA for the values from 1 on. 0 is clear."""
    table = np.zeros((256, 4), np.uint8)
    table[1 : len(colours) + 1, :3] = np.asarray(colours)[:255]
    table[1 : len(colours) + 1, 3] = round(255 * opacity)
    return table


CLASS_TABLE = table_of([class_rgb(number) for number in range(100)], 0.2)
DOUBT_TABLE = table_of([NEW] * 255, 1)
DOUBT_TABLE[:, 3] = np.interp(np.arange(256), (50, 255), (0, 190))
SLAB_TABLE = table_of([(level, level, level) for level in range(1, 256)], 1)
SPEED_TABLE = table_of(255 * date_colours(np.linspace(0, 1, 255).tolist()), 0.95)


def speed_levels(mm_a_year: Array) -> Array:
    """Values for `SPEED_TABLE`. Where there is no speed, it is clear."""
    return np.asarray(np.nan_to_num(1 + 254 * (mm_a_year / FASTEST_MM_A_YEAR).clip(0, 1)), np.uint8)
