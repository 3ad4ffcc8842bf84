"""Find the images and sheets under an input, and settle the facts about each image."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fundus_viewer.errors import UserError, explain
from fundus_viewer.importing import names, visit_sheet
from fundus_viewer.importing.heidelberg import pictures_of_xml
from fundus_viewer.importing.readers import reader_for
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.store import is_study

OUTPUT_LEDGER = ".fundus-viewer-output"
"""Marks a folder that the product wrote to, and lists the files that it wrote."""

OUTPUT_FOLDERS = {"classes", "reports"}


class Problem(NamedTuple):
    file: str
    problem: str


class Settled(NamedTuple):
    facts: Facts
    origins: dict[str, str]
    """Where each known fact came from, in a word or two."""
    flags: tuple[Flag, ...]


@dataclass
class Input:
    """The files to read, as paths relative to `root`, and what their sheets and folders say."""

    root: Path
    files: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    sheet_facts: dict[str, Facts] = field(default_factory=dict)
    folder_facts: dict[str, Facts] = field(default_factory=dict)

    def settle(self, file: str, page: int, header: Facts, seen: Facts, typed: Facts) -> Settled:
        """Take each fact from the first source that has it. `seen` is what the pixels themselves show."""
        sheet = self.sheet_facts.get(f"{file}#{page}") or self.sheet_facts.get(file, Facts())
        folder = self.folder_facts[str(PurePosixPath(file).parent)]
        sources = {
            "sheet": sheet,
            "header": header,
            "file name": names.facts_in_name(file),
            "folder": folder.replace(patient=None),
            "typed": typed,
            "image": seen,
            "folder name": folder,
        }
        origins = {
            fact: origin for origin, facts in reversed(sources.items()) for fact, value in facts if value is not None
        }
        flags = {
            Flag.PATIENT_FROM_FOLDER: origins["patient"] == "folder name",
            Flag.HEADER_CONFLICT: _conflict(sheet, header),
        }
        facts = Facts(**{fact: getattr(sources[origin], fact) for fact, origin in origins.items()})
        return Settled(facts, origins, tuple(flag for flag, raised in flags.items() if raised))


def _conflict(sheet: Facts, header: Facts) -> bool:
    def differ(a: object, b: object) -> bool:
        if isinstance(a, Scale) and isinstance(b, Scale):
            return abs(a.mean / b.mean - 1) > 0.01
        return a is not None and b is not None and a != b

    return any(differ(value, getattr(header, fact)) for fact, value in sheet)


def find_input(path: Path) -> Input:
    if not path.exists():
        raise UserError(f"There is nothing at {path}; check the path.")
    if is_study(path):
        raise UserError(f"{path} is a study, not a folder of images; give the images that it was made from.")
    path = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps the name that it was given
    found = Input(path if path.is_dir() else path.parent)
    paths = _walk(path, found.problems) if path.is_dir() else [p for p in sorted(found.root.iterdir()) if p.is_file()]
    sheets = [p for p in paths if p.name.casefold() in visit_sheet.NAMES]
    if path.is_dir():
        claimed = {picture for p in paths if p.suffix.lower() == ".xml" for picture in pictures_of_xml(p)}
        paths = [p for p in paths if p not in claimed and reader_for(p)]
    everything = [p.relative_to(found.root).as_posix() for p in paths]
    found.files = everything if path.is_dir() else [path.name]
    for sheet in sorted(sheets, key=lambda sheet: len(sheet.parts)):
        _apply_sheet(found, sheet, everything, whole_folder=path.is_dir())
    if path.is_dir():
        found.files = [file for file in found.files if file in found.sheet_facts or not names.is_oct_scan(file)]
    found.folder_facts = _folder_facts(found)
    return found


def _walk(root: Path, problems: list[Problem]) -> list[Path]:
    def report(error: OSError) -> None:
        problems.append(Problem(Path(error.filename).relative_to(root).as_posix(), explain(error)))

    paths = []
    for name, folders, files in os.walk(root, onerror=report):
        folder, skipped = (Path(name), {"masks", "__macosx"} | (OUTPUT_FOLDERS if OUTPUT_LEDGER in files else set()))
        folders[:] = [f for f in folders if f[0] != "." and f.casefold() not in skipped and not is_study(folder / f)]
        paths += [folder / file for file in files if file[0] != "."]
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.as_posix()))


def _apply_sheet(found: Input, sheet: Path, everything: list[str], whole_folder: bool) -> None:
    """Add a sheet's facts over those of sheets higher up. A sheet that cannot be read stops all below it."""
    prefix = "" if sheet.parent == found.root else sheet.parent.relative_to(found.root).as_posix() + "/"
    try:
        below = [file.removeprefix(prefix) for file in everything if file.startswith(prefix)]
        facts, missing = visit_sheet.match_visits(sheet, below)
    except (UserError, OSError) as error:
        found.problems += [Problem(file, explain(error)) for file in found.files if file.startswith(prefix)]
        found.files = [file for file in found.files if not file.startswith(prefix)]
        return
    for file, known in facts.items():
        found.sheet_facts[prefix + file] = found.sheet_facts.get(prefix + file, Facts()).updated(known)
    for file in missing if whole_folder else []:
        found.problems.append(
            Problem(prefix + file, f"{sheet.name} lists it, but there is no such image; check the name.")
        )


def _folder_facts(found: Input) -> dict[str, Facts]:
    """Folders such as `OD`, `FAF` or `2019-03-04` give their fact; the nearest other one names the patient."""
    homes: dict[str, tuple[PurePosixPath, Facts]] = {}
    for folder in {PurePosixPath(file).parent for file in found.files}:
        home, facts = folder, Facts()
        while home.name and (said := names.facts_in_folder(home.name)) is not None:
            home, facts = home.parent, said.updated(facts)
        homes[str(folder)] = home, facts
    namesakes = Counter(home.name for home in {home for home, _ in homes.values()})
    return {
        folder: facts.replace(patient=(home.name if namesakes[home.name] == 1 else str(home)) or found.root.name)
        for folder, (home, facts) in homes.items()
    }
