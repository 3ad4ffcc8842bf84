"""TIFF files of any depth, sign, polarity and layout. An orientation tag is not applied."""

import logging
import struct
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.importing import limits
from fundus_viewer.importing.pages import DAMAGED, Page, PassedOver, attempt
from fundus_viewer.importing.pixels import inverted

THUMBNAIL_WIDTH = 0.3
"""Of the widest page."""

GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)

logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def read_tiff(path: Path) -> list[Page | UserError]:
    """Every page, with thumbnails last. An alpha channel is kept."""
    with tifffile.TiffFile(path) as file:
        limits.check_frames(len(file.pages))
        pages = [page.aspage() for page in file.pages]
        largest = max(pages, key=lambda page: page.imagewidth * page.imagelength)
        limits.check_size(largest.imagelength, largest.imagewidth, len(pages))
        if not _ends_properly(file):
            raise UserError(DAMAGED)
        full_size = [page for page in pages if page.imagewidth > THUMBNAIL_WIDTH * largest.imagewidth]
        thumbnails = [PassedOver("It is only a thumbnail.")] * (len(pages) - len(full_size))
        return [*(attempt(_read_page, page, file.filehandle.size) for page in full_size), *thumbnails]


def _ends_properly(file: Any) -> bool:
    """tifffile stops without an error at a page that lies beyond the end of the file."""
    file.filehandle.seek(file.pages.next_page_offset)
    (next_page,) = struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))
    return bool(next_page == 0)


def _read_page(page: Any, file_bytes: int) -> Page:
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise PassedOver("The TIFF file is compressed in a way that cannot be read; export it uncompressed.")
    if any(start + length > file_bytes for start, length in zip(page.dataoffsets, page.databytecounts, strict=True)):
        raise UserError(DAMAGED)
    limits.check_size(page.imagelength, page.imagewidth, page.imagedepth * max(page.samplesperpixel // 4, 1))
    image = page.asarray(maxworkers=1)
    if "S" in page.axes:
        image = np.moveaxis(image, page.axes.index("S"), -1)
    if page.photometric == PHOTOMETRIC.PALETTE:
        return Page(_palette(page.colormap)[image.astype(np.uint16)])
    image = _at_full_range(image, page.bitspersample)
    if page.photometric == PHOTOMETRIC.MINISWHITE and image.ndim == 3:
        return Page(np.dstack([inverted(image[..., 0]), image[..., 1]]))
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return Page(inverted(image))
    if page.photometric == PHOTOMETRIC.SEPARATED:
        light = inverted(image).astype(np.uint32)
        return Page((light[..., :3] * light[..., 3:4] // np.iinfo(image.dtype).max).astype(image.dtype))
    if page.photometric in (*GREY, PHOTOMETRIC.RGB) or page.compression in JPEG:
        return Page(image)
    if page.photometric == PHOTOMETRIC.YCBCR:
        return Page(cv2.cvtColor(image[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB))
    raise PassedOver("The TIFF file stores its colours in a way that cannot be read; export it as grey or RGB.")


def _palette(colormap: Array) -> Array:
    """Its values should have 16 bits, but some programs write 8."""
    return (colormap.T >> 8 if colormap.max() > 255 else colormap.T).astype(np.uint8)


def _at_full_range(image: Array, bits: object) -> Array:
    if image.dtype == bool:
        return image * np.uint8(255)
    if image.dtype.kind == "u" and isinstance(bits, int):
        return image << (8 * image.itemsize - bits)
    return image
