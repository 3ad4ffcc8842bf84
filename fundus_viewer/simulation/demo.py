"""The eye that the program can be tried on."""

import datetime
from pathlib import Path

from fundus_viewer.simulation.folders import FIRST_DAY, write_series

FIRST_INJECTION = FIRST_DAY + datetime.timedelta(600)
INJECTIONS = 12
DAYS_APART = 60


def write_demo(folder: Path, patient: str = "Simulated eye") -> None:
    """Infrared with OCT, autofluorescence, and injections that have no effect."""
    write_series(folder, patient, visits=6, with_faf=True, b_scans=37)
    days = (FIRST_INJECTION + datetime.timedelta(DAYS_APART * n) for n in range(INJECTIONS))
    rows = "".join(f"{patient},OD,{day},simulated drug\n" for day in days)
    (folder / "treatments.csv").write_text(f"patient,eye,date,drug\n{rows}", encoding="utf-8")
