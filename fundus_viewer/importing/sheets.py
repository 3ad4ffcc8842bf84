"""Tables as people save them: CSV with any usual separator and encoding, or Excel."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from charset_normalizer import from_bytes

from fundus_viewer.errors import UserError
from fundus_viewer.importing import limits

T = TypeVar("T")
HEADER_WITHIN = 30


@dataclass(frozen=True)
class Row:
    sheet: str
    line: int
    cells: dict[str, str]

    def read(self, column: str, parse: Callable[[str], T]) -> T | None:
        """The cell's value, or None if it is empty. A `ValueError` of `parse` says what was expected."""
        text = self.cells.get(column, "")
        try:
            return parse(text) if text else None
        except ValueError as error:
            raise UserError(f"{self.sheet}, line {self.line}: the {column} “{text}” {error}.") from None

    def need(self, column: str, parse: Callable[[str], T | None]) -> T:
        value = self.read(column, parse)
        if value is None:
            raise UserError(f"{self.sheet}, line {self.line}: the {column} is empty; fill it in.")
        return value


def read_sheet(path: Path, required: Sequence[str], spellings: Mapping[str, Sequence[str]]) -> list[Row]:
    """The rows below the first line that names every required column.

    `spellings` lists each column with its other names. Case, spaces and punctuation do not count.
    """
    limits.check_file(path, limits.SHEET_BYTES)
    names = {_plain(spelling): column for column, others in spellings.items() for spelling in (column, *others)}
    is_workbook = path.suffix.lower() == ".xlsx"
    for table in _workbook(path) if is_workbook else _text_tables(path):
        for line, cells in enumerate(islice(table, HEADER_WITHIN), 1):
            header = [names.get(_plain(cell), "") for cell in cells]
            if set(required) <= set(header):
                # In a workbook, what stands to the right of the columns is a note, and no cell that was split.
                below = (row[: len(header)] for row in table) if is_workbook else table
                return _rows(path.name, header, enumerate(below, line + 1))
    raise UserError(f"{path.name} has no header with the columns {', '.join(required)}; add that line.")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold().replace("μ", "u"))


def _rows(sheet: str, header: list[str], lines: Iterator[tuple[int, list[str]]]) -> list[Row]:
    if twice := sorted({column for column in header if column and header.count(column) > 1}):
        raise UserError(f"{sheet} has more than one column for “{twice[0]}”; keep one.")
    rows: list[Row] = []
    for line, cells in lines:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise UserError(f"{sheet}, line {line}: there are more cells than columns; quote values with a comma.")
        named = {column: cell.strip() for column, cell in zip(header, cells, strict=False) if column}
        if any(named.values()):
            rows.append(Row(sheet, line, named))
        if len(rows) > limits.SHEET_ROWS:
            raise UserError(f"{sheet} has more than {limits.SHEET_ROWS:,} rows, which is the limit; split it.")
    return rows


def _text_tables(path: Path) -> Iterator[Iterator[list[str]]]:
    """The text split by each usual separator in turn."""
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise UserError(f"{path.name} is not text that can be read; save it as CSV (UTF-8) or as .xlsx.")
    for separator in ",;\t|":
        yield _split(path.name, str(text), separator)


def _split(sheet: str, text: str, separator: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise UserError(f"{sheet} cannot be split into cells ({error}); check its quotation marks.") from None


def _workbook(path: Path) -> Iterator[Iterator[list[str]]]:
    import openpyxl  # slow to import, and seldom needed

    try:
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError):
        raise UserError(f"{path.name} is not an Excel workbook that can be read; save it again.") from None
    for sheet in book.worksheets:
        yield _worksheet(sheet)


def _worksheet(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # the size that a workbook states may be out of date
    for row in sheet.iter_rows():
        yield [_shown(cell.value, cell.number_format) for cell in row]


def _shown(value: object, number_format: str | None) -> str:
    """A cell as Excel shows it, so that patient 007 stays 007."""
    if isinstance(value, datetime.date):
        return value.strftime("%Y-%m-%d")
    if isinstance(value, int) and set(number_format or "") == {"0"}:
        return str(value).zfill(len(number_format or ""))
    return "" if value is None else str(value)
