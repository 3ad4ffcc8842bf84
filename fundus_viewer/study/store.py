"""A study: one folder with a database, the imported pixels and the models."""

import datetime
import getpass
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.errors import UserError
from fundus_viewer.study.database import TABLES, Database, as_json, pack, pack_mask, unpack, unpack_mask
from fundus_viewer.study.files import PixelFiles
from fundus_viewer.study.records import DiscLabel, Protocol, Reading, Run, Series, Visit, now
from fundus_viewer.study.terms import DiscStatus, Eye, Modality, Status

DATABASE = "study.sqlite"

Changeable = TypeVar("Changeable", Series, Visit)


class Listing(NamedTuple):
    """A series, and how far its reading has come."""

    series: Series
    visits: int
    signed: int
    doubt: float
    """The method's greatest over the visits that no reader has worked on."""


def is_study(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


class Study:
    """An open study. Every change is on the disk when its call returns. Use it from one thread."""

    def __init__(self, folder: Path, reader: str | None = None, create: bool = False) -> None:
        if not is_study(folder):
            if not create:
                raise UserError(f"{folder} is not a study; choose a folder that holds {DATABASE}.")
            if folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
                raise UserError(f"{folder} holds other files; choose a new or empty folder for the study.")
            folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.reader = reader or getpass.getuser()
        self.database = Database(folder / DATABASE)
        self.pixels = PixelFiles(folder / "pixels")
        self.transaction = self.database.transaction

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def as_reader(self, name: str) -> Iterator[None]:
        usual, self.reader = self.reader, name
        try:
            yield
        finally:
            self.reader = usual

    # Settings

    def setting(self, key: str, default: Any = None) -> Any:
        value = self.database.value("SELECT value FROM settings WHERE key = ?", key)
        return default if value is None else json.loads(value)

    def set(self, key: str, value: Any, log: bool = True) -> None:
        with self.transaction():
            if (before := json.dumps(self.setting(key))) != json.dumps(value):
                if log:
                    self._log(key, before)
                self.database.rows("REPLACE INTO settings VALUES (?, ?)", key, json.dumps(value))

    @property
    def protocol(self) -> Protocol:
        return Protocol.model_validate(self.setting("protocol", {}))

    def set_protocol(self, **changes: Any) -> None:
        with self.transaction():
            protocol = self.protocol
            fixed = {
                name
                for name in ("min_focus_um", "whole_series")
                if changes.get(name, getattr(protocol, name)) != getattr(protocol, name)
            }
            if fixed and protocol.locked and changes.get("locked", protocol.locked):
                raise UserError("The study's protocol is locked; unlock it to change how outlines are proposed.")
            self.set("protocol", protocol.replace(**changes).model_dump(mode="json"))

    @property
    def grader(self) -> str:
        """The reader's name if they grade blind, so that they see only their own work; else empty."""
        return self.reader if self.reader in self.protocol.graders else ""

    def _log(self, subject: str, before: str) -> None:
        sql = "INSERT INTO changes (time, reader, subject, before) VALUES (?, ?, ?, ?)"
        self.database.rows(sql, now().isoformat(), self.reader, subject, before)

    # Series and visits

    def series(self, number: int) -> Series:
        return self.database.get(Series, number)

    def all_series(self, patient: str | None = None) -> list[Series]:
        where = "id IN (SELECT series FROM visits) AND (?1 IS NULL OR patient = ?1) ORDER BY patient, id"
        return self.database.select(Series, where, patient)

    def series_for(self, patient: str, eye: Eye | None, modality: Modality) -> Series:
        """The series that such an image belongs to. An image of an unknown eye gets one of its own."""
        for series in self.database.select(Series, "patient = ?", patient) if eye else []:
            if (series.eye, series.modality) == (eye, modality):
                return series
        return self.database.insert(Series(patient=patient, eye=eye, modality=modality))

    def listings(self) -> list[Listing]:
        latest = "SELECT max(id) FROM readings WHERE visit = visits.id AND grader"
        sql = f"""
            SELECT series, count(*),
                count(CASE WHEN own.status = 'signed' OR json_extract(visits.record, '$.ungradable') THEN 1 END),
                ifnull(max(CASE WHEN own.status = 'proposed' THEN json_extract(own.record, '$.doubt') END), 0)
            FROM visits LEFT JOIN readings AS own
                ON own.id = ifnull(({latest} = ?), ({latest} = '' AND status = 'proposed'))
            GROUP BY series"""
        counts = {series: rest for series, *rest in self.database.rows(sql, self.grader)}
        return [Listing(series, *counts[series.id]) for series in self.all_series() if series.id in counts]

    def visit(self, number: int) -> Visit:
        return self.database.get(Visit, number)

    def visits(self, series: int) -> list[Visit]:
        """By date; those without one follow in the order of import."""
        visits = self.database.select(Visit, "series = ?", series)
        return sorted(visits, key=lambda visit: (visit.date or datetime.date.max, visit.id))

    def all_visits(self) -> list[Visit]:
        return self.database.select(Visit, "series ORDER BY id")

    def change(self, record: Changeable, log: bool = True, **changes: Any) -> Changeable:
        """Change some fields, keep the others as they are stored now, and log what was there.

        `log` is off for what is filled in for the first time, or is mere bookkeeping.
        """
        table = TABLES[type(record)]
        with self.transaction():
            before = self.database.get(type(record), record.id)
            after = before.replace(**changes)
            if after != before:
                if log:
                    self._log(f"{table} {record.id}", before.model_dump_json(include=set(changes)))
                self.database.rows(f"UPDATE {table} SET record = ? WHERE id = ?", as_json(after), record.id)
        return after

    # What methods found

    def run(self, number: int) -> Run:
        return self.database.get(Run, number)

    def add_run(self, run: Run) -> Run:
        if self.database.first(Run, "record = ?", as_json(run)) is None:
            self.database.rows("INSERT OR IGNORE INTO runs (record) VALUES (?)", as_json(run))
        return self.database.select(Run, "record = ?", as_json(run))[0]

    def evidence(self, visit: Visit, run: int | None) -> Array | None:
        """A run's probabilities over the view of the visit's field, as (planes, rows, columns) uint8."""
        blob = self.database.value("SELECT planes FROM evidence WHERE visit = ? AND run = ?", visit.id, run)
        return None if blob is None else unpack(blob)

    def set_evidence(self, visit: Visit, run: int, planes: Array) -> None:
        self.database.rows("REPLACE INTO evidence VALUES (?, ?, ?)", visit.id, run, pack(planes))

    # Readings

    def reading(self, visit: Visit, grader: str | None = None) -> Reading | None:
        """The present version. A blind grader who has not begun sees the method's proposal."""
        grader = self.grader if grader is None else grader
        own = self.database.first(Reading, "visit = ? AND grader = ? ORDER BY id DESC", visit.id, grader)
        if own or not grader:
            return own
        where = "visit = ? AND grader = '' AND status = ? ORDER BY id DESC"
        return self.database.first(Reading, where, visit.id, Status.PROPOSED)

    def history(self, visit: Visit) -> list[Reading]:
        """Every version that this reader may see, oldest first."""
        where = "visit = ?1 AND (?2 = '' OR grader = ?2 OR grader = '' AND status = ?3) ORDER BY id"
        return self.database.select(Reading, where, visit.id, self.grader, Status.PROPOSED)

    def outline(self, reading: Reading, visit: Visit) -> Mask:
        return unpack_mask(self.database.value("SELECT mask FROM readings WHERE id = ?", reading.id), visit.shape)

    def add_reading(self, reading: Reading, outline: Mask) -> Reading:
        return self.database.insert(reading, pack_mask(outline))

    # Discs

    def disc(self, visit: Visit) -> DiscLabel | None:
        """The reader's latest label or, without one, the latest proposal."""
        return self.database.first(DiscLabel, "visit = ? ORDER BY status = ?, id DESC", visit.id, DiscStatus.PROPOSED)

    def disc_masks(self, label: DiscLabel, visit: Visit) -> Mask:
        """The disc and the crescent of atrophy around it, as two planes."""
        return unpack_mask(self.database.value("SELECT mask FROM discs WHERE id = ?", label.id), visit.shape)

    def add_disc(self, label: DiscLabel, masks: Mask) -> DiscLabel:
        return self.database.insert(label, pack_mask(masks))
