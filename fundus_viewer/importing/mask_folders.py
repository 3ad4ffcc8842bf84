"""Folders of masks, and which image each belongs to."""

from collections import defaultdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fundus_viewer.arrays import Mask
from fundus_viewer.errors import UserError
from fundus_viewer.importing.pictures import SUFFIXES, read_mask


class Truth(NamedTuple):
    outline: Mask
    unsure: Mask


def _key(file: str) -> tuple[str, ...]:
    """A path without its extension, and without the folders that only say what kind of file it is."""
    path = PurePosixPath(file.casefold())
    return (*(part for part in path.parts[:-1] if part not in ("images", "masks")), path.stem)


class MaskFolder:
    """A mask belongs to the image with its stem: in the same layout or, if that stem is unique, anywhere."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(f"There is no folder of masks at {folder}; check the path.")
        found = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in SUFFIXES and path.name[0] != "."]
        files = [path.relative_to(folder).as_posix() for path in found]
        self.folder = folder
        self.files = [file for file in files if "masks" in file.split("/")] or files
        if not self.files:
            raise UserError(f"There are no masks in {folder}; choose another folder.")
        self._by_stem = defaultdict(list)
        for file in self.files:
            self._by_stem[_key(file)[-1]].append(file)

    def find(self, file: str) -> str | None:
        key = _key(file)
        namesakes = self._by_stem.get(key[-1], [])
        # One path may lack the other's leading folders, but a mask in another patient's folder is not this one's.
        fitting = [m for m in namesakes if _key(m) == key] or [
            m for m in namesakes if _key(m)[-len(key) :] == key[-len(_key(m)) :]
        ]
        if len(fitting) > 1:
            raise UserError(f"Several masks fit it ({', '.join(fitting[:3])}); lay the masks out like the images.")
        return fitting[0] if fitting else None

    def read(self, file: str, shape: tuple[int, ...] | None = None) -> Truth | None:
        if (name := self.find(file)) is None:
            return None
        values = read_mask(self.folder / name)
        if shape and values.shape != shape:
            sizes = [" × ".join(map(str, size[::-1])) for size in (values.shape, shape)]
            raise UserError(f"The mask {name} has {sizes[0]} pixels, not {sizes[1]}; save it at the image's size.")
        return Truth(values == 255, values == 128)
