"""Check a JPEG stream. Decoders fill in what is missing with grey, which would be outlined as atrophy."""

import re

import simplejpeg

from fundus_viewer.errors import UserError
from fundus_viewer.importing.pages import PassedOver

SIGNATURE = b"\xff\xd8\xff"
TWELVE_BITS = "It is compressed as 12-bit JPEG, which cannot be read; export it uncompressed or as lossless JPEG."
LOST_DATA = re.compile(r"premature end|bad huffman|bad arithmetic|instead of RST", re.IGNORECASE)
"""libjpeg's warnings that pixels are lost. Its others are about harmless departures from the standard."""


def complaint(stream: bytes) -> str:
    """libjpeg's first warning or error, if it has one."""
    try:
        stored_as = simplejpeg.decode_jpeg_header(stream)[2]
        simplejpeg.decode_jpeg(stream, "GRAY" if stored_as in ("Gray", "YCbCr") else "RGB", strict=True)
    except (ValueError, KeyError) as error:  # a KeyError is for a rare kind of subsampling
        return str(error)
    return ""


def check_whole(stream: bytes) -> None:
    if LOST_DATA.search(complaint(stream)):
        raise UserError("Part of the image is missing: the file is cut off or damaged; export it again.")


def check_depth(stream: bytes) -> None:
    if "precision 12" in complaint(stream):
        raise PassedOver(TWELVE_BITS)
