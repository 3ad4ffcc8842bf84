import csv
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the test images are not at ../shared/data")


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def column(path, name):
    return [row[name] for row in rows(path)]


def areas(out):
    return [float(area) for area in column(out / "measurements.csv", "area_mm2")]


def read(path):
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)


def write(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
    return path


def circle(shape, x, y, radius):
    ys, xs = np.ogrid[: shape[0], : shape[1]]
    return (xs - x) ** 2 + (ys - y) ** 2 <= radius**2


def noise(seed, shape=(64, 64)):
    return np.random.default_rng(seed).integers(40, 200, shape, dtype=np.uint8)


def edit_sheet(folder, old, new):
    sheet = folder / "visits.csv"
    assert old in sheet.read_text(encoding="utf-8")
    sheet.write_text(sheet.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")


def all_bytes(folder):
    """The names and the contents of every file."""
    paths = sorted(folder.rglob("*"))
    return b"".join(bytes(path.relative_to(folder)) + (path.read_bytes() if path.is_file() else b"") for path in paths)


def examples(page, language):
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)
