"""Injections, their courses and periods, and the sheet that brings them."""

import datetime

import numpy as np
import openpyxl
import pytest

from fundus_viewer import api
from fundus_viewer.errors import UserError
from fundus_viewer.importing.acuity import typed_acuity
from fundus_viewer.importing.typed_dates import repeated, typed_dates
from fundus_viewer.measures.courses import courses_of
from fundus_viewer.measures.growth import Observation, fit_growth
from fundus_viewer.measures.periods import fit_periods, with_first_course
from fundus_viewer.reports import answers
from fundus_viewer.study.records import Course, Injection, Treatment
from fundus_viewer.workflows.ingest import intake
from fundus_viewer.workflows.ingest.draft import Decision, carry_out
from fundus_viewer.workflows.ingest.watching import Watcher
from fundus_viewer.workflows.review import facts
from tests import plain
from tests.helpers import column, read, rows

HEADER = "patient,eye,date,drug\n"


def on(day):
    return plain.START + datetime.timedelta(day)


def given(drug, *days):
    return [Injection(date=on(day), drug=drug) for day in days]


def spans(injections, stated=()):
    courses = courses_of(Treatment(injections=injections, stated=stated))
    return [(one.drug, (one.start - plain.START).days, one.stop and (one.stop - plain.START).days) for one in courses]


def test_courses_are_paused_switched_and_given_side_by_side():
    assert spans(given("A", 0, 60, 240, 423)) == [("A", 0, 300), ("A", 423, 483)]
    assert spans(given("A", 0, 30) + given("B", 60, 90)) == [("A", 0, 60), ("B", 60, 150)]
    assert spans(given("A", 0, 60, 120) + given("B", 30)) == [("A", 0, 180), ("B", 30, 90)]
    assert spans(given("Syfovre", 0) + given("", 30) + given("pegcetacoplan", 0, 60)) == [("Syfovre", 0, 120)]


def test_injections_continue_a_course_that_was_known_by_its_dates():
    stated = [Course(drug="a", start=on(0))]
    assert spans([], stated) == [("a", 0, None)]
    assert spans(given("A", 400, 430, 900), stated) == [("A", 0, 490), ("A", 900, 960)]
    assert spans(given("A", 400), [stated[0].replace(stop=on(100))]) == [("a", 0, 100), ("A", 400, 460)]


def fitted(days, roots, injections):
    observations = [Observation(on(int(day)), root**2) for day, root in zip(days, roots, strict=True)]
    growth = fit_growth(observations)
    periods = fit_periods(observations, growth, courses_of(Treatment(injections=injections)))
    return periods, with_first_course(growth, periods)


def test_each_period_has_its_own_slope():
    days = np.arange(0, 1801, 120)
    rises = np.cumsum(np.array([0, 0.4, 0.2, 0.4, 0.3, 0.5]) * 360 / 365.25)
    roots = 2 + np.interp(days, np.arange(0, 1801, 360), rises)
    periods, growth = fitted(days, roots, given("A", *range(360, 661, 60)) + given("B", *range(1080, 1381, 60)))
    assert [(one.kind, one.drug, one.visits) for one in periods] == [
        *[("before", "", 4), ("on", "A", 4), ("paused", "", 4), ("on", "B", 4), ("after", "", 4)]
    ]
    assert [one.sqrt_area.value for one in periods] == pytest.approx([0.4, 0.2, 0.4, 0.3, 0.5])
    assert [one.change_percent.value for one in periods[1:]] == pytest.approx([-50, 0, -25, 25], abs=1e-6)
    assert (periods[1].change_percent.includes(0), periods[2].change_percent.includes(0)) == (False, True)
    assert periods[1].area.value == pytest.approx((roots[6] ** 2 - roots[3] ** 2) * 365.25 / 360)
    assert (growth.before_treatment.value, growth.on_treatment.value) == pytest.approx((0.4, 0.2))


def test_a_short_period_has_no_slope_and_spoils_no_other():
    days = np.arange(0, 1100, 180)
    periods, growth = fitted(days, 2 + 0.3 * days / 365.25, given("A", 400))
    assert [one.sqrt_area and round(one.sqrt_area.value, 6) for one in periods] == [0.3, None, 0.3]
    assert growth.on_treatment is None


def test_noise_alone_is_seldom_a_change():
    rng = np.random.default_rng(0)
    days = np.arange(0, 1100, 180)
    injections = given("A", *range(540, 1100, 60))
    periods = [fitted(days, 2 + 0.4 * days / 365.25 + rng.normal(0, 0.03, 7), injections)[0] for _ in range(200)]
    changes = [during.change_percent for _, during in periods if during.change_percent]
    assert len(changes) > 180
    assert sum(not change.includes(0) for change in changes) <= 0.07 * len(changes)


def test_dates_as_a_reader_types_them():
    today = datetime.date(2024, 6, 1)
    typed = "13/2/24 1/3/24, March 5, 2024; 7 Apr 2024,2024-05-02 Today"
    assert [f"{date:%m%d}" for date in typed_dates(typed, today)] == ["0213", "0301", "0305", "0407", "0502", "0601"]
    assert [date.day for date in repeated(datetime.date(2024, 1, 31), 1, today)] == [31, 29, 31, 30, 31]
    for wrong, why in (("1/3/2024", "day-first or month-first"), ("2024-06-02", "yet to come"), ("?", "no date")):
        with pytest.raises(UserError, match=why):
            typed_dates(wrong, today)


def test_there_is_no_percent_of_no_growth():
    days = np.arange(0, 1100, 180)
    periods, _ = fitted(days, 2 + 0.3 * (days - 540).clip(0) / 365.25, given("A", *range(540, 1100, 60)))
    assert (periods[1].sqrt_area.value, periods[1].change_percent) == (pytest.approx(0.3), None)


@pytest.fixture
def slowed(plain_methods, tmp_path):
    """A drawn eye whose growth halves with its injections, after a year and a half."""
    years = np.arange(7) / 2
    images = [plain.picture((1.7 + 0.4 * y - 0.2 * max(y - 1.5, 0)) ** 2, shot=n) for n, y in enumerate(years)]
    folder = plain.write_eye(tmp_path / "P", years.tolist(), "Secretid", images=images)
    lines = [f"secretID,right,{plain.day(1.5 + n / 6)},Secretdrug\n" for n in range(10)]
    (folder / "treatments.csv").write_text(HEADER + "".join(lines))
    return folder


def test_a_sheet_gives_periods_and_resuming_follows_it(slowed, analyse, cli, tmp_path):
    analyse(slowed)
    before, during = rows(analyse.out / "periods.csv")
    assert (during["period"], during["drug"], during["start"]) == ("on", "Secretdrug", str(plain.day(1.5)))
    assert [float(row["sqrt_mm_per_year"]) for row in (before, during)] == pytest.approx([0.4, 0.2], abs=0.02)
    assert float(during["change_percent_low"]) < -50 < float(during["change_percent_high"]) < 0
    assert column(analyse.out / "growth.csv", "sqrt_mm_per_year_on_treatment") == [during["sqrt_mm_per_year"]]
    two_years_on = rows(analyse.out / "forecast.csv")[1]
    assert float(two_years_on["area_mm2"]) == pytest.approx(3.0**2, rel=0.04)  # at the pace on treatment
    drawn = (read(analyse.out / two_years_on["mask"]) > 0).sum() * (plain.UM / 1000) ** 2
    assert drawn == pytest.approx(float(two_years_on["area_mm2"]), rel=0.03)

    cli("export", analyse.out / "study", "--out", tmp_path / "codes", "--pseudonymise", "--no-reports")
    assert not any("secret" in f"{path}{path.read_text()}".lower() for path in (tmp_path / "codes").glob("*.csv"))
    moved = rows(tmp_path / "codes/periods.csv")[1]
    assert moved["start"] == column(tmp_path / "codes/measurements.csv", "date")[3] != during["start"]
    assert column(tmp_path / "codes/growth.csv", "treatment_start") == [moved["start"]]
    assert rows(tmp_path / "codes/forecast.csv")[1]["date"] < two_years_on["date"]

    with api.open_study(analyse.out / "study") as study:
        (result,) = api.results(study)
        assert "slower" in answers.treatment(result)
        assert "no change at all" not in answers.treatment(result)
        api.add_injections(study, result, [plain.day(1)], "Typed")
    (slowed / "treatments.csv").write_text(HEADER + "Secretid,OD,01/02/2021,A\n")
    assert "line 2: the date “01/02/2021” could be day-first or month-first" in analyse(slowed, status=1)
    assert "Secretdrug" in column(analyse.out / "periods.csv", "drug")
    (slowed / "treatments.csv").write_text(HEADER + "Secretid,OD,2022-06-01,A\nSecretid,OS,2022-06-01,A\n")
    printed = analyse(slowed, status=1)
    assert "Line 3: there are no images of that patient's eye" in printed
    assert "Secretid" not in printed
    assert column(analyse.out / "periods.csv", "drug") == ["", "Typed", "", "A", ""]


def injections(study, visit):
    treatment = study.records(visit.series).treatment
    return [(str(one.date), one.drug) for one in treatment.injections] if treatment else []


def test_importing_twice_adds_nothing_and_undoes_no_deletion(visits, study, cli, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Clinic"], ["Patient ID", "Side", "Injection date", "Medication"], ["p", "R", plain.day(1), "A"]):
        book.active.append(row)
    book.save(sheet := tmp_path / "treatments.xlsx")
    assert "Added 1 injection;" in cli("import", sheet, "--study", study.folder)
    assert "Added 0 injections; it had 1" in cli("import", sheet, "--study", study.folder)
    assert injections(study, visits[0]) == [(str(plain.day(1)), "A")]
    facts.set_treatment(study, study.series(visits[0].series), None)
    cli("import", sheet, "--study", study.folder)
    assert injections(study, visits[0]) == []


def test_the_window_and_a_watched_folder_take_the_sheet_under_a_corrected_id(visits, study, tmp_path):
    facts.rename_patient(study, study.patients()[0], "Q", None, None)
    sheet = tmp_path / "P/treatments.csv"
    sheet.write_text("Patient;Eye;Date\nP;OD;13.02.2021\n")
    assert carry_out(study, sheet.parent, Decision({}, {})).injections == 1
    sheet.write_text(HEADER + "Q,both,2021-04-01,A\nSomeone,OD,2021-04-01,A\n")
    watcher = Watcher(sheet.parent, lambda batch: intake.take(study, batch))
    for second in (0, 10):
        watcher.look(second)
    assert (injections(study, visits[0]), watcher.status.pending) == ([("2021-02-13", ""), ("2021-04-01", "A")], ())
    sheet.write_text(HEADER + "Q,,2021-05-01,A\n")
    for second in (20, 30):
        watcher.look(second)
    assert "line 2: the eye is empty" in watcher.status.pending[0].problem


@pytest.mark.parametrize(
    ("typed", "text", "logmar"),
    [
        *[("20/40", "20/40", 0.3), (" 6 / 7,5 ", "6/7.5", 0.1), ("20/40 -2", "20/40-2", 0.34), ("0,5", "0.5", None)],
        *[("0.5 dec", "0.5 decimal", 0.3), ("LogMAR .3", "0.30 logMAR", 0.3), ("−0.1", "-0.10 logMAR", -0.1)],
        *[("70 letters", "70 letters", 0.3), ("cf 1m", "CF at 1 m", None), ("Hand movements", "HM", None)],
    ],
)
def test_acuity_as_doctors_write_it(typed, text, logmar):
    acuity = typed_acuity(typed)
    assert (acuity.text, acuity.logmar) == (text, logmar)


@pytest.mark.parametrize("typed", ["70", "20/0", "400/20", "120 letters", "0 decimal", "good", "9 logMAR"])
def test_an_unclear_acuity_is_refused(typed):
    with pytest.raises(UserError, match="write it like 20/40"):
        typed_acuity(typed)


def test_noting_an_acuity_keeps_a_signature(visits, study, cli, tmp_path):
    plain.sign(study, visits[0])
    facts.set_acuity(study, visits[0], typed_acuity("6/12"))
    cli("export", study.folder, "--out", tmp_path / "out", "--no-reports")
    first = rows(tmp_path / "out/measurements.csv")[0]
    assert (first["status"], first["visual_acuity"], first["logmar"]) == ("signed", "6/12", "0.3")
