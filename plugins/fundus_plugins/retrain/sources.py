"""What the shipped models learn from, besides the simulator."""

import csv
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from fundus_plugins.disc_unet.outline import outline_disc
from fundus_viewer.methods import Array, Example, Mask, Modality, Model, Point, Scan, UserError
from fundus_viewer.methods.toolkit import blur_within, grey, in_threads, unit_range
from fundus_viewer.simulation import Photograph

FIRST_RELEASE = "f3fdd1c"
"""The commit of release 0.1.0."""

HELD_OUT_EVERY = 5
"""Every fifth photograph, in order of name, is kept for scoring."""

RECURRING = {f"IDRiD_{n:03}_train.jpg" for n in (20, 27, 28, 57, 58, 59, 66, 73, 128, 186, 309, 313, 328, 329, 356)}
"""These are also in the test split of IDRiD's disc outlines, so they are held out too."""


def first_release(name: str) -> Model:
    """The weights that release 0.1.0 shipped, from the history of the repository in the current folder."""
    shown = subprocess.run(
        ["git", "show", f"{FIRST_RELEASE}:resources/fundus_resources/weights/{name}.safetensors"], capture_output=True
    )
    if shown.returncode:
        raise UserError("The weights of release 0.1.0 were not found; run this in a full clone of the repository.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.safetensors"
        path.write_bytes(shown.stdout)
        return Model.load(path)


def split(folder: Path) -> tuple[list[Path], list[Path]]:
    """The photographs to learn from, and those that are held out."""
    paths = sorted((folder / "images").glob("*.jpg"))
    held_out = [path for n, path in enumerate(paths, 1) if n % HELD_OUT_EVERY == 0 or path.name in RECURRING]
    return [path for path in paths if path not in held_out], held_out


def marked_points(folder: Path, name: str) -> dict[str, Point]:
    """The centres of the `fovea` or the `disc` by file, where the set has them."""
    if not (folder / "points.csv").exists():
        return {}
    with (folder / "points.csv").open(encoding="utf-8", newline="") as file:
        return {row["file"]: (float(row[f"{name}_x"]), float(row[f"{name}_y"])) for row in csv.DictReader(file)}


def read_scan(path: Path) -> Scan:
    return Scan.of(_read(path, cv2.IMREAD_COLOR_RGB), Modality.CFP)


def _read(path: Path, mode: int) -> Array:
    pixels = cv2.imread(str(path), mode)
    if pixels is None:
        raise UserError(f"{path} cannot be read; check the folder.")
    return pixels


def expert_discs(data: Path) -> list[Example]:
    """IDRiD's training photographs with their experts' outlines."""
    folder = data / "disc/idrid/train"
    return [
        Example(read_scan(path), _read(folder / "masks" / f"{path.stem}.png", cv2.IMREAD_GRAYSCALE) == 255)
        for path in sorted((folder / "images").glob("*.jpg"))
    ]


def model_labelled_discs(data: Path) -> Iterator[tuple[Path, Example]]:
    """The training photographs with the disc that release 0.1.0 finds, unless it misses the marked centre."""
    model = first_release("disc-unet")
    for folder in (data / "photographs/idrid", data / "photographs/hrf"):
        centres = marked_points(folder, "disc")
        paths = split(folder)[0]
        for path, (scan, disc) in zip(paths, in_threads(partial(_with_disc, model), paths), strict=True):
            centre = centres.get(path.name)
            if disc[round(centre[1]), round(centre[0])] if centre else disc.any():
                yield path, Example(scan, disc, exact=False)


def _with_disc(model: Model, path: Path) -> tuple[Scan, Mask]:
    scan = read_scan(path)
    return scan, scan.field.outline(outline_disc(model, scan, crf=False)[0])


def backgrounds(data: Path) -> list[Photograph]:
    foveas = marked_points(data / "photographs/idrid", "fovea")
    photographs = []
    for path, example in model_labelled_discs(data):
        scan = example.scan
        disc = example.outline
        assert disc is not None
        fovea = foveas.get(path.name) or _darkest_of_macula(scan, disc)
        photographs.append(Photograph(scan.pixels, scan.field.mask, disc, fovea))
    return photographs


def _darkest_of_macula(scan: Scan, disc: Mask) -> Point:
    """The fovea of a photograph that has no mark and is centred on the macula, as HRF's are."""
    diameter = 2 * np.sqrt(disc.sum() / np.pi)
    green = np.log(unit_range(grey(scan.pixels)) + 0.02)
    dip = blur_within(green, scan.field.mask, 0.12 * diameter) - blur_within(green, scan.field.mask, diameter)
    rows, columns = np.indices(disc.shape)
    near = np.hypot(columns - scan.field.centre[0], rows - scan.field.centre[1]) < diameter
    x, y = cv2.minMaxLoc(dip, near.view(np.uint8))[2]
    return x, y
