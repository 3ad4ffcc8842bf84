"""The study's SQLite file: its transactions, and records as rows. Only `study` may use it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fundus_viewer.errors import UserError
from fundus_viewer.study.readings import Reading
from fundus_viewer.study.records import (
    Change,
    DiscLabel,
    Edit,
    EyeRecord,
    Notes,
    Patient,
    Series,
    Settings,
    StoredRecord,
    Visit,
)

FORMAT_VERSION = 2
LOCK_WAIT_SECONDS = 60
TABLES: dict[type[StoredRecord], str] = {
    Settings: "settings",
    Notes: "notes",
    Patient: "patients",
    EyeRecord: "eyes",
    Series: "series",
    Visit: "visits",
    Reading: "readings",
    DiscLabel: "discs",
    Change: "changes",
    Edit: "edits",
}

OF_VISIT = "SELECT patient FROM series WHERE id = (SELECT series FROM visits WHERE id = {row}.visit)"
PATIENTS_OF = {
    "settings": "SELECT id FROM patients",
    "patients": "{row}.id",
    "eyes": "{row}.patient",
    "series": "{row}.patient",
    "visits": "SELECT patient FROM series WHERE id = {row}.series",
    "readings": OF_VISIT,
    "discs": OF_VISIT,
}
"""For each table of inputs, whose results a row bears on. Triggers raise those patients' revision when it changes."""


class Database:
    """One connection, for one thread. It uses the rollback journal, since WAL fails on network shares."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explained():
            self._connection = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level=None)
        self.rows("PRAGMA foreign_keys = ON")
        self.rows("PRAGMA fullfsync = ON")  # on macOS, a plain sync leaves the data in the drive's cache
        self.rows("PRAGMA secure_delete = ON")  # what is replaced, such as a patient's name, is overwritten

    def close(self) -> None:
        self._connection.close()

    @property
    def version(self) -> int:
        """0 for a file that is not set up."""
        return int(self.value("PRAGMA user_version"))

    def create_tables(self) -> None:
        """Statement by statement, since a script would end the transaction."""
        for statement in Path(__file__).with_name("schema.sql").read_text(encoding="utf-8").split(";"):
            self.rows(statement)
        for table, patients in PATIENTS_OF.items():
            self._count_revisions(table, patients)
        forget = "DELETE FROM summaries WHERE series IN (SELECT id FROM series WHERE patient = new.id)"
        self.rows(f"CREATE TRIGGER revised AFTER UPDATE OF revision ON patients BEGIN {forget}; END")
        self.rows(f"PRAGMA user_version = {FORMAT_VERSION}")

    def _count_revisions(self, table: str, patients: str) -> None:
        events = {"INSERT": ["new"], "UPDATE OF record": ["old", "new"], "DELETE": ["old"]}
        for event, rows in events.items():
            name = f"{table}_{event.split()[0].lower()}"
            whose = " OR ".join(f"id IN ({patients.format(row=row)})" for row in rows)
            count = f"UPDATE patients SET revision = revision + 1 WHERE {whose}"
            self.rows(f"CREATE TRIGGER {name} AFTER {event} ON {table} BEGIN {count}; END")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.IntegrityError as error:
            raise UserError("That has been deleted from the study meanwhile, so the change was not stored.") from error
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"The study in {self.path.parent} could not be read or saved ({error}), and the last change "
                "was not stored; check that its disk is connected, can be written to and has room."
            ) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is written inside is stored, or none of it. An inner one can fail by itself."""
        nested = self._connection.in_transaction
        self.rows("SAVEPOINT inner" if nested else "BEGIN IMMEDIATE")
        try:
            yield
            self.rows("RELEASE inner" if nested else "COMMIT")
        except BaseException:
            if nested and self._connection.in_transaction:
                self.rows("ROLLBACK TO inner")
                self.rows("RELEASE inner")
            else:
                self._connection.rollback()
            raise

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All that is read inside is of one moment."""
        self.rows("SAVEPOINT snapshot")
        try:
            yield
        finally:
            if self._connection.in_transaction:
                self.rows("RELEASE snapshot")

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def select[R: StoredRecord](self, kind: type[R], where: str = "1", *values: Any) -> list[R]:
        rows = self.rows(f"SELECT record FROM {TABLES[kind]} WHERE {where}", *values)
        return [kind.model_validate_json(record) for (record,) in rows]

    def first[R: StoredRecord](self, kind: type[R], where: str, *values: Any) -> R | None:
        return next(iter(self.select(kind, f"{where} LIMIT 1", *values)), None)

    def get[R: StoredRecord](self, kind: type[R], number: int) -> R:
        record = self.first(kind, "id = ?", number)
        if record is None:
            raise UserError("That has been deleted from the study.")
        return record

    def add[R: StoredRecord](self, kind: type[R], **fields: Any) -> R:
        """Make a record with the next number. Call it in a transaction."""
        last = self.value("SELECT seq FROM sqlite_sequence WHERE name = ?", TABLES[kind]) or 0
        return self.insert(kind.model_validate(fields | {"id": last + 1}))

    def insert[R: StoredRecord](self, record: R) -> R:
        self.rows(f"INSERT INTO {TABLES[type(record)]} (id, record) VALUES (?, ?)", record.id, record.model_dump_json())
        return record

    def save(self, record: StoredRecord) -> None:
        self.rows(f"UPDATE {TABLES[type(record)]} SET record = ? WHERE id = ?", record.model_dump_json(), record.id)
