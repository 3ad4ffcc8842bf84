"""The list of patients, and the summaries that it shows."""

import subprocess
import sys

import pytest

from fundus_viewer.gui.state import patient_list
from fundus_viewer.gui.state.patient_list import Column, Filter, PatientList
from fundus_viewer.study.changes import set_protocol
from fundus_viewer.study.listing import keep_summary, stamp_of
from fundus_viewer.workflows.analysis import renew
from fundus_viewer.workflows.analysis.summaries import renew_and_summarise, summarise
from fundus_viewer.workflows.desktop.program import program_stamp
from fundus_viewer.workflows.ingest.importer import import_images
from fundus_viewer.workflows.review import facts, overrides
from tests import plain
from tests.helpers import circle


def summarised(study):
    summarise(study, [series.id for series in study.all_series()])
    return PatientList(study)


def codes(patients):
    return [line.listing.patient.code for line in patients.shown()]


def test_the_first_screen_loads_nothing_slow():
    code = "import sys, fundus_viewer.gui.application; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not {"napari", "torch", "scipy", "qtawesome"} & loaded


def test_a_line_has_the_results_of_its_series(visits, study):
    (line,) = summarised(study).lines
    result = plain.result_of(study, visits[0])
    assert (line.summary.area.value, line.summary.pace.value) == (result.latest.area_mm2, result.growth.area.value)
    assert (line.to_sign, line.listing.last_date, line.summary.pixels) == (4, plain.day(3), visits[3].pixels)


CHANGES = {
    "a stroke": lambda study, visit: plain.draw(study, visit, circle(visit.shape, *plain.FOVEA, 20)),
    "a date": lambda study, visit: facts.correct_visit(study, visit, {"date": plain.day(3.5)}),
    "the fovea": lambda study, visit: overrides.place_fovea(study, plain.shown(study, visit), (20, 20)),
    "the protocol": lambda study, _: set_protocol(study, min_focus_um=400),
}


@pytest.mark.parametrize("change", CHANGES)
def test_no_summary_outlives_a_change_even_one_made_while_it_was_computed(visits, study, change):
    (line,) = summarised(study).lines
    stamp = stamp_of(study, visits[3].series, program_stamp())
    CHANGES[change](study, visits[3])
    assert PatientList(study).lines[0].summary is None
    keep_summary(study, visits[3].series, stamp, line.summary)
    assert PatientList(study).lines[0].summary is None


def test_no_summary_outlives_an_analysis_or_the_program_or_reaches_a_blind_reader(
    plain_methods, study, tmp_path, monkeypatch
):
    import_images(study, plain.write_eye(tmp_path / "P"))
    set_protocol(study, graders=("B", "C"))
    assert summarised(study).lines[0].summary.area.detail == "not outlined yet"
    renew.renew(study, 1)
    assert PatientList(study).lines[0].summary is None
    assert summarised(study).lines[0].summary.area.value
    with study.as_reader("B"):
        assert PatientList(study).lines[0].summary is None
    monkeypatch.setattr(patient_list, "program_stamp", lambda: "a later release")
    assert PatientList(study).lines[0].summary is None


def test_searching_filtering_and_sorting_keep_a_patients_eyes_together(visits, study, tmp_path):
    small = plain.add_eye(study, tmp_path / "Q", (0, 1), patient="Q")
    plain.add_eye(study, tmp_path / "R", (2,), patient="R")
    facts.correct_visit(study, visits[0], {"eye": "OS"})
    facts.rename_patient(study, study.patient(2), "Q", "Müller, Ann", plain.day(-80))
    renew.renew_each(study, [series.id for series in study.all_series()])
    plain.sign(study, *small)
    patients = summarised(study)
    assert codes(patients) == ["P", "P", "Q", "R"]
    patients.sort_by(Column.AREA)
    assert codes(patients) == ["P", "P", "R", "Q"]
    patients.sort_by(Column.GROWTH)
    patients.sort_by(Column.GROWTH)
    assert codes(patients)[-1] == "R"
    patients.filters = {Filter.TO_SIGN}
    assert (set(codes(patients)), patients.count(Filter.TO_SIGN)) == ({"P", "R"}, 2)
    patients.filters = set()
    for patients.search in ("ann muller", f"{plain.day(-80):%d.%m.%Y}"):
        assert codes(patients) == ["Q"]


def test_an_eye_that_cannot_be_read_says_so_and_keeps_no_other_from_the_list(visits, study, tmp_path):
    import_images(study, plain.write_eye(tmp_path / "Q", (0,), patient="Q"))
    plain.sign(study, visits[0])
    study._database.rows("DELETE FROM masks")
    assert list(renew_and_summarise(study, [1, 2])) == [1]
    first, second = (line.summary.area for line in PatientList(study).lines)
    assert (first.text, second.value) == ("cannot be read", pytest.approx(plain.true_area(0), rel=0.05))
