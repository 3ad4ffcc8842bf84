import datetime
import shutil
import subprocess

import pytest

from fundus_viewer.study import history
from fundus_viewer.study.records import Treatment
from fundus_viewer.workflows import exporting, overrides, placing
from tests.helpers import add_visit, areas, circle, column, rows

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler's pdftotext is not installed")


def text_of(path, *options):
    return subprocess.check_output(["pdftotext", "-layout", *options, path, "-"], encoding="utf-8")


def test_page_one_answers_the_three_questions_and_is_a_draft_until_signed(analysed, eye, tmp_path):
    exporting.write_report(analysed, analysed.all_series(), tmp_path / "r.pdf")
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
    for visit in analysed.all_visits():
        history.sign(analysed, visit, analysed.reading(visit))
    exporting.write_report(analysed, analysed.all_series(), tmp_path / "r.pdf")
    assert "DRAFT" not in text_of(tmp_path / "r.pdf")
    assert "Reader A" in text_of(tmp_path / "r.pdf", "-l", "1")


@pytest.mark.parametrize("name", ["=Müller", "<b>", "$x^2$", "../a", "Иванов 山田"])
def test_a_name_stays_text(name, study, tmp_path):
    history.edit(study, add_visit(study, name), None, circle((64, 64), 30, 30, 9), "brush")
    exporting.export(study, tmp_path / "deep/out")
    assert column(tmp_path / "deep/out/growth.csv", "patient") == ["'=Müller" if name[0] == "=" else name]
    (report,) = (tmp_path / "deep/out/reports").iterdir()
    assert name in text_of(report)
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out"]


def test_a_patients_report_and_eyes_with_no_scale_dates_or_outline(study, tmp_path):
    for day in (0, 1):
        visit = study.change(add_visit(study, day=day, um=None), date=None)
        history.edit(study, visit, None, circle((64, 64), 30, 30, 9 + day), "brush")
    other = add_visit(study, "Q")
    overrides.correct_facts(study, other, placing.facts_of(study, other).replace(patient="P", eye=None))
    exporting.write_report(study, study.all_series("P"), tmp_path / "r.pdf")
    text = text_of(tmp_path / "r.pdf")
    assert all(
        part in text for part in ("all eyes", "317 pixels", "a rate needs dates and a scale", "not outlined yet")
    )


def test_a_pseudonymised_export_names_nobody_and_keeps_the_intervals(analysed, eye, cli, tmp_path):
    visit = analysed.change(analysed.all_visits()[0], comment="Secret remark")
    history.sign(analysed, visit, analysed.reading(visit))
    series = analysed.all_series()[0]
    analysed.change(series, patient="Secret name", treatment=Treatment(drug="Secret drug", start=visit.date))
    cli("export", analysed.folder, "--out", tmp_path / "out", "--pseudonymise")
    (report,) = (tmp_path / "out/reports").iterdir()
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    everything = text_of(report).encode() + b"".join(bytes(p.relative_to(tmp_path)) + p.read_bytes() for p in files)
    assert not [word for word in ("Secret", "Reader A", "visit_0", str(visit.date)) if word.encode() in everything]
    shifted, true = (
        map(datetime.date.fromisoformat, column(out / "measurements.csv", "date"))
        for out in (tmp_path / "out", eye.out)
    )
    assert len({a - b for a, b in zip(shifted, true, strict=True)}) == 1
    assert areas(tmp_path / "out") == areas(eye.out)
    assert "other files" in cli("export", analysed.folder, "--out", eye.out, "--pseudonymise", status=2)
