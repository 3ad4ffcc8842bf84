"""A simulated eye's visits as a clinic would hand them over: image files and a sheet."""

import csv
import datetime
from pathlib import Path

import numpy as np

from fundus_viewer.simulation.eye import SimulatedEye, SimulatedVisit
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.study.files import as_png
from fundus_viewer.study.terms import Modality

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
) -> list[SimulatedVisit]:
    """A right eye whose lesion starts at 3 mm² and whose square root grows by 0.33 mm a year."""
    rng = np.random.default_rng(seed)
    eye = SimulatedEye(Canvas(rng, size, FIELD_MM, (0.4, 0)), modality)
    step = years * 365.25 / max(visits - 1, 1)
    days = [round(step * (n + bool(n) * rng.uniform(-0.2, 0.2))) for n in range(visits)]
    series = eye.series([(3**0.5 + 0.33 * day / 365.25) ** 2 for day in days], flaws=0.4)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "visits.csv").open("w", newline="", encoding="utf-8") as file:
        sheet = csv.writer(file)
        sheet.writerow(["file", "patient", "eye", "date", "modality", "um_per_px"])
        for n, (day, visit) in enumerate(zip(days, series, strict=True), 1):
            (folder / f"visit_{n:02}.png").write_bytes(as_png(visit.pixels))
            date = FIRST_DAY + datetime.timedelta(day)
            sheet.writerow([f"visit_{n:02}.png", patient, "OD", date, modality, f"{1000 * FIELD_MM / size:.5f}"])
    return series
