import datetime
import re
import shutil
import subprocess

import pytest

from fundus_viewer.study.records import Injection, Treatment
from fundus_viewer.workflows.export import exporter
from fundus_viewer.workflows.export.report import write_report
from fundus_viewer.workflows.review import facts
from tests import plain
from tests.helpers import all_bytes, areas, column, edit_sheet, rows

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler's pdftotext is not installed")


def text_of(path, *options):
    return subprocess.check_output(["pdftotext", "-layout", *options, path, "-"], encoding="utf-8")


def test_page_one_answers_the_three_questions_and_is_a_draft_until_signed(analysed, eye, tmp_path):
    write_report(analysed, analysed.all_series(), tmp_path / "r.pdf")
    first = text_of(tmp_path / "r.pdf", "-l", "1")
    rate = float(rows(eye.out / "growth.csv")[0]["mm2_per_year"])
    for expected in (
        f"{areas(eye.out)[-1]:.2f} mm²",
        f"{rate:.2f} mm²/year",
        "How near the fovea",
        "DRAFT",
        "from the visit sheet",
        "not a medical device",
    ):
        assert expected in first
    plain.sign(analysed, *analysed.all_visits())
    write_report(analysed, analysed.all_series(), tmp_path / "r.pdf")
    assert "DRAFT" not in text_of(tmp_path / "r.pdf")
    assert "Reader A" in text_of(tmp_path / "r.pdf", "-l", "1")


@pytest.mark.parametrize("name", ["=Müller", "<b>", "$x^2$", "../a", "Иванов 山田", "a &amp; <font"])
def test_a_name_stays_text(name, plain_methods, study, tmp_path):
    plain.add_eye(study, tmp_path / "in", (0,), name)
    exporter.export(study, tmp_path / "deep/out")
    assert column(tmp_path / "deep/out/growth.csv", "patient") == ["'=Müller" if name[0] == "=" else name]
    (report,) = (tmp_path / "deep/out/reports").iterdir()
    assert name in text_of(report)
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out"]


def test_a_patients_report_analyses_the_fellow_eye_and_says_what_it_lacks(plain_methods, study, cli, tmp_path):
    unknown = {0: "", 1: ""}
    plain.write_eye(tmp_path / "in/right", (0, 1), date=unknown, um_per_px=unknown)
    plain.write_eye(tmp_path / "in/other", (0,), images=[plain.picture(5, eye=1)])
    edit_sheet(tmp_path / "in/other", ",OD,", ",,")
    cli("import", tmp_path / "in", "--study", study.folder)
    write_report(study, study.all_series(), tmp_path / "r.pdf")
    text = text_of(tmp_path / "r.pdf")
    assert all(part in text for part in ("Right eye", "Eye unknown", " pixels", "a rate needs dates and a scale"))
    assert float(re.search(r"([\d.]+) mm²", text)[1]) == pytest.approx(5, rel=0.04)


def test_a_report_headlines_nothing_that_is_in_doubt(plain_methods, study, tmp_path):
    plain.add_eye(study, tmp_path / "in", (0, 3), date={0: plain.day(3), 1: plain.day(0)})
    write_report(study, study.all_series(), tmp_path / "r.pdf")
    first = text_of(tmp_path / "r.pdf", "-l", "1")
    assert first.count("withheld") == 3
    assert "mm²/year" not in first


def test_a_pseudonymised_export_names_nobody_and_keeps_the_intervals(analysed, eye, cli, tmp_path):
    visit = analysed.all_visits()[0]
    facts.correct_visit(analysed, visit, {"comment": "Secret remark"})
    plain.sign(analysed, visit)
    facts.rename_patient(analysed, analysed.patients()[0], "Secret ID", "Secret name", datetime.date(1941, 5, 6))
    facts.set_treatment(
        analysed, analysed.all_series()[0], Treatment(injections=[Injection(drug="Secret drug", date=visit.date)])
    )
    cli("export", analysed.folder, "--out", tmp_path / "out", "--pseudonymise")
    (report,) = (tmp_path / "out/reports").iterdir()
    everything = text_of(report).encode() + all_bytes(tmp_path / "out")
    named = ("Secret", "Reader A", "visit_0", "May 1941", str(visit.date))
    assert not [word for word in named if word.encode() in everything]
    assert set(column(tmp_path / "out/measurements.csv", "signed")) == {""}
    assert not re.search(r"\d\d:\d\d", text_of(report))
    shifted, true = (
        map(datetime.date.fromisoformat, column(out / "measurements.csv", "date"))
        for out in (tmp_path / "out", eye.out)
    )
    assert len({a - b for a, b in zip(shifted, true, strict=True)}) == 1
    assert areas(tmp_path / "out") == areas(eye.out)
    assert "other files" in cli("export", analysed.folder, "--out", eye.out, "--pseudonymise", status=2)


def test_pseudonymised_rows_follow_the_codes_and_a_code_outlasts_a_new_id(plain_methods, study, tmp_path):
    for n, name in enumerate("ABCDEFGH"):
        plain.add_eye(study, tmp_path / name, (0,), name, n)
    exporter.export(study, tmp_path / "first", reports=False, pseudonymise=True)
    for table, name in (("growth.csv", "patient"), ("measurements.csv", "file"), ("alignment.csv", "file")):
        codes = column(tmp_path / "first" / table, name)
        assert codes == sorted(codes)
    facts.rename_patient(study, study.patients()[0], "Z", None, None)
    exporter.export(study, tmp_path / "second", reports=False, pseudonymise=True)
    assert rows(tmp_path / "second/measurements.csv") == rows(tmp_path / "first/measurements.csv")
