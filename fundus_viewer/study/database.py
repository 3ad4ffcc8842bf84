"""The study's SQLite file: its format version, its transactions, and records as rows."""

import io
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.errors import UserError
from fundus_viewer.study.records import DiscLabel, Reading, Record, Run, Series, Visit

FORMAT_VERSION = 1
TABLES: dict[type[Record], str] = {
    Series: "series",
    Visit: "visits",
    Run: "runs",
    Reading: "readings",
    DiscLabel: "discs",
}

R = TypeVar("R", bound=Record)


class Database:
    """One connection, for one thread. It uses the rollback journal, since WAL fails on network shares."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection = sqlite3.connect(path, timeout=30, isolation_level=None)
        try:
            self._check_format()
        except UserError:
            self.close()
            raise

    def _check_format(self) -> None:
        version = self.value("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise UserError("This study was saved by a newer Fundus Viewer; update the program to open it.")
        if version == 0:
            if self.value("SELECT count(*) FROM sqlite_master"):
                raise UserError(f"{self._path} is not a Fundus Viewer study; choose another folder.")
            schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
            with self._explained():
                self._connection.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"The study in {self._path.parent} could not be read or saved ({error}), and the last change "
                "was not stored; check that its disk is connected and has room."
            ) from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is written inside is stored, or none of it. Transactions nest."""
        if self._connection.in_transaction:
            yield
            return
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            self._connection.rollback()

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with self._explained():
            return self._connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def select(self, kind: type[R], where: str = "1", *values: Any) -> list[R]:
        rows = self.rows(f"SELECT id, record FROM {TABLES[kind]} WHERE {where}", *values)
        return [kind.model_validate_json(record).replace(id=number) for number, record in rows]

    def first(self, kind: type[R], where: str, *values: Any) -> R | None:
        return next(iter(self.select(kind, f"{where} LIMIT 1", *values)), None)

    def get(self, kind: type[R], number: int) -> R:
        return self.select(kind, "id = ?", number)[0]

    def insert(self, record: R, mask: bytes | None = None) -> R:
        table, text = TABLES[type(record)], as_json(record)
        if mask is None:
            number = self.value(f"INSERT INTO {table} (record) VALUES (?) RETURNING id", text)
        else:
            number = self.value(f"INSERT INTO {table} (record, mask) VALUES (?, ?) RETURNING id", text, mask)
        return record.replace(id=number)


def as_json(record: Record) -> str:
    return record.model_dump_json(exclude={"id"})


def pack(array: Array) -> bytes:
    """An array as compressed .npy."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return zlib.compress(buffer.getbuffer(), 1)


def unpack(blob: bytes) -> Array:
    return np.asarray(np.load(io.BytesIO(zlib.decompress(blob))))


def pack_mask(mask: Mask) -> bytes:
    return pack(np.packbits(mask, axis=-1))


def unpack_mask(blob: bytes, shape: tuple[int, ...]) -> Mask:
    return np.unpackbits(unpack(blob), axis=-1, count=shape[-1]).view(bool)
