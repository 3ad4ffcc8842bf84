"""Limits on input, far above what clinics have. Each is checked before memory is spent."""

from pathlib import Path

from fundus_viewer.errors import UserError

PIXELS = 64_000_000
SMALLEST_SIDE = 32
FRAMES = 200
FILE_BYTES = 2_000_000_000
SHEET_BYTES = 50_000_000
SHEET_ROWS = 200_000


def check_file(path: Path, limit: int = FILE_BYTES) -> None:
    size = path.stat().st_size
    if size == 0:
        raise UserError(f"{path.name} is empty; export it again.")
    if size > limit:
        raise UserError(f"{path.name} has {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,.0f} MB; split it.")


def check_image(rows: int, columns: int, frames: int = 1) -> None:
    if frames > FRAMES:
        raise UserError(f"The file holds {frames} images, over the limit of {FRAMES}; export them singly.")
    if rows * columns > PIXELS or rows * columns * frames > 8 * PIXELS:
        raise UserError(
            f"The file holds {frames} × {columns} × {rows} pixels, over the limit of {PIXELS // 10**6} megapixels "
            f"an image and {8 * PIXELS // 10**6} a file; export it smaller."
        )
    if min(rows, columns) < SMALLEST_SIDE:
        raise UserError(f"The image has only {columns} × {rows} pixels; export it at full size.")
