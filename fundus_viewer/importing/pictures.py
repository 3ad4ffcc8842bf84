"""PNG, JPEG, TIFF and BMP files, as images and as masks."""

import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, UnidentifiedImageError

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.importing import jpeg, limits
from fundus_viewer.importing.mask_values import as_mask
from fundus_viewer.importing.pages import DAMAGED, Page, as_refusal
from fundus_viewer.importing.pixels import as_pixels, without_alpha

__all__ = ["SIGNATURES", "SUFFIXES", "as_pixels", "read_mask", "read_pages", "read_picture"]

SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".tif", ".tiff", ".bmp", ".jp2", ".webp", ".pgm", ".ppm"}
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
SIGNATURES = (*TIFF_SIGNATURES, jpeg.SIGNATURE, b"\x89PNG")

Image.MAX_IMAGE_PIXELS = None  # Pillow reads headers only; `limits` then refuses with a clearer message.
warnings.filterwarnings("ignore", module="PIL")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def read_pages(path: Path) -> list[Page | UserError]:
    """Every page, or why it cannot be had. A turn that the file asks for is not made."""
    return [Page(without_alpha(page.pixels)) if isinstance(page, Page) else page for page in _decode(path)]


def read_picture(path: Path) -> list[Page]:
    """The first page, and those after it that can be read."""
    pages = read_pages(path)
    if isinstance(pages[0], UserError):
        raise pages[0]
    return [page for page in pages if isinstance(page, Page)]


def read_mask(path: Path) -> Array:
    """0 outside, 255 inside, 128 left out."""
    limits.check_file(path)
    try:
        page = _decode(path)[0]
        if isinstance(page, UserError):
            raise page
        return as_mask(page.pixels, lossy=_signature(path).startswith(jpeg.SIGNATURE))
    except Exception as error:
        raise UserError(f"The mask {path.name} cannot be used. {as_refusal(error)}") from error


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _decode(path: Path) -> list[Page | UserError]:
    """With the alpha channel, if there is one."""
    if _signature(path) in TIFF_SIGNATURES:
        from fundus_viewer.importing.tiff import read_tiff  # slow to import

        return read_tiff(path)
    content = path.read_bytes()
    is_jpeg = content.startswith(jpeg.SIGNATURE)
    try:
        with Image.open(path) as header:
            limits.check_size(header.height, header.width)
    except UnidentifiedImageError:
        if is_jpeg:
            jpeg.check_depth(content)
        raise
    if is_jpeg:
        jpeg.check_whole(content)
    image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise UserError(DAMAGED)
    if image.ndim == 3 and image.shape[2] > 2:
        image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB if image.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
    return [Page(image)]
