import datetime
import re
import zipfile

import openpyxl
import pytest

from fundus_viewer.errors import UserError
from fundus_viewer.importing import limits
from fundus_viewer.importing.prompt_sheets import read_boxes, read_hints
from fundus_viewer.importing.visit_sheet import match_visits

FILES = ["a.png", "sub/b.png"]
CLEAN = (
    "file,patient,eye,date,modality,um_per_px\na.png,007,OD,2020-02-01,NIR,11.5\nsub/b.png,Peña,OS,2021-03-15,FAF,6\n"
)


def facts(tmp_path, content):
    (tmp_path / "visits.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return match_visits(tmp_path / "visits.csv", FILES)


def dated(first, second):
    return CLEAN.replace("2020-02-01", first).replace("2021-03-15", second)


VARIANTS = {
    "semicolons": CLEAN.replace(",", ";").replace("11.5", "11,5"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "cp1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "title and gaps": "Visits, 2021\n\n" + CLEAN.replace("\n", "\n,,,,,\n\n"),
    "hard spaces": CLEAN.replace("Peña", "Pen\u0303a\u00a0\u200b"),
    "spaces": CLEAN.replace(",", " , "),
    "case": CLEAN.replace("file,patient", "File Name,PATIENT").replace("um_per_px", "µm/px").replace("a.png", "A.PNG"),
    "words": CLEAN.replace("OD", "right").replace("OS", "L").replace("NIR", "ir"),
    "paths": CLEAN.replace("sub/b.png", r"C:\scans\sub\b.png").replace("a.png", "./a"),
    "day first": dated("01/02/2020", "15/03/2021"),
    "month first": dated("2/1/20", "3/15/21"),
    "dots and times": dated("1.2.2020 10:30", "15.3.2021 9:00"),
    "month names": dated("1 Feb 2020", '"March 15, 2021"'),
    "weekdays": dated("Sat 01/02/2020", "Mon 15/03/2021"),
    "two-digit years": dated("1/2/20", "15/3/21"),
    "French eyes": CLEAN.replace("OS", "OG"),
    "units and a total": CLEAN.replace("\n", "\n,,,,,(µm)\n", 1) + "Total,,,,,17.5\n",
    "digits": dated("20200201", "44270"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_sheet_as_people_save_it_gives_the_clean_result(name, tmp_path):
    clean, _ = facts(tmp_path, CLEAN)
    assert [(f.patient, f.date, f.scale.mean) for f in clean.values()] == [
        ("007", datetime.date(2020, 2, 1), 11.5),
        ("Peña", datetime.date(2021, 3, 15), 6),
    ]
    assert facts(tmp_path, VARIANTS[name]) == (clean, [])


def test_a_workbook_gives_the_clean_result(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Visits"],
        [],
        CLEAN.split("\n")[0].split(","),
        ["a.png", 7, "R", datetime.datetime(2020, 2, 1), "IR", 11.5],
    ):
        book.active.append(row)
    book.active["B4"].number_format = "000"
    book.save(tmp_path / "visits.xlsx")
    assert match_visits(tmp_path / "visits.xlsx", FILES)[0]["a.png"] == facts(tmp_path, CLEAN)[0]["a.png"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (dated("01/02/2020", "03/04/2021"), "line 2.*day-first or month-first"),
        (dated("13/02/2020", "03/14/2021"), "both day-first and month-first"),
        (dated("24/02/13", "23/08/01"), "day-first or year-first"),
        (dated("Sat 01/02/2020", "2021-03-15"), "day-first or month-first"),
        (dated("31/02/2020", "2021-03-15"), "not a likely date"),
        (dated("March 2020", "2021-03-15"), "not a whole date"),
        (CLEAN.replace("OD", "OU"), "OD or OS"),
        (CLEAN.replace("11.5", "0.0115"), "µm per pixel"),
        (CLEAN.replace("11.5", "11,5"), "more cells than columns"),
        (CLEAN.replace("file,", "name,"), "no header"),
        (CLEAN + "a.png,008,,,,\n", "listed twice"),
    ],
)
def test_an_ambiguous_sheet_is_refused_with_its_cause(content, cause, tmp_path):
    with pytest.raises(UserError, match=cause):
        facts(tmp_path, content)


def test_a_column_settles_whether_the_year_comes_first(tmp_path):
    found, _ = facts(tmp_path, dated("24/02/13", "01/08/99"))
    assert [str(visit.date) for visit in found.values()] == ["2013-02-24", "1999-08-01"]
    found, _ = facts(tmp_path, dated("24/02/13", "99/08/01"))
    assert [str(visit.date) for visit in found.values()] == ["2024-02-13", "1999-08-01"]


def test_a_workbook_with_a_stale_size_merged_cells_and_a_note(tmp_path):
    book = openpyxl.Workbook()
    for row in (["file", "patient", "eye"], ["a.png", "P1", "OD", None, "a note"], ["b.png", None, "OS"]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "true.xlsx")
    with zipfile.ZipFile(tmp_path / "true.xlsx") as true, zipfile.ZipFile(tmp_path / "visits.xlsx", "w") as stale:
        for part in true.namelist():
            stale.writestr(part, re.sub(rb'dimension ref="[^"]*"', b'dimension ref="A1:B2"', true.read(part)))
    found, _ = match_visits(tmp_path / "visits.xlsx", FILES)
    assert [(visit.patient, visit.eye) for visit in found.values()] == [("P1", "OD"), ("P1", "OS")]


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SHEET_ROWS", 1)
    with pytest.raises(UserError, match="more than 1 rows"):
        facts(tmp_path, CLEAN)


def test_boxes_and_hints(tmp_path):
    (tmp_path / "b.csv").write_text("Discs\nFILE;X0;Y0;X1;Y1\nb;1,5;2;30;40\nz.png;1;2;3;4\n")
    assert read_boxes(tmp_path / "b.csv", FILES) == ({"sub/b.png": (1.5, 2, 30, 40)}, ["z.png"])
    (tmp_path / "b.csv").write_text("file;x0;y0;x1;y1\na;1,5;2;1.300;40\n")
    assert read_boxes(tmp_path / "b.csv", FILES)[0] == {"a.png": (1.5, 2, 1300, 40)}
    (tmp_path / "b.csv").write_text("file;x0;y0;x1;y1\na;1;2;1.300;40\n")
    with pytest.raises(UserError, match="thousands"):
        read_boxes(tmp_path / "b.csv", FILES)
    (tmp_path / "h.csv").write_text("file,x,y,lesion\na.png,5,6,1\na.png,7,8,No\n")
    assert read_hints(tmp_path / "h.csv", FILES) == ({"a.png": [(5, 6, True), (7, 8, False)]}, [])
