"""A simulated eye's visits as a clinic would hand them over: image files and a sheet."""

import csv
import datetime
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np

from fundus_viewer.arrays import Pixels
from fundus_viewer.simulation.eye import SimulatedEye, SimulatedVisit
from fundus_viewer.simulation.oct import SameEye, SimulatedOct, raster
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.study.files import as_png
from fundus_viewer.study.terms import Modality
from fundus_viewer.study.volumes import Volume

FIELD_MM = 8.8
FIRST_DAY = datetime.date(2021, 3, 8)
DEMO_SEED = 23


def write_series(
    folder: Path,
    patient: str = "Simulated eye",
    seed: int = DEMO_SEED,
    visits: int = 8,
    size: int = 768,
    modality: Modality = Modality.NIR,
    years: float = 3.5,
    with_faf: bool = False,
    b_scans: int = 0,
) -> list[SimulatedVisit]:
    """A right eye whose lesion starts at 3 mm² and whose square root grows by 0.33 mm a year.

    `with_faf` adds an autofluorescence image of each day. With `b_scans`, each visit is an export with an OCT volume.
    """
    rng = np.random.default_rng(seed)
    eye = SimulatedEye(Canvas(rng, size, FIELD_MM, (0.4, 0)), modality)
    step = years * 365.25 / max(visits - 1, 1)
    days = [round(step * (n + bool(n) * rng.uniform(-0.2, 0.2))) for n in range(visits)]
    areas = [(3**0.5 + 0.33 * day / 365.25) ** 2 for day in days]
    series = eye.series(areas, flaws=0.4)
    second_series = SameEye(eye, Modality.FAF).series(areas, flaws=0.4) if with_faf else []
    layers = SimulatedOct(eye) if b_scans else None
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "visits.csv").open("w", newline="", encoding="utf-8") as file:
        sheet = csv.writer(file)
        sheet.writerow(["file", "patient", "eye", "date", "modality", "um_per_px"])

        def add(name: str, day: int, visit: SimulatedVisit) -> None:
            date = FIRST_DAY + datetime.timedelta(day)
            sheet.writerow([name, patient, "OD", date, visit.modality, f"{1000 * FIELD_MM / size:.5f}"])

        for n, (day, area, visit) in enumerate(zip(days, areas, series, strict=True), 1):
            if layers:
                advance = eye.lesion.advance_for(area / eye.canvas.mm_per_px**2)
                volume = layers.volume(advance, raster(size, b_scans), visit.transform, columns=2 * size // 3)
                write_xml_export(folder / f"visit_{n:02}.xml", visit.pixels, volume, 1000 * FIELD_MM / size)
            else:
                (folder / f"visit_{n:02}.png").write_bytes(as_png(visit.pixels))
            add(f"visit_{n:02}.{'xml' if layers else 'png'}", day, visit)
        for n, (day, visit) in enumerate(zip(days, second_series, strict=False), 1):
            (folder / f"faf_{n:02}.png").write_bytes(as_png(visit.pixels))
            add(f"faf_{n:02}.png", day, visit)
    return series


def write_xml_export(path: Path, fundus: Pixels, volume: Volume, um_per_px: float) -> None:
    """In the layout of a Heidelberg XML export, with its pictures beside it. It names no patient, eye or date."""
    root = Element("HEDX")

    def add_image(number: int, kind: str, pixels: Pixels, numbers: dict[str, float]) -> None:
        picture = path.with_name(f"{path.stem}_{number:03}.png")
        picture.write_bytes(as_png(pixels))
        image = SubElement(_element(root, "BODY/Patient/Study/Series"), "Image")
        _element(image, "ImageType/Type").text = kind
        _element(image, "ImageData/ExamURL").text = picture.name
        for name, value in numbers.items():
            _element(image, f"OphthalmicAcquisitionContext/{name}").text = f"{value:.7f}"

    add_image(0, "LOCALIZER", fundus, {"ScaleX": um_per_px / 1000, "ScaleY": um_per_px / 1000})
    names = [f"{end}/Coord/{axis}" for end in ("Start", "End") for axis in "XY"]
    for number, (scan, line) in enumerate(zip(volume.scans, volume.lines, strict=True), 1):
        ends_mm = dict(zip(names, (line.ravel() + 0.5) * um_per_px / 1000, strict=True))
        add_image(number, "OCT", scan, {"ScaleY": volume.um_per_row / 1000} | ends_mm)
    ElementTree(root).write(path)


def _element(parent: Element, path: str) -> Element:
    """The one at a path, which is made if it is not there."""
    for tag in path.split("/"):
        child = parent.find(tag)
        parent = SubElement(parent, tag) if child is None else child
    return parent
