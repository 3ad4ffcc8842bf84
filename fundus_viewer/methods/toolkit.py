"""Image operations that any method may use. docs/writing-a-method.md lists them."""

from fundus_viewer.execution.threads import in_threads
from fundus_viewer.imaging.basics import (
    blur,
    blur_within,
    deepest,
    depth,
    dilate,
    distance_to,
    eight_bit,
    erode,
    grey,
    log_ratio,
    region_at,
    resize,
    unit_range,
)
from fundus_viewer.imaging.window import Window
from fundus_viewer.progress import Progress, part

__all__ = [
    "Progress",
    "Window",
    "blur",
    "blur_within",
    "deepest",
    "depth",
    "dilate",
    "distance_to",
    "eight_bit",
    "erode",
    "grey",
    "in_threads",
    "log_ratio",
    "part",
    "region_at",
    "resize",
    "unit_range",
]
