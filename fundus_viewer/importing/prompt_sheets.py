"""The sheets of boxes and of hints."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from fundus_viewer.errors import UserError
from fundus_viewer.importing import cells
from fundus_viewer.importing.sheets import Row, read_sheet
from fundus_viewer.importing.visit_sheet import FILE_SPELLINGS, FileNames
from fundus_viewer.study.records import Box

CORNERS = ("x0", "y0", "x1", "y1")


def read_boxes(path: Path, files: Iterable[str]) -> tuple[dict[str, Box], list[str]]:
    """Each file's box, and the names that match no file."""
    boxes: dict[str, Box] = {}
    matched, missing = _by_file(path, CORNERS, files)
    coordinate = cells.coordinates_like(row.cells.get(corner, "") for _, row in matched for corner in CORNERS)
    for file, row in matched:
        x0, y0, x1, y1 = (row.need(corner, coordinate) for corner in CORNERS)
        if boxes.setdefault(file, (x0, y0, x1, y1)) != (x0, y0, x1, y1):
            raise UserError(f"{row.sheet}, line {row.line}: {file} has a second box; keep one.")
    return boxes, missing


def read_hints(path: Path, files: Iterable[str]) -> tuple[dict[str, list[tuple[float, float, bool]]], list[str]]:
    """Each file's clicks in order, as x, y and whether it is lesion; and the names that match no file."""
    hints = defaultdict(list)
    matched, missing = _by_file(path, ("x", "y", "lesion"), files)
    coordinate = cells.coordinates_like(row.cells.get(axis, "") for _, row in matched for axis in "xy")
    for file, row in matched:
        x, y = (row.need(axis, coordinate) for axis in "xy")
        hints[file].append((x, y, row.need("lesion", cells.yes_or_no)))
    return dict(hints), missing


def _by_file(path: Path, columns: tuple[str, ...], files: Iterable[str]) -> tuple[list[tuple[str, Row]], list[str]]:
    names = FileNames(files)
    matched = []
    missing = []
    for row in read_sheet(path, ("file", *columns), {"file": FILE_SPELLINGS, **dict.fromkeys(columns, ())}):
        if file := row.read("file", names.find):
            matched.append((file, row))
        else:
            missing.append(row.need("file", str))
    return matched, list(dict.fromkeys(missing))
