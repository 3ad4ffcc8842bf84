"""Tables as people save them: CSV with any usual separator and encoding, or Excel."""

import csv
import datetime
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from charset_normalizer import from_bytes

from fundus_viewer.errors import UserError
from fundus_viewer.importing import limits

HEADER_WITHIN = 30
TOTALS = {"total", "totals", "sum"}


@dataclass(frozen=True)
class Row:
    sheet: str
    line: int
    cells: dict[str, str]

    def read[T](self, column: str, parse: Callable[[str], T]) -> T | None:
        """The cell's value, or None if it is empty. A `ValueError` of `parse` says what was expected."""
        text = self.cells.get(column, "")
        try:
            return parse(text) if text else None
        except ValueError as error:
            raise UserError(f"{self.sheet}, line {self.line}: the {column} “{text}” {error}.") from None

    def need[T](self, column: str, parse: Callable[[str], T | None]) -> T:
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
                rows = _rows(path.name, header, enumerate(below, line + 1))
                return _without_units_and_total(rows, required[0])
    raise UserError(f"{path.name} has no header with the columns {', '.join(required)}; add that line.")


def _without_units_and_total(rows: list[Row], key: str) -> list[Row]:
    if rows and all(
        re.fullmatch(r"|[-–]|[(\[].*[)\]]|[µμu]m(/px)?|px|pixels", cell) for cell in rows[0].cells.values()
    ):
        rows = rows[1:]
    if rows and _plain(rows[-1].cells.get(key, "")) in TOTALS:
        rows = rows[:-1]
    return rows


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

    content = io.BytesIO(path.read_bytes())
    try:
        book = openpyxl.load_workbook(content, read_only=True, data_only=True)
    except zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError:
        raise UserError(f"{path.name} is not an Excel workbook that can be read; save it again.") from None
    for sheet in book.worksheets:
        yield _worksheet(sheet)


def _worksheet(sheet: Any) -> Iterator[list[str]]:
    """A cell that is merged over several rows counts in each."""
    sheet.reset_dimensions()  # the size that a workbook states may be out of date
    merges = _merges_by_first_row(sheet)
    carried: dict[int, tuple[str, int]] = {}
    for number, row in enumerate(sheet.iter_rows(), 1):
        texts = {column: _shown(cell.value, cell.number_format) for column, cell in enumerate(row, 1)}
        for merge in merges.get(number, ()):
            carried[merge.min_col] = texts.get(merge.min_col, ""), merge.max_row
        texts |= {column: text for column, (text, last_row) in carried.items() if number <= last_row}
        yield [texts.get(column, "") for column in range(1, max(texts, default=0) + 1)]


def _merges_by_first_row(sheet: Any) -> dict[int, list[Any]]:
    """openpyxl gives them only with the whole workbook in memory."""
    from openpyxl.worksheet.cell_range import CellRange

    merges = defaultdict(list)
    with sheet._get_source() as source:  # noqa: SLF001 - a read-only sheet has no other way to its merges
        for _, element in ElementTree.iterparse(source):
            if element.tag.endswith("}mergeCell"):
                merge = CellRange(element.attrib["ref"])
                merges[merge.min_row].append(merge)
            element.clear()
    return merges


def _shown(value: object, number_format: str | None) -> str:
    """A cell as Excel shows it, so that patient 007 stays 007."""
    if isinstance(value, datetime.date):
        return value.strftime("%Y-%m-%d")
    if isinstance(value, int) and set(number_format or "") == {"0"}:
        return str(value).zfill(len(number_format or ""))
    return "" if value is None else str(value)
