import datetime

import openpyxl
import pytest

from fundus_viewer.errors import UserError
from fundus_viewer.importing import limits
from fundus_viewer.importing.names import facts_in_name, is_oct_scan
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


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("P012_OD_2013-02-11_FAF.png", ("P012", "OD", "2013-02-11", "FAF")),
        ("site_7 os 20130211.tif", ("site_7", "OS", "2013-02-11", "None")),
        ("20130211_OD.png", ("20130211", "OD", "None", "None")),
        ("nir_010.png", ("None", "None", "None", "NIR")),
        ("Goodwin_OD_vs_OS.png", ("None", "None", "None", "None")),
    ],
)
def test_names(name, said):
    found = facts_in_name(name)
    assert tuple(map(str, (found.patient, found.eye, found.date, found.modality))) == said


def test_oct_scans_are_told_from_october():
    names = "P1_OCT_003.png", "bscan12.tif", "P1_IR_OCT.jpg", "P1 12-Oct-2020.png", "doctor.png"
    assert [is_oct_scan(name) for name in names] == [True, True, False, False, False]
