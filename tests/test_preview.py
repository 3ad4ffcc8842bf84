"""The import preview without a window: whose eye, day or month first, and what is left out."""

import datetime

import cv2
import pytest

from fundus_viewer.errors import UserError
from fundus_viewer.study.deletion import delete_visits
from fundus_viewer.study.derived import Purpose
from fundus_viewer.study.filing import facts_of
from fundus_viewer.study.handled import Handled
from fundus_viewer.study.records import Facts
from fundus_viewer.workflows.ingest import matching
from fundus_viewer.workflows.ingest.draft import Draft, Vessels, carry_out
from fundus_viewer.workflows.ingest.importer import REPLACED, import_images
from fundus_viewer.workflows.ingest.preview import preview
from tests import exports, plain
from tests.helpers import write

EYES = 8


@pytest.fixture
def clinic(study, tmp_path):
    """Patients P0 to P7, each with one image of the drawn eye of that number."""
    for eye in range(EYES):
        write(tmp_path / f"old/P{eye}_OD_2020-01-06_IR.png", plain.picture(3, eye))
    import_images(study, tmp_path / "old")
    return study


def draft_of(study, folder, **images):
    for name, image in images.items():
        write(folder / f"{name}.png", image)
    return Draft(preview(study, folder))


def states(draft):
    return [draft.vessels(row) for row in draft.rows]


def filed(study, imported):
    return [facts_of(study, study.visit(visit)) for visit in imported.visits]


def test_a_nameless_image_is_offered_and_filed_only_once_confirmed(clinic, tmp_path):
    draft = draft_of(clinic, tmp_path / "new", a_IR=plain.picture(6, 5, 1), b_IR=plain.picture(7, 5, 2))
    assert [row.arrival.match.known.patient.code for row in draft.rows] == ["P5", "P5"]
    with pytest.raises(UserError, match="same eye"):
        draft.decide()
    draft.accept_offer(draft.same_offer(draft.rows[0], draft.rows))
    assert states(draft) == [Vessels.MATCH] * 2
    imported = carry_out(clinic, tmp_path / "new", draft.decide())
    assert filed(clinic, imported) == [Facts(patient="P5", eye="OD", modality="NIR")] * 2
    assert len(clinic.all_series()) == EYES


def test_an_image_of_a_narrower_field_is_offered(clinic, tmp_path):
    narrow = cv2.resize(plain.picture(5, 2, 1, size=384)[64:320, 64:320], (192, 192), interpolation=cv2.INTER_AREA)
    (row,) = draft_of(clinic, tmp_path / "new", a_IR=narrow).rows
    assert row.arrival.match.known.patient.code == "P2"


def test_what_does_not_match_its_patient_is_pointed_out(clinic, tmp_path):
    images = {
        "P1_OD_IR": plain.picture(4, 1, 1),
        "P2_OD_IR": plain.picture(4, 3, 1),
        "P4_OD_IR": plain.picture(4, 50),
        "P6_OS_IR": plain.picture(4, 6, 1),
        "Q_OD_IR_visit1": plain.picture(4, 51),
        "Q_OD_IR_visit2": plain.picture(4, 52),
    }
    draft = draft_of(clinic, tmp_path / "new", **images)
    assert [state.name for state in states(draft)] == ["MATCH", "OFFER", "MISMATCH", "OFFER", "NOTHING", "UNLIKE"]
    assert draft.rows[2].arrival.expected.known.patient.code == "P4"
    draft.refuse_offer([draft.rows[1]])
    draft.accept_offer([draft.rows[3]])
    draft.edit([draft.rows[5]], {"patient": "R"})
    assert [state.name for state in states(draft)] == ["MATCH", "MISMATCH", "MISMATCH", "MATCH", "NOTHING", "NOTHING"]
    assert draft.rows[3].facts.eye == "OD"


def test_an_offer_reaches_the_right_one_of_two_patients_with_one_id(study, tmp_path):
    people = {f"{n}.png": Facts(patient="7", name=name, eye="OD", modality="NIR") for n, name in enumerate("AB")}
    for n, file in enumerate(people):
        write(tmp_path / "old" / file, plain.picture(3, n))
    import_images(study, tmp_path / "old", confirmed=people)
    draft = draft_of(study, tmp_path / "new", a_IR=plain.picture(4, 1, 1))
    draft.accept_offer(draft.rows)
    carry_out(study, tmp_path / "new", draft.decide())
    assert {one.name: len(study.visits_of(one.id)) for one in study.patients()} == {"A": 1, "B": 2}


def test_sketches_are_made_once_and_deleted_with_their_visit(clinic, monkeypatch):
    assert not clinic.derived_for(Purpose.MATCHING).entries
    matching.Gallery(clinic)
    delete_visits(clinic, [clinic.visit(1)])
    assert sorted(visit for visit, _ in clinic.derived_for(Purpose.MATCHING).entries) == list(range(2, EYES + 1))
    monkeypatch.delattr(matching, "sketch")
    assert len(matching.Gallery(clinic).eyes) == EYES - 1


def test_a_damaged_image_in_the_study_stops_no_import(clinic, tmp_path):
    clinic.pixels.path(clinic.visit(1).pixels).write_bytes(b"")
    (row,) = draft_of(clinic, tmp_path / "new", a_IR=plain.picture(4, 1, 1)).rows
    assert row.arrival.match.known.patient.code == "P1"


def test_without_a_window_nothing_is_matched(clinic, tmp_path):
    imported = import_images(clinic, write(tmp_path / "new/a_OD_IR.png", plain.picture(4, 1, 1)))
    assert [facts.patient for facts in filed(clinic, imported)] == ["a"]


def test_what_was_left_out_or_deleted_comes_back_unticked(study, tmp_path):
    folder = plain.write_eye(tmp_path / "in", (0, 1, 2))
    draft = draft_of(study, folder)
    draft.rows[1].included = False
    imported = carry_out(study, folder, draft.decide())
    assert ([visit.file for visit in study.all_visits()], imported.problems) == (["0.png", "2.png"], [])
    assert not study.pixels.path(draft.rows[1].arrival.image.hash).exists()
    delete_visits(study, study.all_visits()[1:])
    again = draft_of(study, folder)
    assert [(row.included, row.arrival.handled) for row in again.rows] == [
        (False, Handled.LEFT_OUT),
        (False, Handled.DECLINED),
    ]


def test_a_file_that_was_written_over_after_the_preview_is_not_filed(study, tmp_path):
    draft = draft_of(study, tmp_path / "in", P_OD_IR=plain.picture(3))
    write(tmp_path / "in/P_OD_IR.png", plain.picture(3, eye=1))
    imported = carry_out(study, tmp_path / "in", draft.decide())
    assert (imported.added, imported.problems) == (0, [("P_OD_IR.png", REPLACED)])


def test_a_known_file_under_another_patient_is_shown(study, tmp_path):
    folder = plain.write_eye(tmp_path / "in/P", (0,))
    import_images(study, folder)
    plain_sheet = (folder / "visits.csv").read_text()
    (folder / "visits.csv").write_text(plain_sheet.replace(",P,", ",Q,"))
    draft = draft_of(study, tmp_path / "in")
    assert [(row.facts.patient, draft.vessels(row)) for row in draft.rows] == [("Q", Vessels.OFFER)]


def bar_dated(date, shot=0):
    return exports.export(f"{date}, OD", "IR 30° ART", image=plain.picture(3, shot=shot, size=496))


def test_the_order_of_day_and_month_is_asked_once_and_learned(study, tmp_path):
    draft = draft_of(study, tmp_path / "P", a=bar_dated("11/02/2013"), b=bar_dated("03/04/2015", 1))
    with pytest.raises(UserError, match="day or the month"):
        draft.decide()
    draft.answer_order(day_first=False)
    imported = carry_out(study, tmp_path / "P", draft.decide())
    assert [str(facts.date) for facts in filed(study, imported)] == ["2013-11-02", "2015-03-04"]
    later = draft_of(study, tmp_path / "P", c=bar_dated("05/06/2016", 2))
    assert [str(facts.date) for facts in later.decide().facts.values()] == ["2016-05-06"]
    assert later.open_dates == later.rows


def test_a_study_that_has_met_both_orders_guesses_neither(study, tmp_path):
    for shot, date in enumerate(["27/02/2017", "02/27/2018", "28/02/2019", "03/04/2020"]):
        import_images(study, write(tmp_path / f"{shot}/a.png", bar_dated(date, shot)))
    last = study.all_visits()[-1]
    assert last.date is None
    assert last.source.date_choices == (datetime.date(2020, 4, 3), datetime.date(2020, 3, 4))
