"""Drawn eyes with exactly known lesions, and methods plain enough to read them exactly.

The study, the checks and the workflows are tested on these, so that no test of them depends on a network.
"""

import csv
import datetime
from functools import cache

import cv2
import numpy as np

from fundus_viewer.methods import Method, Parameters, Target
from fundus_viewer.methods.inspection import Inspection, Inspector
from fundus_viewer.workflows.analysis import renew, results
from fundus_viewer.workflows.ingest.importer import import_images
from fundus_viewer.workflows.review import corrections, signing
from tests.helpers import write

SIZE = 192
UM = 8800 / SIZE
RETINA, VESSEL, DISC, LESION = 110, 60, 25, 235
UNSURE_NO, UNSURE_YES = 168, 182
"""Grey levels that the plain method just fails to take for lesion, and just takes."""
FOVEA = (86, 96)
START = datetime.date(2020, 1, 6)


@cache
def _vessels(eye):
    rng = np.random.default_rng(eye)
    image = np.full((4 * SIZE, 4 * SIZE), RETINA, np.uint8)
    for _ in range(45):
        heading = rng.uniform(0, 7) + np.cumsum(rng.normal(0, 0.25, 25))
        path = rng.uniform(0, 4 * SIZE, 2) + np.cumsum(14 * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
        cv2.polylines(image, [path.astype(np.int32)], False, VESSEL, 5, cv2.LINE_AA)
    return cv2.circle(image, (4 * 170, 4 * 92), 4 * 14, DISC, -1)


def picture(area_mm2, eye=0, shot=0, zoom=1.0, size=SIZE, spots=()):
    """A right eye with a round lesion at the fovea. Each of `spots` is (x, y, radius, grey level)."""
    image = _vessels(eye).copy()
    for x, y, radius, level in ((*FOVEA, 1000 / UM * (area_mm2 / np.pi) ** 0.5, LESION), *spots):
        if radius:
            cv2.circle(image, (64 * x, 64 * y), round(64 * radius), level, -1, cv2.LINE_8, 4)
    rng = np.random.default_rng([eye, shot])
    move = cv2.getRotationMatrix2D((2 * SIZE, 2 * SIZE), 0, zoom)
    move[:, 2] += rng.uniform(-14, 14, 2) if shot else 0
    image = cv2.warpAffine(image, move, image.shape, borderMode=cv2.BORDER_REPLICATE)
    image = cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)
    return (image + rng.normal(0, 1.5, image.shape)).clip(1, 255).astype(np.uint8)


def true_area(years):
    return (1.7 + 0.33 * years) ** 2


def day(years):
    return START + datetime.timedelta(round(365.25 * years))


def write_eye(folder, years=(0, 1, 2, 3), patient="P", eye=0, images=None, **columns):
    """`columns` replaces cells of the sheet, as `date={3: "2012-01-01"}`, counting visits from 0."""
    images = images or [picture(true_area(year), eye, shot) for shot, year in enumerate(years)]
    rows = []
    for n, (year, image) in enumerate(zip(years, images, strict=True)):
        write(folder / f"{n}.png", image)
        row = {"file": f"{n}.png", "patient": patient, "eye": "OD", "date": day(year), "modality": "NIR"}
        row["um_per_px"] = f"{UM:.4f}"
        rows.append(row | {name: cells[n] for name, cells in columns.items() if n in cells})
    with (folder / "visits.csv").open("w", newline="", encoding="utf-8") as file:
        sheet = csv.DictWriter(file, rows[0])
        sheet.writeheader()
        sheet.writerows(rows)
    return folder


class Bright(Method[Parameters]):
    name = "atrophy-net"
    title = summary = "What is bright"
    parameters = Parameters
    evens_light = uses_facts = False

    def propose(self, request):
        for scan in request.each_scan():
            grey = 255 * scan.view(scan.field.shape)
            yield 1 / (1 + np.exp(-(grey[None] - 175) / 10))


class Black(Method[Parameters]):
    name = "disc-unet"
    title = summary = "What is black"
    target = Target.DISC
    parameters = Parameters
    evens_light = uses_facts = False

    def propose(self, request):
        for scan in request.each_scan():
            disc = (255 * scan.view(scan.field.shape) < 40).astype(np.uint8)
            yield np.stack([disc, cv2.dilate(disc, np.ones((5, 5))) - disc]).astype(np.float32)


class PlainInspector(Inspector):
    """It finds the fovea 3 pixels off. An image with little contrast is poor, and none is autofluorescence."""

    version = "plain"

    def inspect(self, scan):
        size = len(scan.pixels)
        contrast = float(np.ptp(scan.pixels)) / 255
        fovea = (FOVEA[0] + 3) * size / SIZE, FOVEA[1] * size / SIZE
        wrong_kind = scan.modality == "FAF"
        return Inspection(fovea=fovea, fovea_error_px=8, wrong_kind=wrong_kind, poor=contrast < 0.2, quality=contrast)


def add_eye(study, folder, *arguments, **columns):
    """Import and analyse an eye, and give its visits in the order of their files."""
    first = import_images(study, write_eye(folder, *arguments, **columns)).first_added
    renew.renew_each(study, [series.id for series in study.all_series()])
    return [visit for visit in study.all_visits() if visit.id >= first]


def result_of(study, visit):
    """Its series, brought up to date."""
    return results.measure(results.renewed_state(study, study.visit(visit.id).series, study.grader))


def shown(study, visit):
    return result_of(study, visit).of(visit.id)


def draw(study, visit, outline):
    one = shown(study, visit)
    scan = corrections.with_findings(corrections.plain_scan(study, visit), one)
    return corrections.correct(study, one, scan, outline, "brush")


def sign(study, *visits):
    for visit in visits:
        signing.sign(study, shown(study, visit))


def statuses(study, visit):
    return [one.status for one in result_of(study, visit).visits]
