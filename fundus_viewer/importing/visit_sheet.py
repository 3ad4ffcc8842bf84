"""`visits.csv` or `visits.xlsx`: the facts about the images in and below its folder."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from fundus_viewer.errors import UserError
from fundus_viewer.importing import cells
from fundus_viewer.importing.sheets import Row, read_sheet
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.terms import ScaleSource

NAMES = ("visits.csv", "visits.xlsx")
OTHER_NAMES = ("visits.xls", "visits.ods", "visits.numbers", "visits.csv.txt", "visits.csv.csv", "visits.xlsx.xlsx")
"""Sheets that were meant to be read, and are not."""
FILE_SPELLINGS = ("filename", "image", "path")
SPELLINGS = {
    "file": FILE_SPELLINGS,
    "patient": ("patient id", "subject", "subject id"),
    "eye": ("laterality", "side"),
    "date": ("visit date", "exam date"),
    "modality": (),
    "um_per_px": ("um/px", "um/pixel", "um per pixel", "microns per pixel", "scale"),
}


class FileNames:
    """Finds the file that a cell means, in any letter case, and without its folder or extension."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files: dict[str, set[str]] = defaultdict(set)
        self._exact = set(files)
        self._paths: dict[str, set[str]] = defaultdict(set)
        for file in self._exact:
            path = PurePosixPath(normalize("NFC", file.casefold()))
            self._paths[str(path)].add(file)
            for key in (path.parent / path.stem, path.name, path.stem):
                self._files[str(key)].add(file)

    def find(self, text: str) -> str | None:
        path = PurePosixPath(text.replace("\\", "/"))
        if str(path) not in self._exact and (page := re.fullmatch(r"(.+)(#\d+)", text)):
            return (file := self.find(page[1])) and file + page[2]
        if str(path) in self._exact:
            return str(path)
        parts = PurePosixPath(normalize("NFC", str(path).casefold())).parts
        tails = ("/".join(parts[start:]) for start in range(len(parts)))
        found = next(filter(None, map(self._paths.get, tails)), None) or self._files.get("/".join(parts), set())
        if len(found) > 1:
            raise ValueError("could mean several files; give its folder and extension")
        return next(iter(found), None)


def read_visits(path: Path) -> list[tuple[Row, Facts]]:
    rows = read_sheet(path, ["file"], SPELLINGS)
    date = cells.dates_like(row.cells.get("date", "") for row in rows)
    return [
        (
            row,
            Facts(
                patient=row.read("patient", cells.name) or None,
                eye=row.read("eye", cells.eye),
                date=row.read("date", date),
                modality=row.read("modality", cells.modality),
                scale=Scale.square(row.read("um_per_px", cells.um_per_px), ScaleSource.SHEET),
            ),
        )
        for row in rows
    ]


def match_visits(path: Path, files: Iterable[str]) -> tuple[dict[str, Facts], list[str]]:
    """The facts of each file that the sheet lists, and the names in it that match no file."""
    names = FileNames(files)
    missing = []
    known: dict[str, Facts] = {}
    for row, facts in read_visits(path):
        name = row.need("file", str)
        file = row.read("file", names.find)
        if file is None:
            missing.append(name)
        elif known.setdefault(file, facts) != facts:
            raise UserError(f"{row.sheet}, line {row.line}: {name} is listed twice, differently; keep one row.")
    return known, missing
