"""Names for the arrays that pass between modules.

Images are indexed (row, column). Points are (x, y), with (0, 0) the centre of the first pixel.
"""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Pixels: TypeAlias = Array
"""An image as it was given: uint8 or uint16, (rows, columns) or (rows, columns, RGB)."""

Mask: TypeAlias = Array
"""Boolean (rows, columns)."""

Affine: TypeAlias = Array
"""A 3×3 matrix that acts on (x, y, 1)."""

Point: TypeAlias = tuple[float, float]
