"""Arrays as the bytes that a study stores, and the digests by which it knows things."""

import hashlib
import io
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic_core import to_json

from fundus_viewer.arrays import Array, Mask


def digest_of(*values: object) -> str:
    """Of records, dates, numbers, text, and collections of those."""
    return hashlib.sha256(to_json(values)).hexdigest()[:32]


def array_digest(array: Array) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:32]


def pack(array: Array) -> bytes:
    """As compressed .npy."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return zlib.compress(buffer.getbuffer(), 1)


def unpack(blob: bytes) -> Array:
    return np.asarray(np.load(io.BytesIO(zlib.decompress(blob))))


@dataclass(frozen=True, repr=False)
class PackedMask:
    """A mask, or a stack of them, in a few kilobytes."""

    blob: bytes
    columns: int

    @staticmethod
    def of(mask: Mask) -> PackedMask:
        return PackedMask(pack(np.packbits(np.ascontiguousarray(mask), axis=-1)), mask.shape[-1])

    @cached_property
    def digest(self) -> str:
        """Of the pixels, however they were compressed."""
        return array_digest(unpack(self.blob))

    def unpacked(self) -> Mask:
        return np.unpackbits(unpack(self.blob), axis=-1, count=self.columns).view(bool)
