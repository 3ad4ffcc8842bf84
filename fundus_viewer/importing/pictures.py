"""PNG, JPEG, TIFF and BMP files, and the one form that all pixels take."""

import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageSequence

from fundus_viewer.arrays import Array, Pixels
from fundus_viewer.errors import UserError
from fundus_viewer.importing import limits
from fundus_viewer.study.records import Facts

SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".tif", ".tiff", ".bmp", ".jp2", ".webp", ".pgm", ".ppm"}

Image.MAX_IMAGE_PIXELS = None  # Pillow reads headers only; `limits` then refuses with a clearer message.
warnings.filterwarnings("ignore", module="PIL")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def read_picture(path: Path) -> list[tuple[Pixels, Facts]]:
    """Every page but thumbnails. A turn that the file's EXIF asks for is not made."""
    with Image.open(path) as header:
        frames = getattr(header, "n_frames", 1) if header.format == "TIFF" else 1
        limits.check_image(header.height, header.width, frames)
        if frames > 1:
            width, height = max((page.size for page in ImageSequence.Iterator(header)), key=np.prod)
            limits.check_image(height, width, frames)
    pages = _decode(path)
    if len(pages) < frames:
        raise UserError("The file is cut off or damaged; export it again.")
    widest = max(page.shape[1] for page in pages)
    return [(as_pixels(page), Facts()) for page in pages[:frames] if page.shape[1] > 0.3 * widest]


def read_mask(path: Path) -> Array:
    """0 outside, 255 inside, 128 left out. Masks of 0 and 1, and lossy ones, are brought to that."""
    limits.check_file(path)
    pages = _decode(path)
    if not pages:
        raise UserError(f"The mask {path.name} is cut off or no image; save it again as PNG.")
    values = np.atleast_3d(pages[0]).max(axis=2)
    white = 1 if values.max() <= 1 else 255 if values.max() <= 255 else 65535
    return np.asarray(np.rint(np.rint(values * np.float32(2 / white)) * 127.5), np.uint8)


def _decode(path: Path) -> list[Array]:
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
    _, pages = cv2.imdecodemulti(np.fromfile(path, np.uint8), flags)
    return [page if page.ndim == 2 else page[..., 2::-1] for page in pages]


def as_pixels(image: Array) -> Pixels:
    """uint8 or uint16, and one channel if it is grey stored as RGB, coloured logo and scan lines aside."""
    if image.dtype not in (np.uint8, np.uint16):
        values = np.nan_to_num(image.astype(np.float32))
        values -= min(values.min(), 0)
        image = np.rint(values * (65535 / max(values.max(), 1e-12))).astype(np.uint16)
    image = np.ascontiguousarray(image)
    if image.ndim == 3:
        some = image[::5, ::5]
        brightest = some.max(axis=2)
        lit = brightest > 0.1 * brightest.max()
        if np.sum(lit & (np.ptp(some, axis=2) > 0.04 * brightest.max())) <= 0.3 * lit.sum():
            image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    if image.min() == image.max():
        raise UserError("The image is blank; export it again.")
    return np.ascontiguousarray(image)
