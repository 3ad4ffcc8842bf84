"""Limits on input, far above what clinics have. Each is checked before memory is spent."""

from pathlib import Path

from fundus_viewer.errors import UserError

PIXELS = 64_000_000
FILE_PIXELS = 8 * PIXELS
SMALLEST_SIDE = 32
FRAMES = 200
FILE_BYTES = 2_000_000_000
B_SCANS = 1024
VOLUME_PIXELS = 400_000_000
SHEET_BYTES = 50_000_000
SHEET_ROWS = 200_000
WIDEST_DEGREES = 60
"""A wider field has no single scale."""
WIDEST_RETINA_UM = 25_000
"""The diameter of an eye. A header that makes an image larger holds the resolution of a screen or a printer."""


def check_file(path: Path, limit: int = FILE_BYTES) -> None:
    size = path.stat().st_size
    if size == 0:
        raise UserError(f"{path.name} is empty; export it again.")
    if size > limit:
        raise UserError(f"{path.name} has {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:,.0f} MB; split it.")


def check_frames(frames: int) -> None:
    if frames > FRAMES:
        raise UserError(f"The file holds {frames} images, over the limit of {FRAMES}; export them singly.")


def check_size(rows: int, columns: int, frames: int = 1) -> None:
    check_frames(frames)
    if rows * columns > PIXELS or rows * columns * frames > FILE_PIXELS:
        raise UserError(
            f"The file holds {frames} × {columns} × {rows} pixels, over the limit of {PIXELS // 10**6} megapixels "
            f"an image and {FILE_PIXELS // 10**6} a file; export it smaller."
        )


def check_volume(scans: int, rows: int, columns: int) -> None:
    if scans > B_SCANS or scans * rows * columns > VOLUME_PIXELS:
        raise UserError(
            f"The OCT volume has {scans:,} B-scans of {columns} × {rows} pixels, over the limit of {B_SCANS:,} "
            f"B-scans and {VOLUME_PIXELS // 10**6} megapixels; export a smaller one."
        )
    if min(rows, columns) < SMALLEST_SIDE:
        raise UserError(f"The OCT's B-scans have only {columns} × {rows} pixels; export them at full size.")


def check_image(rows: int, columns: int) -> None:
    check_size(rows, columns)
    if min(rows, columns) < SMALLEST_SIDE:
        raise UserError(f"The image has only {columns} × {rows} pixels; export it at full size.")
