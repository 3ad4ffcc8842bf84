import numpy as np
import pytest

from fundus_viewer.study.deletion import delete_visits
from fundus_viewer.study.records import Injection, Treatment
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Status
from fundus_viewer.workflows.review import facts
from tests import plain
from tests.helpers import all_bytes, rows


@pytest.fixture
def secret(visits, study, tmp_path):
    """A second patient, of whom the study holds every kind of record."""
    folder = plain.write_eye(tmp_path / "in/Secretfolder", (0, 1), "Secretid", 1)
    secret = plain.add_eye(study, folder, (0, 1), "Secretid", 1)
    facts.rename_patient(study, plain.result_of(study, secret[0]).patient, "Secretid", "Secretname", None)
    facts.set_treatment(
        study, study.series(secret[0].series), Treatment(injections=[Injection(drug="Secretdrug", date=plain.START)])
    )
    for comment in ("Secretcomment", "another"):
        facts.correct_visit(study, secret[1], {"comment": comment})
    with study.as_reader("Secretreader"):
        plain.draw(study, secret[1], np.random.default_rng(0).random(secret[1].shape) > 0.5)
    return secret


def traces(study, visit):
    blobs = [study.mask(visit, reading.outline.mask).blob[40:100] for reading in study.history(visit)]
    return [visit.pixels.encode(), study.pixels.path(visit.pixels).read_bytes()[200:260], *blobs]


def test_a_deleted_patient_leaves_no_trace(secret, visits, study, cli):
    kept = plain.result_of(study, visits[0])
    sought = [b"Secret", *traces(study, secret[0]), *traces(study, secret[1])]
    assert all(trace in all_bytes(study.folder) for trace in sought)
    assert "Secret" not in cli("delete", study.folder, "--patient", "secretID", "--yes")
    assert not [trace for trace in sought if trace in all_bytes(study.folder)]
    assert plain.result_of(study, visits[0]) == kept
    assert "whole" in cli("check", study.folder)


def test_a_deleted_image_leaves_no_trace_and_the_rest_of_its_series(secret, study):
    sought = [b"Secretcomment", *traces(study, secret[1])]
    delete_visits(study, secret[1:])
    assert not [trace for trace in sought if trace in all_bytes(study.folder)]
    result = plain.result_of(study, secret[0])
    assert (len(result.visits), result.courses[0].drug) == (1, "Secretdrug")


def test_a_deletion_that_was_cut_short_is_finished_on_opening(secret, study, monkeypatch):
    sought = traces(study, secret[1])
    monkeypatch.setattr(study, "finish_erasing", lambda: None)
    delete_visits(study, secret)
    assert sought[1] in all_bytes(study.folder)
    Study(study.folder).close()
    assert not [trace for trace in sought if trace in all_bytes(study.folder)]


def test_pixels_that_another_patient_shares_stay(visits, study, tmp_path):
    delete_visits(study, plain.add_eye(study, tmp_path / "Q", patient="Q"))
    assert study.pixels.read(visits[0].pixels).shape == visits[0].shape


def test_delete_does_nothing_when_in_doubt(secret, study, cli):
    before = all_bytes(study.folder)
    for arguments, cause in (
        (["--file", "0.png", "--yes"], "fits 2 images"),
        (["--file", "9.png", "--yes"], "no such image"),
        (["--patient", "P"], "--yes"),
        (["--yes"], "either"),
    ):
        assert cause in cli("delete", study.folder, *arguments, status=2)
    assert all_bytes(study.folder) == before


@pytest.mark.parametrize("answer", [False, True])
def test_deleting_the_reference_asks_and_names_what_it_reopens(answer, visits, study, cli, tmp_path, monkeypatch):
    plain.sign(study, visits[2])
    asked = []
    monkeypatch.setattr("sys.stdin.isatty", lambda: True)
    monkeypatch.setattr("typer.confirm", lambda question: asked.append(question) or answer)
    cli("delete", study.folder, "--file", "0.png", status=0 if answer else 2)
    assert "reopens the signed visit of 5 Jan 2022" in asked[0]
    cli("export", study.folder, "--out", tmp_path / "out", "--no-reports")
    assert len(rows(tmp_path / "out/measurements.csv")) == 4 - answer
    assert plain.shown(study, visits[2]).status is (Status.CORRECTED if answer else Status.SIGNED)
