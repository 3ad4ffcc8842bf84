"""Every image of an input ends in exactly one of the three tables."""

import re
from collections import Counter

import numpy as np
import pytest
import tifffile

from tests import exports, plain
from tests.helpers import DATA, column, needs_data, write

TABLES = ("measurements.csv", "problems.csv", "skipped.csv")
SHEETS = ("visits.csv", "visits.xlsx")

pytestmark = pytest.mark.usefixtures("plain_methods")


def tables_by_image(out, printed):
    """It also checks that no image is listed twice, and that the summary counts all three."""
    measured, failed, skipped = listed = [column(out / table, "file") for table in TABLES]
    assert max(Counter(measured + failed + skipped).values()) == 1
    assert f"Measured {len(measured)}, skipped {len(skipped)}, failed {len(failed)}." in printed
    return {file: table for table, files in zip(TABLES, listed, strict=True) for file in files}


def test_built_input_also_when_it_changes(analyse, tmp_path):
    folder = tmp_path / "in"
    whole = plain.write_eye(folder / "P", (0, 1)) / "1.png"
    (plain.write_eye(folder / "Q", (0,), "Q", 1) / "visits.csv").write_text("file,eye\n0.png,both\n")
    (folder / "cut.png").write_bytes(whole.read_bytes()[:900])
    (folder / "empty.jpg").touch()
    (folder / "film.avi").write_bytes(b"RIFF")
    for eye, name in enumerate(("grey.png", "R_OD_ICGA.png", "masks/0.png"), 2):
        write(folder / name, plain.picture(3, eye))
    pages = [plain.picture(3, 5), np.zeros((plain.SIZE, plain.SIZE), np.uint8), plain.picture(4, 5, 1)]
    tifffile.imwrite(folder / "S_OD_IR.tif", np.stack(pages), photometric="minisblack")
    expected = {
        **dict.fromkeys(("P/0.png", "P/1.png", "S_OD_IR.tif", "S_OD_IR.tif#3"), "measurements.csv"),
        **dict.fromkeys(("Q/0.png", "cut.png", "empty.jpg", "grey.png", "S_OD_IR.tif#2"), "problems.csv"),
        **dict.fromkeys(("film.avi", "R_OD_ICGA.png", "masks/0.png"), "skipped.csv"),
    }
    assert tables_by_image(analyse.out, analyse(folder, status=1)) == expected
    assert tables_by_image(analyse.out, analyse(folder, status=1)) == expected

    whole.write_bytes(whole.read_bytes()[:900])
    expected |= {"P/1.png": "problems.csv", "grey.png": "measurements.csv"}
    assert tables_by_image(analyse.out, analyse(folder, "--modality", "NIR", status=1)) == expected


def test_a_date_that_nothing_settles_is_explained(analyse, tmp_path):
    export = exports.export("11/02/2013, OD", "IR 30° ART", image=plain.picture(3, size=496))
    assert "day or the month first" in analyse(write(tmp_path / "P/a.png", export))
    assert column(analyse.out / "measurements.csv", "date") == [""]
    assert "no-date;date-ambiguous" in column(analyse.out / "measurements.csv", "flags")[0]


@needs_data
def test_real_faulty_files(analyse):
    faults = DATA / "faults"
    tables = tables_by_image(analyse.out, analyse(faults, status=1))
    files = [path for path in faults.rglob("*") if path.is_file() and path.name not in SHEETS]
    of_an_export = {path for path in files if path.suffix == ".jpg" and any(path.parent.glob("*.xml"))}
    expected = {path.relative_to(faults).as_posix() for path in files if path not in of_an_export}
    assert {re.sub(r"#\d+$", "", image) for image in tables} == expected
    assert tables["half-jpeg/a.dcm"] == "problems.csv"
    assert tables["not-retina/eye.dcm"] == tables["raw-data/a.dcm"] == "skipped.csv"
    assert sorted(table for image, table in tables.items() if "e2e-one-blank" in image) == list(TABLES[:2])
