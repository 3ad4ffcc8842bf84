"""Find the files under an input, and what its sheets and the names of its files and folders say."""

import os
import re
import stat
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from fundus_viewer.errors import UserError, explain
from fundus_viewer.importing import names, pictures, treatment_sheet, visit_sheet
from fundus_viewer.importing.heidelberg_xml import pictures_of_xml
from fundus_viewer.importing.readers import may_hold_images
from fundus_viewer.study.records import Facts
from fundus_viewer.study.store import is_study

OUTPUT_LEDGER = ".fundus-viewer-output"
"""Marks a folder that the product wrote to, and lists the files that it wrote."""

OUTPUT_FOLDERS = {"classes", "en_face", "forecast", "masks", "reports"}
MASKS = "masks"
UNDECODED_BYTES = re.compile("[\udc80-\udcff]+")


class Problem(NamedTuple):
    """An image that should have been used, and could not be."""

    file: str
    problem: str


class Skipped(NamedTuple):
    """An image or a device's file that was passed over on purpose."""

    file: str
    reason: str


class FileState(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int


@dataclass
class Input:
    """The files to read, by their names relative to `root`."""

    root: Path
    is_folder: bool = True
    """False if one file was chosen."""
    is_whole: bool = True
    """False if only some of the images that its sheets speak of were chosen."""
    files: list[str] = field(default_factory=list)
    paths: dict[str, Path] = field(default_factory=dict)
    """Where each file is. A name that is not UTF-8 on the disk is spelt otherwise there."""
    companions: dict[str, list[Path]] = field(default_factory=dict)
    """The pictures of each XML export."""
    problems: list[Problem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    sheet_facts: dict[str, Facts] = field(default_factory=dict)
    treatment_sheets: list[Path] = field(default_factory=list)
    name_facts: dict[str, Facts] = field(default_factory=dict)
    facts_by_folder: dict[PurePosixPath, Facts] = field(default_factory=dict)

    def sheet_row(self, file: str, number: int) -> Facts | None:
        return self.sheet_facts.get(f"{file}#{number}") or self.sheet_facts.get(file)

    def folder_facts(self, file: str) -> Facts:
        return self.facts_by_folder[PurePosixPath(file).parent]

    def name_of(self, path: Path) -> str:
        return readable(path.relative_to(self.root).as_posix())

    def narrowed(self, files: Collection[str] | None) -> Input:
        """With only these files, unless that is None. What the others' names showed still holds."""
        if files is None:
            return self
        wanted = set(files)
        return replace(
            self,
            is_whole=False,
            files=[file for file in self.files if file in wanted],
            problems=[problem for problem in self.problems if problem.file in wanted],
            skipped=[one for one in self.skipped if one.file in wanted],
        )


def readable(text: str) -> str:
    """With the bytes of a file's name that are not UTF-8 taken as Windows wrote them."""
    text = UNDECODED_BYTES.sub(lambda run: run[0].encode("ascii", "surrogateescape").decode("cp1252", "replace"), text)
    return text.encode("utf-8", "replace").decode()


def find_input(path: Path) -> Input:
    if not path.exists():
        raise UserError(readable(f"There is nothing at {path}; check the path."))
    if is_study(path):
        raise UserError(f"{path} is a study, not a folder of images; give the images that it was made from.")
    path = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps the name that it was given
    if path.is_dir():
        found = Input(path)
        everything = _walk(found)
        _add_files(found, [file for file in everything if may_hold_images(file)])
        neighbours = list(found.files)
    elif path.name.casefold() in treatment_sheet.NAMES:
        return Input(path.parent, is_folder=False, treatment_sheets=[path])
    else:
        found = Input(path.parent, is_folder=False, is_whole=False)
        everything = [file for file in sorted(found.root.iterdir()) if file.is_file()]
        _add_files(found, [path])
        neighbours = [found.name_of(file) for file in everything]
    sheets = [file for file in everything if file.name.casefold() in visit_sheet.NAMES]
    for sheet in sorted(sheets, key=lambda sheet: len(sheet.parts)):
        _apply_sheet(found, sheet, neighbours)
    found.treatment_sheets = [file for file in everything if file.name.casefold() in treatment_sheet.NAMES]
    _note_unread(found, everything, sheets, visit_sheet.OTHER_NAMES, "visits.xlsx")
    _note_unread(found, everything, found.treatment_sheets, treatment_sheet.OTHER_NAMES, "treatments.xlsx")
    _read_names(found)
    return found


def _note_unread(found: Input, files: list[Path], read: list[Path], wrong_names: Collection[str], name: str) -> None:
    folders = {sheet.parent for sheet in read}
    for file in files:
        if file.name.casefold() in wrong_names and file.parent not in folders:
            found.skipped.append(Skipped(found.name_of(file), f"The sheet was not read; save it as {name}."))


def file_states(folder: Path) -> dict[Path, FileState]:
    """Of the ordinary files in and below a folder. It raises `OSError` if the folder itself cannot be listed."""
    next(folder.iterdir(), None)
    states = {}
    for path in _walk(Input(folder)):
        with suppress(OSError):  # it has just been moved or deleted
            status = path.stat()
            if stat.S_ISREG(status.st_mode):
                states[path] = FileState(status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return states


def _walk(found: Input) -> list[Path]:
    """In the order in which people count, so that 2 comes before 10."""

    def report(error: OSError) -> None:
        found.problems.append(Problem(found.name_of(Path(error.filename)), readable(explain(error))))

    paths = []
    for name, folders, files in os.walk(found.root, onerror=report):
        here = Path(name)
        ignored = {"__macosx"} | (OUTPUT_FOLDERS if OUTPUT_LEDGER in files else set())
        folders[:] = [
            folder
            for folder in sorted(folders)
            if not folder.startswith(".") and folder.casefold() not in ignored and not is_study(here / folder)
        ]
        for link in (here / folder for folder in folders if (here / folder).is_symlink()):
            found.skipped.append(Skipped(found.name_of(link), "It is a link to another folder; import that folder."))
        paths += [here / file for file in files if not file.startswith(".")]
    masks = {path for path in paths if MASKS in found.name_of(path.parent).casefold().split("/")}
    for mask in sorted(mask for mask in masks if mask.suffix.lower() in pictures.SUFFIXES):
        found.skipped.append(Skipped(found.name_of(mask), "It lies in a folder of masks."))
    return sorted(set(paths) - masks, key=_counting_order)


def _counting_order(path: Path) -> tuple[str, Path]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.as_posix()), path


def _add_files(found: Input, paths: list[Path]) -> None:
    """But not the pictures of an XML export, which are read through it."""
    exports = {path: pictures_of_xml(path) for path in paths if path.suffix.lower() == ".xml"}
    claimed = {picture for companions in exports.values() for picture in companions}
    for path in paths:
        if path in claimed and path not in exports:
            continue
        file = found.name_of(path)
        while file in found.paths:  # the same name in two character sets
            file = str(PurePosixPath(file).with_stem(f"{PurePosixPath(file).stem}~"))
        found.files.append(file)
        found.paths[file] = path
        if path in exports:
            found.companions[file] = exports[path]


def _apply_sheet(found: Input, sheet: Path, neighbours: list[str]) -> None:
    """Add a sheet's facts over those of sheets higher up. A sheet that cannot be read stops all below it."""
    prefix = "" if sheet.parent == found.root else f"{found.name_of(sheet.parent)}/"
    below = [file.removeprefix(prefix) for file in neighbours if file.startswith(prefix)]
    try:
        facts, missing = visit_sheet.match_visits(sheet, below)
    except (UserError, OSError) as error:
        found.problems += [Problem(file, readable(explain(error))) for file in found.files if file.startswith(prefix)]
        found.files = [file for file in found.files if not file.startswith(prefix)]
        return
    for file, known in facts.items():
        found.sheet_facts[prefix + file] = found.sheet_facts.get(prefix + file, Facts()).updated(known)
    if found.is_folder:
        sentence = f"{sheet.name} lists it, but there is no such image; check the name."
        found.problems += [Problem(prefix + file, sentence) for file in dict.fromkeys(missing)]


def _read_names(found: Input) -> None:
    """Folders such as `OD`, `FAF` or `2019-03-04` give their fact; the nearest other one names the patient."""
    said = {folder: _patient_folder(folder) for folder in {PurePosixPath(file).parent for file in found.files}}
    namesakes = Counter(folder.name for folder in {folder for folder, _ in said.values()})
    for folder, (patient_folder, facts) in said.items():
        patient = patient_folder.name if namesakes[patient_folder.name] == 1 else str(patient_folder)
        found.facts_by_folder[folder] = facts.replace(patient=patient if patient_folder.name else _root_name(found))
    found.name_facts = {file: names.facts_in_name(file) for file in found.files}
    patient_folders = {file: said[PurePosixPath(file).parent][0] for file in found.files}
    labelled = _labelled_folders(patient_folders, found.name_facts)
    for file, folder in patient_folders.items():
        if folder in labelled:
            found.name_facts[file] = found.name_facts[file].replace(patient=None)


def _root_name(found: Input) -> str:
    return readable(found.root.name or str(found.root))


def _patient_folder(folder: PurePosixPath) -> tuple[PurePosixPath, Facts]:
    """The nearest folder that may be a patient's, and what those below it say."""
    facts = Facts()
    while folder.name and (said := names.facts_in_folder(folder.name)) is not None:
        facts = said.updated(facts)
        folder = folder.parent
    return folder, facts


def _labelled_folders(patient_folders: dict[str, PurePosixPath], name_facts: dict[str, Facts]) -> set[PurePosixPath]:
    """The patients' folders whose files have only a label before the eye, which shows in that others share it."""
    named_in = defaultdict(set)
    for file, folder in patient_folders.items():
        if (patient := name_facts[file].patient) and folder.name and not names.is_period(folder.name):
            named_in[folder].add(patient)
    folders_of = defaultdict(set)
    for folder, patients in named_in.items():
        if names.may_be_labels(patients, folder.name):
            for patient in patients:
                folders_of[patient].add(folder)
    return {folder for folders in folders_of.values() if len(folders) > 1 for folder in folders}
