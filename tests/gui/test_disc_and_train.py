import sys

import numpy as np
import pytest
from PySide6.QtTest import QTest

from fundus_viewer.errors import UserError
from fundus_viewer.measures.overlap import overlap
from fundus_viewer.methods.registry import find_method
from fundus_viewer.study.terms import DiscStatus
from fundus_viewer.workflows.analysis import models
from fundus_viewer.workflows.review import disc_labels as discs
from fundus_viewer.workflows.training import train
from tests.gui.driver import LEFT
from tests.helpers import write
from tests.test_disc import box_around, photograph
from tests.test_training import correct, generous


def fine_tune_briefly(*arguments, **callbacks):
    """It runs in the window's child. What a full training achieves is tested without the window."""
    from fundus_plugins.atrophy_net import tuning
    from fundus_plugins.disc_unet import quick_training

    tuning.MOST_STEPS = 8
    quick_training.TUNING = quick_training.TUNING._replace(steps=8)
    return train.fine_tune(*arguments, **callbacks)


@pytest.fixture(autouse=True)
def _brief_training(monkeypatch):
    monkeypatch.setattr(train, "fine_tune", fine_tune_briefly)


def test_boxes_drawn_with_the_mouse_become_labels_and_a_model(new_reader, cli, tmp_path):
    truths = []
    for seed in range(4):
        scan, truth = photograph(seed=seed)
        write(tmp_path / f"images/{seed}.png", scan.pixels[..., ::-1])
        truths.append(truth)
    cli("import", tmp_path / "images", "--study", tmp_path / "study")
    reader = new_reader()
    reader.open(tmp_path / "study")
    reader.press("Disc")
    display, (x0, y0, x1, y1) = reader.space.panes.main.display, box_around(truths[0])

    with pytest.raises(UserError) as refusal:
        reader.drag((0, 0), (2, 3))
    sys.excepthook(refusal.type, refusal.value, None)  # as Qt's own loop would
    assert reader.told.startswith("The box is tiny")
    reader.drag((x1 - 110, y1), (x0 - 110, y0))
    assert overlap(display.disc_draft, truths[0]).iou == 0
    reader.drag((middle := (x0 + x1) / 2 - 110, y0 + 30), (middle + 110, y0 + 30))
    assert overlap(display.disc_draft, truths[0]).iou > 0.85
    for workspace in ("Train", "Reading"):
        reader.press(workspace)
        assert display.disc_draft is None
        reader.press("Disc")
        assert overlap(display.disc_draft, truths[0]).iou > 0.85
    reader.drag((x1, y0 + 30), (x1 - 20, y0 + 30))
    assert not display.disc_draft[:, x1 - 14 :].any()
    reader.drag((x1 - 20, y0 + 30), (x1, y0 + 30))
    reader.key("R")
    reader.drag((x0 + 8, y0 + 30), (x0 + 8, y0 + 40))
    assert not display.disc_draft[y0 + 35, x0 + 8]
    accepted = display.disc_draft
    reader.key("A")

    assert (reader.session.visit.file, reader.space.disc.counter.text()) == ("1.png", "1 of 4 labelled")
    reader.key("S")
    reader.key("D")
    reader.key("L")
    reader.drag((100, 100), (160, 100), (160, 160), (100, 160))
    reader.key("A")
    labels = discs.labels_of(reader.session.study)
    assert [(v.file, label.status) for v, label in labels] == [
        ("0.png", DiscStatus.WEAK),
        ("2.png", DiscStatus.ABSENT),
        ("3.png", DiscStatus.EXACT),
    ]
    assert np.array_equal(reader.session.study.mask(labels[0][0], labels[0][1].mask).unpacked(), accepted)
    sheet = reader.space.disc.sheet
    QTest.mouseClick(sheet.viewport(), LEFT, pos=sheet.visualRect(sheet.visits.index(2)).center())
    assert (reader.session.visit.file, reader.space.disc.state.text()) == (
        "2.png",
        "You said that this image shows no disc.",
    )

    reader.press("Train")
    reader.press("Disc network")
    page = reader.space.train
    reader.wait(page.learn.isEnabled)
    reader.press("Learn from my disc labels")
    reader.wait(lambda: page.waiting, seconds=300)
    reader.press("Adopt the new model")
    assert (
        models.adopted(reader.session.study, "disc-unet").card.parent == find_method("disc-unet").shipped_model().hash
    )


def test_training_in_the_background_then_adopting_and_rolling_back(reader, analysed, eye):
    correct(analysed, generous(eye)[:3])
    reader.session.reload()
    reader.press("Train")
    page = reader.space.train
    reader.wait(page.learn.isEnabled)
    assert "3 corrected visits of 1 patient" in page.labels.count.text()
    reader.press("Learn from my corrections")
    reader.press("Reading")
    reader.key("Right")
    assert (reader.session.index, page.runner.busy) == (1, True)
    reader.wait(lambda: page.waiting, seconds=300)
    assert models.adopted(analysed, "atrophy-net") is None
    before = reader.session.result.visits[3].run.model
    reader.press("Train ●")
    reader.press("Adopt the new model")
    reader.settle()
    assert reader.session.result.visits[3].run.model == models.adopted(analysed, "atrophy-net").hash != before
    assert reader.space.bar.works.buttons["Train"].text() == "Train"
    reader.press("Roll back")
    reader.settle()
    assert reader.session.result.visits[3].run.model == before
