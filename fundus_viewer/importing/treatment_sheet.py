"""`treatments.csv` or `treatments.xlsx`: a row for each injection."""

import re
from pathlib import Path
from typing import NamedTuple

from fundus_viewer.importing import cells
from fundus_viewer.importing.sheets import read_sheet
from fundus_viewer.importing.visit_sheet import SPELLINGS as VISIT_SPELLINGS
from fundus_viewer.study.records import Injection
from fundus_viewer.study.terms import Eye

NAMES = ("treatments.csv", "treatments.xlsx")
OTHER_NAMES = (
    *(f"treatments.{ending}" for ending in ("xls", "ods", "numbers", "csv.txt", "csv.csv", "xlsx.xlsx")),
    *("treatment.csv", "treatment.xlsx", "injections.csv", "injections.xlsx"),
)
"""Sheets that were meant to be read, and are not."""
SPELLINGS = {
    "patient": VISIT_SPELLINGS["patient"],
    "eye": VISIT_SPELLINGS["eye"],
    "date": ("injection date", "treatment date", "date of injection", "date given", "visit date"),
    "drug": ("drug name", "medication", "medicine", "agent", "treatment"),
}
BOTH_EYES = {"ou", "both", "botheyes", "be", "bilateral", "odg", "odos"}
NOT_GIVEN = {"none", "no", "nil", "not given", "no injection", "missed", "skipped", "cancelled", "canceled"}


class Listed(NamedTuple):
    """An injection, and whose it is."""

    line: int
    patient: str
    eye: Eye
    injection: Injection


def read_treatments(path: Path) -> list[Listed]:
    """One row that cannot be read refuses the sheet, since a gap could end a course."""
    rows = read_sheet(path, ["patient", "eye", "date"], SPELLINGS)
    date = cells.dates_like(row.cells.get("date", "") for row in rows)
    listed = []
    for row in rows:
        patient = row.need("patient", cells.name)
        eyes = row.need("eye", _eyes)
        injection = Injection(date=row.need("date", date), drug=row.read("drug", _drug) or "")
        listed += [Listed(row.line, patient, eye, injection) for eye in eyes]
    return listed


def _eyes(text: str) -> list[Eye] | None:
    if re.sub(r"[\W_]", "", text.casefold()) in BOTH_EYES:
        return list(Eye)
    eye = cells.eye(text)
    return [eye] if eye else None


def _drug(text: str) -> str:
    if text.casefold() in NOT_GIVEN:
        raise ValueError("says that nothing was given; remove the row, since each stands for an injection")
    return "" if text.casefold() in cells.UNKNOWN else cells.name(text)
