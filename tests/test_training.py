import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from fundus_viewer.imaging.basics import dilate
from fundus_viewer.learning.training import Device
from fundus_viewer.methods import Model, Target, Training
from fundus_viewer.methods.registry import find_method
from fundus_viewer.study.flags import Flag
from fundus_viewer.workflows.analysis import choosing, models
from fundus_viewer.workflows.review import facts
from fundus_viewer.workflows.training import acceptance, dataset, holding_out, remote_job
from fundus_viewer.workflows.training import train as training
from fundus_viewer.workflows.training.holding_out import Scope
from fundus_viewer.workflows.training.time_left import WithTimeLeft
from tests import plain
from tests.helpers import read, rows, write

ATROPHY_NET = find_method("atrophy-net")
PRESENT = {Device.CUDA: torch.cuda.is_available(), Device.MPS: torch.mps.is_available()}


def correct(study, outlines):
    for visit, outline in zip(study.all_visits(), outlines, strict=False):
        plain.draw(study, visit, outline)


def generous(eye):
    """A reader who outlines further out than the model."""
    return [dilate(visit.lesion > 0.5, 3) for visit in eye.visits]


def tuned(study, epochs, method=ATROPHY_NET, start=None):
    taught = dataset.labelled_images(study, Target.ATROPHY)
    return training.train_on_labels(study, method, taught, start or method.shipped_model(), {}, Training(epochs))


def test_corrections_make_a_better_model_that_can_be_adopted_and_rolled_back(analysed, eye):
    correct(analysed, generous(eye)[:3])
    last = analysed.all_visits()[3]
    verdict = tuned(analysed, 15).verdict
    assert (verdict.recommended, verdict.scope, verdict.model.card.parent) == (
        True,
        Scope.VISITS,
        ATROPHY_NET.shipped_model().hash,
    )
    assert "this eye alone" in verdict.text
    corrected = [one.reading for one in plain.result_of(analysed, last).visits[:3]]
    assert models.adopted(analysed, "atrophy-net") is None
    assert analysed.model_names() == []
    for model in (verdict.model, None):
        models.adopt(analysed, "atrophy-net", model)
        result = plain.result_of(analysed, last)
        assert result.visits[3].run.model == (model or ATROPHY_NET.shipped_model()).hash
        assert [one.reading for one in result.visits[:3]] == corrected
        assert (result.visits[3].left_out is Flag.MIXED_METHODS) == bool(model)


@pytest.mark.parametrize("spoil", [np.logical_not, lambda mask: np.roll(mask, 150, axis=0)])
def test_a_model_from_wrong_labels_is_rejected(spoil, analysed, eye, cli, tmp_path):
    truths = [visit.lesion > 0.5 for visit in eye.visits]
    correct(analysed, truths)
    labelled = dataset.labelled_images(analysed, Target.ATROPHY)
    held = [one.visit.id for one in holding_out.split(analysed, Target.ATROPHY, labelled, labelled, ()).test]
    correct(analysed, [truth if n in held else spoil(truth) for n, truth in enumerate(truths, 1)])
    assert "did not beat" in cli("train", "atrophy", analysed.folder, "--out", tmp_path / "m", "--epochs", 10, status=1)
    assert not (tmp_path / "m").exists()


def test_one_image_without_lesion_trains_and_is_only_a_preview(analysed):
    correct(analysed, [np.zeros((384, 384), bool)])
    verdict = tuned(analysed, 2).verdict
    assert (verdict.scope, verdict.recommended) == (Scope.PREVIEW, False)


def test_the_split_is_never_redrawn_and_never_tests_on_what_was_learned(plain_methods, study, tmp_path):
    def held(labelled, seen=()):
        return {one.series.patient for one in holding_out.split(study, Target.ATROPHY, labelled, labelled, seen).test}

    visits = [plain.add_eye(study, tmp_path / name, (0,), name, n)[0] for n, name in enumerate("ABCDEFGHIJKL")]
    labelled = [dataset.LabelledImage(visit, study.series(visit.series), (0, 0, 9, 9)) for visit in visits]
    first = held(labelled[:6])
    assert len(first) == 2
    facts.rename_patient(study, study.patient(min(first)), "Renamed", None, None)
    assert held(labelled[::-1]) & set(range(1, 7)) == first
    known = next(one for one in labelled if one.series.patient in first)
    assert known.series.patient not in held(labelled, seen=[known.fingerprint])


@pytest.mark.parametrize("as_mask_file", [False, True])
def test_the_gate_judges_on_the_modality_taught_and_never_on_the_models_own_outline(
    as_mask_file, visits, study, tmp_path
):
    for visit in visits[:3]:
        plain.draw(study, visit, dilate(plain.shown(study, visit).mask(), 2))
    others = [plain.add_eye(study, tmp_path / name, (0,), name, n)[0] for n, name in enumerate("QR", 1)]
    facts.correct_visit(study, others[0], {"modality": "FAF"})
    plain.draw(study, others[0], dilate(plain.shown(study, others[0]).mask(), 2))
    if as_mask_file:
        plain.draw(study, others[1], plain.shown(study, others[1]).mask())
    else:
        plain.sign(study, others[1])
    split = acceptance.split_for(study, plain.Bright(), None, dataset.labelled_images(study, Target.ATROPHY), ())
    assert split.scope is Scope.VISITS
    assert split.test
    assert {one.visit.id for one in split.test} < {visit.id for visit in visits}
    assert len(split.train) + len(split.test) == 5


def test_outlines_that_were_only_signed_cannot_show_a_model_to_be_better(analysed):
    plain.sign(analysed, *analysed.all_visits())
    verdict = tuned(analysed, 1).verdict
    assert (verdict.better, verdict.images) == (False, 0)
    assert "correct some first" in verdict.text


def test_a_wnet_is_fine_tuned_through_its_mapping(analysed, eye):
    wnet = find_method("wnet")
    start = training.train_without_labels(analysed, wnet, None, {}, Training(30)).model
    series = analysed.all_series()[0]
    choosing.adopt(analysed, [series], choosing.choose(analysed, [series], model=start))
    correct(analysed, generous(eye))
    assert tuned(analysed, 40, wnet, training.present_model(analysed, wnet, series.id)).verdict.better


def test_a_job_travels_without_identifiers_and_its_model_comes_back(analysed, eye, cli, tmp_path, monkeypatch):
    correct(analysed, generous(eye))
    command = remote_job.export_job(analysed, ATROPHY_NET, job := tmp_path / "job")
    assert len(rows(job / "visits.csv")) == 3
    named = " ".join(str(path.relative_to(job)) for path in job.rglob("*")) + (job / "visits.csv").read_text()
    assert not any(word in named for word in ("P1", "visit_0", "2021-"))
    monkeypatch.chdir(job)
    cli(*command.split()[1:], "--epochs", 15)
    verdict = training.vet(analysed, Model.load(job / "trained.safetensors")).verdict
    assert (verdict.images, verdict.recommended) == (1, True)


def test_training_refuses_what_it_cannot_do(eye, images, cli, tmp_path):
    assert "no labels" in cli("train", "atrophy", images, "--out", tmp_path / "m", status=2)
    assert "is no model" in cli("train", "wnet", images, "--out", images / "visit_01.png", status=2)
    write(tmp_path / "small/visit_01.png", read(eye.masks / "visit_01.png")[::2])
    assert "384 × 192" in cli(
        "train", "atrophy", images, "--masks", tmp_path / "small", "--out", tmp_path / "m", status=2
    )
    for device in (device for device, present in PRESENT.items() if not present):
        assert f"no {device} device" in cli(
            "train", "wnet", images, "--out", tmp_path / "m", "--device", device, status=2
        )


@pytest.mark.parametrize(
    "device", [pytest.param(d, marks=pytest.mark.skipif(not p, reason=f"no {d} device")) for d, p in PRESENT.items()]
)
@pytest.mark.parametrize("kind", ["wnet", "atrophy", "disc"])
def test_a_graphics_card_trains_as_well_as_the_processor(device, kind, eye, cli, tmp_path):
    labels = shutil.copytree(eye.masks, tmp_path / "labels")
    for path, visit, wide in zip(sorted(labels.iterdir()), eye.visits, generous(eye), strict=True):
        write(path, {"wnet": visit.lesion > 0.5, "atrophy": wide, "disc": visit.disc > 0.5}[kind].astype("uint8") * 255)
    scores = []
    for where in ("cpu", device):
        model, out = tmp_path / f"{where}.safetensors", tmp_path / where
        cli(
            "train",
            kind,
            eye.images,
            "--out",
            model,
            "--device",
            where,
            "--epochs",
            100,
            *["--masks", labels] * (kind != "wnet"),
        )
        cli("disc" if kind == "disc" else "analyse", eye.images, "--out", out, "--model", model)
        scores.append(float(cli("evaluate", out / "masks", labels).split()[1]))
    assert scores[1] == pytest.approx(scores[0], abs=0.05)


def test_the_time_left_follows_the_pace_of_the_present_stage():
    said, clock = [], Mock()
    progress = WithTimeLeft(lambda _, stage: said.append(stage), clock)
    progress_at = {0: (0, "Reading"), 90: (0.1, "Training"), 91: (0.11, "Training"), 110: (0.2, "Training")}
    for seconds, state in (progress_at | {220: (0.8, "Training")}).items():
        clock.return_value = seconds
        progress(*state)
    assert said[2:] == ["Training", "Training: about 3 minutes left", "Training: about 40 seconds left"]
