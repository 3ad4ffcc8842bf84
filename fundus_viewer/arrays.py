"""Names for the arrays that pass between modules.

Images are indexed (row, column). Points are (x, y), with (0, 0) the centre of the first pixel.
"""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]

type Pixels = Array
"""An image as it was given: uint8 or uint16, (rows, columns) or (rows, columns, RGB)."""

type Mask = Array
"""Boolean (rows, columns)."""

type Affine = Array
"""A 3×3 matrix that acts on (x, y, 1)."""

type Point = tuple[float, float]
