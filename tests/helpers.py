import csv
import datetime
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from fundus_viewer.study.files import hash_of
from fundus_viewer.study.records import IDENTITY, Alignment, Facts, Scale, Visit
from fundus_viewer.study.terms import Eye, Modality
from fundus_viewer.workflows import placing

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


def add_visit(study, patient="P", day=0, shape=(64, 64), matrix=IDENTITY, um=100.0):
    """A visit of noise that is aligned already, for tests that need no method."""
    pixels = noise(len(study.all_visits()), shape)
    study.pixels.add(pixels, hash_of(pixels))
    visit = Visit(
        series=0, file=f"{patient}/{day}.png", pixels=hash_of(pixels), shape=shape, alignment=Alignment(matrix=matrix)
    )
    date = datetime.date(2020, 1, 1) + datetime.timedelta(day)
    facts = Facts(patient=patient, eye=Eye.OD, modality=Modality.NIR, date=date, scale=Scale.square(um))
    visit = placing.place(study, study.database.insert(visit), facts)
    series = study.series(visit.series)
    study.change(series, reference=series.reference or visit.id)
    return visit


def examples(page, language):
    text = (Path(__file__).parents[1] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)
