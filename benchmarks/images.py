"""The test images as arrays, and ways to vary them that the simulator had no part in."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import DATA, rows
from fundus_plugins.retrain import sources
from fundus_viewer import api
from fundus_viewer.methods import Array, Mask, Modality, Point, Scan

SPECTRALIS_UM = 11.46
"""The nominal scale of 30° on 768 pixels."""

FIELD_UM = 8800


@dataclass(frozen=True)
class Image:
    name: str
    pixels: Array
    modality: Modality
    um_per_px: float
    """Nominal where the set has none."""
    labels: Array | None = None
    """255 on the outline, 128 where it is unsure."""
    fovea: Point | None = None

    @property
    def scan(self) -> Scan:
        return Scan.of(self.pixels, self.modality)

    def outline(self) -> Mask:
        """As the product draws it on this image alone."""
        return api.outline([self.pixels], self.modality, um_per_px=self.um_per_px)[0]

    def mm2(self, outline: Mask) -> float:
        return float(np.count_nonzero(outline) * (self.um_per_px / 1000) ** 2)

    def cut(self, left: int, top: int, side: int) -> Image:
        part = np.s_[top : top + side, left : left + side]
        labels = None if self.labels is None else self.labels[part]
        fovea = self.fovea and (self.fovea[0] - left, self.fovea[1] - top)
        return replace(self, pixels=np.ascontiguousarray(self.pixels[part]), labels=labels, fovea=fovea)


def f1(outline: Mask, labels: Array) -> float:
    marked = outline & (labels != 128)
    true = labels == 255
    return float(2 * np.count_nonzero(marked & true) / (np.count_nonzero(marked) + np.count_nonzero(true)))


def read(path: Path, modality: Modality = Modality.NIR) -> Array:
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB if modality is Modality.CFP else cv2.IMREAD_GRAYSCALE)


def listed(name: str) -> list[Image]:
    """A set with a `visits.csv`."""
    folder = DATA / name
    within = folder / "images" if (folder / "images").is_dir() else folder
    foveas = sources.marked_points(folder, "fovea")
    images = []
    for row in rows(within / "visits.csv"):
        path = within / row["file"]
        modality = Modality(row["modality"])
        pixels = read(path, modality)
        mask = folder / "masks" / f"{path.stem}.png"
        um_per_px = float(row["um_per_px"] or FIELD_UM / pixels.shape[1])
        labels = read(mask) if mask.exists() else None
        images.append(Image(path.stem, pixels, modality, um_per_px, labels, foveas.get(path.name)))
    return images


def held_out(name: str) -> list[Image]:
    """The photographs of a set that no shipped model learned from."""
    stems = {path.stem for path in sources.split(DATA / name)[1]}
    return [image for image in listed(name) if image.name in stems]


def beside_oct() -> list[Image]:
    """The infrared images of the OCT exports, with the fovea that their B-scans show."""
    images = []
    for row in rows(DATA / "oct/fovea.csv"):
        path = DATA / "oct" / row["file"]
        if path.suffix == ".vol":
            pixels = _localiser(path)
        else:
            pixels = read(max(path.parent.glob("*.tif"), key=lambda picture: picture.stat().st_size))
        fovea = float(row["x"]), float(row["y"])
        images.append(Image(row["file"], pixels, Modality.NIR, SPECTRALIS_UM, fovea=fovea))
    return images


def healthy_infrared() -> list[Image]:
    """Four with the camera's reflex, six with shadows, and two more."""
    lines = [image for image in beside_oct() if image.name.startswith("lines")]
    volumes = sorted((DATA / "devices").glob("*.vol"))
    others = [Image(path.stem, _localiser(path), Modality.NIR, SPECTRALIS_UM) for path in volumes]
    return lines + listed("atrophy/none") + others


def _localiser(path: Path) -> Array:
    from eyepy.io import HeVolReader

    return np.ascontiguousarray(HeVolReader(path).parsed_file.localizer)


def retakes(image: Image, rng: np.random.Generator, count: int) -> Iterator[Image]:
    """The same image under other light, haze, focus and noise, all within what a clinic accepts."""
    sound = image.pixels.astype(np.float32) / 255
    field = image.scan.field.mask
    for _ in range(count):
        light = cv2.resize(rng.normal(0, 0.12, (3, 3)).astype(np.float32), sound.shape[::-1], interpolation=2)
        taken = (sound * np.exp(light)) ** rng.uniform(0.8, 1.25) * rng.uniform(0.8, 1.1)
        taken += rng.uniform(0, 0.25) * (np.median(taken[field]) - taken)
        taken = cv2.GaussianBlur(taken, (0, 0), rng.uniform(4, 30) / image.um_per_px)
        taken += rng.normal(0, rng.uniform(0.005, 0.03), taken.shape)
        yield with_levels(image, taken)


def with_levels(image: Image, levels: Array) -> Image:
    """The image with other levels, on [0, 1], inside its field."""
    field = image.scan.field.mask
    pixels = image.pixels.copy()
    pixels[field] = np.rint(255 * levels[field]).clip(1, 255)
    return replace(image, pixels=pixels)
