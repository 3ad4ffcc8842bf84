"""A folder of results, which only ever replaces files that the product put there."""

import json
import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any, Self

from fundus_viewer.errors import UserError
from fundus_viewer.importing.folders import OUTPUT_LEDGER
from fundus_viewer.reports.tables import Row, write_table

Rows = dict[str, list[Row]]
"""By the name of their table."""


class Output:
    """Its ledger lists the files of each part, such as a series, and keeps the part's rows.

    So a part that has not changed is neither measured nor written again, and a part's old files go.
    """

    def __init__(self, folder: Path, tables: Collection[str], waiting: Callable[[str], None] = lambda _: None) -> None:
        """It waits for any other process that is writing to the folder, and tells `waiting` so."""
        self.folder = folder
        self._parts: list[str] = []
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / OUTPUT_LEDGER).exists():
            self._refuse_foreign(tables, set())
        try:
            self._ledger = sqlite3.connect(folder / OUTPUT_LEDGER, timeout=1)
            self._lock(waiting)
        except sqlite3.Error as error:
            raise self._unwritable(error) from error
        if (earlier := self._files("tables")) and earlier.isdisjoint(list(tables)[:1]):
            self._ledger.close()
            raise UserError(f"{folder} holds the results of another command; choose another folder.")

    def _lock(self, waiting: Callable[[str], None]) -> None:
        """The lock lasts until the ledger is closed, or the process ends."""
        for attempt in count():
            try:
                self._ledger.execute("PRAGMA synchronous = OFF")
                self._ledger.execute("BEGIN EXCLUSIVE")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                if not attempt:
                    waiting(f"Another run is writing to {self.folder}; waiting for it to finish.")
        self._ledger.execute("PRAGMA locking_mode = EXCLUSIVE")
        self._ledger.executescript("""
            CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, part TEXT NOT NULL);
            CREATE TABLE IF NOT EXISTS parts (part TEXT PRIMARY KEY, digest TEXT NOT NULL, rows TEXT NOT NULL);
            CREATE INDEX IF NOT EXISTS files_by_part ON files (part);
            PRAGMA secure_delete = ON;
            PRAGMA journal_size_limit = 0;
        """)

    def _unwritable(self, error: BaseException) -> UserError:
        return UserError(
            f"The results could not be written to {self.folder} ({error}); "
            "check that its disk is connected, can be written to and has room, and run this again."
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._ledger.close()
        if isinstance(error, sqlite3.Error):
            raise self._unwritable(error) from error

    @property
    def holds_results(self) -> bool:
        """Of an earlier run."""
        return self._ledger.execute("SELECT 1 FROM files WHERE path LIKE 'masks/%'").fetchone() is not None

    def _refuse_foreign(self, paths: Iterable[str], own: set[str]) -> None:
        for path in paths:
            if path not in own and (self.folder / path).exists():
                raise UserError(
                    f"{self.folder / path} was not written by Fundus Viewer; move it, or choose another folder."
                )

    def _files(self, part: str) -> set[str]:
        return {path for (path,) in self._ledger.execute("SELECT path FROM files WHERE part = ?", (part,))}

    def claim(self, part: str, paths: Sequence[str]) -> list[Path]:
        """Make these the part's files, before they are written."""
        known = {
            path for path in paths if self._ledger.execute("SELECT 1 FROM files WHERE path = ?", (path,)).fetchone()
        }
        self._refuse_foreign(paths, known)
        for stale in self._files(part) - set(paths):
            (self.folder / stale).unlink(missing_ok=True)
        with self._ledger:
            self._ledger.execute("DELETE FROM parts WHERE part = ?", (part,))
            self._ledger.execute("DELETE FROM files WHERE part = ?", (part,))
            self._ledger.executemany("REPLACE INTO files VALUES (?, ?)", [(path, part) for path in paths])
        for path in paths:
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        return [self.folder / path for path in paths]

    def keep(self, part: str, digest: str) -> bool:
        """Keep a part as it is, if it is whole and up to date."""
        found = self._ledger.execute("SELECT 1 FROM parts WHERE part = ? AND digest = ?", (part, digest)).fetchone()
        if found and all((self.folder / path).exists() for path in self._files(part)):
            self._parts.append(part)
            return True
        return False

    def write(self, part: str, files: Mapping[str, bytes], rows: Rows, digest: str = "") -> None:
        for path, content in zip(self.claim(part, list(files)), files.values(), strict=True):
            path.write_bytes(content)
        with self._ledger:
            self._ledger.execute("REPLACE INTO parts VALUES (?, ?, ?)", (part, digest, json.dumps(rows)))
        self._parts.append(part)

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        for part in self._parts:
            (rows,) = self._ledger.execute("SELECT rows FROM parts WHERE part = ?", (part,)).fetchone()
            yield from json.loads(rows).get(table, [])

    def finish(self, tables: Mapping[str, Sequence[str]]) -> None:
        """Write the tables from every part's rows, and remove the parts that this run did not have."""
        for path, (name, columns) in zip(self.claim("tables", list(tables)), tables.items(), strict=True):
            write_table(path, columns, self.rows(name))
        earlier = {part for (part,) in self._ledger.execute("SELECT part FROM files UNION SELECT part FROM parts")}
        for part in earlier - {"tables", *self._parts}:
            self.claim(part, [])


def safe_name(text: str) -> str:
    """Text as one file name on any system."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", text).strip(" .")
    name = name.encode(errors="replace")[:200].decode(errors="ignore") or "_"
    return f"_{name}" if re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name) else name


def distinct(wanted: Mapping[int, Sequence[str]]) -> dict[int, str]:
    """Give each key the first of its names that is free in any letter case, or the last with a number."""
    taken = set()
    names = {}
    for place, (key, choices) in enumerate(wanted.items(), 1):
        names[key] = next((name for name in choices if name.casefold() not in taken), f"{choices[-1]}_{place}")
        taken.add(names[key].casefold())
    return names


def mask_names(files: Mapping[int, str]) -> dict[int, str]:
    """Each image's stem in the input's folder layout; with its extension where two would clash."""

    def choices(file: str) -> list[str]:
        path = PurePosixPath(*map(safe_name, PurePosixPath(file).parts))
        page = re.search(r"#\d+$", path.name)
        return [f"{path.parent / path.stem}{page[0] if page else ''}", str(path)]

    return {key: f"{name}.png" for key, name in distinct({key: choices(file) for key, file in files.items()}).items()}
