"""The study's images and OCT volumes, each in a file that is named by its hash."""

import errno
import hashlib
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from fundus_viewer.arrays import Mask, Pixels
from fundus_viewer.errors import UserError
from fundus_viewer.study.volumes import Volume


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that it is either complete and on the disk, or as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            _sync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    with _where_supported():  # Windows and some shares cannot sync a folder, which holds the file's new name
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            _sync(folder)
        finally:
            os.close(folder)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, fsync leaves the data in the drive's cache
        import fcntl

        with _where_supported():
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


@contextmanager
def _where_supported() -> Iterator[None]:
    """Systems decline a kind of sync with many different errors. Only those that tell of lost data are raised."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
            raise


def as_png(pixels: Pixels) -> bytes:
    return cv2.imencode(".png", pixels if pixels.ndim == 2 else pixels[..., ::-1])[1].tobytes()


def mask_png(mask: Mask) -> bytes:
    return as_png(mask.view(np.uint8) * np.uint8(255))


def hash_of(pixels: Pixels) -> str:
    digest = hashlib.sha256(f"{pixels.dtype}{pixels.shape}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


class _HashedFiles:
    """Safe to use from several threads."""

    suffix: str

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, name: str) -> Path:
        return self._folder / name[:2] / f"{name}{self.suffix}"

    def keep_only(self, names: set[str]) -> None:
        """Remove every other file, and with them the folders, whose names are the start of a hash."""
        for folder in self._folder.glob("*/"):
            for path in folder.iterdir():
                if path.stem not in names:
                    path.unlink()
            if not any(folder.iterdir()):
                folder.rmdir()


class VolumeFiles(_HashedFiles):
    suffix = ".tif"

    def add(self, volume: Volume) -> None:
        if not self.path(volume.hash).exists():
            write_whole(self.path(volume.hash), volume.packed())

    def content(self, name: str) -> bytes:
        """As `Volume.unpacked` takes it."""
        return self.path(name).read_bytes()


class PixelFiles(_HashedFiles):
    suffix = ".png"

    def add(self, pixels: Pixels, name: str) -> None:
        """`name` is their `hash_of`."""
        if not self.path(name).exists():
            write_whole(self.path(name), as_png(pixels))

    def read(self, name: str) -> Pixels:
        content = np.fromfile(self.path(name), np.uint8)
        pixels = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if content.size else None
        if pixels is None:
            raise UserError(
                f"The study's image {self.path(name)} is damaged; remove that file and import its original again, "
                "or restore it from a backup."
            )
        pixels = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
        pixels.flags.writeable = False
        return pixels
