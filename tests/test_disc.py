import numpy as np
import pytest

from fundus_plugins.disc_unet import paper
from fundus_plugins.disc_unet.crf import dense_crf
from fundus_viewer.errors import UserError
from fundus_viewer.measures.overlap import overlap
from fundus_viewer.methods import Modality, Model, Prompts, Scan
from fundus_viewer.simulation import Canvas, SimulatedEye
from fundus_viewer.study.terms import DiscStatus
from fundus_viewer.workflows.export.discs import export_labels
from fundus_viewer.workflows.review import corrections
from fundus_viewer.workflows.review import disc_labels as discs
from tests import plain
from tests.helpers import circle, column, read, rows, write


def photograph(modality=Modality.CFP, seed=0, centre=(3.5, 0), span=9):
    visit = SimulatedEye(Canvas(np.random.default_rng(seed), 320, span, centre), modality).visit(-50, 0.3, np.eye(3))
    return Scan.of(visit.pixels, modality), visit.disc > 0.5


def box_around(mask, margin=6):
    ys, xs = np.nonzero(mask)
    return int(xs.min()) - margin, int(ys.min()) - margin, int(xs.max()) + margin, int(ys.max()) + margin


@pytest.mark.parametrize("modality", Modality)
def test_the_disc_is_found_with_a_box_and_without(modality):
    scan, truth = photograph(modality)
    for prompts in (Prompts(box=box_around(truth)), Prompts()):
        assert overlap(discs.outline_disc(scan, prompts)[0], truth).iou > 0.85


def test_a_disc_that_the_frame_cuts_is_found_and_none_is_invented():
    scan, truth = photograph(Modality.NIR, seed=1, centre=(0.2, 0))
    assert truth[:, -1].any()
    assert overlap(discs.outline_disc(scan, Prompts())[0], truth).iou > 0.75
    assert not discs.outline_disc(photograph(Modality.NIR, centre=(-1, 0), span=6)[0], Prompts()).any()


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_awkward_boxes_and_images_give_an_outline_or_a_message(preset):
    scan, truth = photograph()
    x0, y0, x1, y1 = box_around(truth)

    def cut(box, scan=scan):
        return discs.outline_disc(scan, Prompts(box=box), {"preset": preset})[0]

    assert np.array_equal(cut((x1, y1, x0, y0)), cut((x0, y0, x1, y1)))
    assert (
        overlap(cut((x0, y0, x1, y1), Scan.of(scan.pixels[..., 1].astype(np.uint16) * 200, Modality.NIR)), truth).iou
        > 0.3
    )
    assert cut((x0, -50, 999, y1)).shape == truth.shape
    for box, cause in (
        ((5, 5, 7, 7), "tiny"),
        ((900, 900, 999, 999), "off the image"),
        ((0, 0, 320, 320), "whole image"),
    ):
        with pytest.raises(UserError, match=cause):
            cut(box)
    with pytest.raises(UserError, match="flat"):
        cut((x0, y0, x1, y1), Scan.of(np.full((320, 320), 90, np.uint8), Modality.NIR))


def test_strokes_are_obeyed():
    scan, truth = photograph()
    x0, y0, x1, y1 = box = box_around(truth)
    keep, remove = circle(truth.shape, x0 + 2, (y0 + y1) / 2, 2), circle(truth.shape, x1 - 10, (y0 + y1) / 2, 2)
    outline = discs.outline_disc(scan, Prompts(box=box, keep=keep, remove=remove))[0]
    assert outline[keep].all()
    assert not outline[remove].any()


def test_the_crf_mends_noisy_logits():
    truth = circle((80, 80), 40, 40, 20)
    logits = (truth - 0.5 + np.random.default_rng(0).normal(0, 0.6, truth.shape)).astype(np.float32)
    assert overlap(logits > 0, truth).iou < 0.5 < 0.9 < overlap(dense_crf(logits, truth.astype("f4")) > 0, truth).iou


@pytest.fixture
def folder(tmp_path):
    lines = ["file,x0,y0,x1,y1"]
    for seed in range(3):
        scan, truth = photograph(seed=seed)
        write(tmp_path / f"images/{seed}.png", scan.pixels[..., ::-1])
        write(tmp_path / f"masks/{seed}.png", truth.astype("uint8") * 255)
        lines.append(",".join(map(str, (f"{seed}.png", *box_around(truth)))))
    (tmp_path / "boxes.csv").write_text("\n".join(lines))
    return tmp_path


def test_the_disc_command(folder, cli):
    cli("disc", folder / "images", "--out", folder / "out", "--um-per-px", 28)
    row, truth = rows(folder / "out/discs.csv")[0], read(folder / "masks/0.png") > 0
    assert (float(row["y"]), float(row["x"])) == pytest.approx(np.argwhere(truth).mean(axis=0), abs=2)
    assert float(row["area_mm2"]) == pytest.approx(truth.sum() * 0.028**2, rel=0.12)
    (folder / "boxes.csv").write_text((folder / "boxes.csv").read_text().replace("2.png", "9.png"))
    cli("disc", folder / "images", "--out", folder / "out", "--boxes", folder / "boxes.csv", status=1)
    assert column(folder / "out/discs.csv", "found") == ["yes", "yes"]
    assert column(folder / "out/problems.csv", "file") == ["2.png", "9.png"]


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_a_network_learns_from_boxes_and_one_true_mask(preset, folder, cli, monkeypatch):
    for name, value in {"SIDE": 80, "PATCH": 48, "PATCHES_AN_IMAGE": 16, "BATCH": 8}.items():
        monkeypatch.setattr(paper, name, value)
    write(folder / "one/0.png", read(folder / "masks/0.png"))
    labels = "--boxes", folder / "boxes.csv", "--masks", folder / "one", "--preset", preset
    cli("train", "disc", folder / "images", "--out", folder / "m", *labels, "--epochs", 60 if preset == "quick" else 15)
    assert Model.load(folder / "m").card.data.startswith("2 boxes and 1 true outline")
    cli("disc", folder / "images", "--out", folder / "out", "--model", folder / "m")
    assert overlap(read(folder / "out/masks/0.png") > 0, read(folder / "masks/0.png") > 0).iou > 0.6


def test_labels_leave_and_return_as_weak_or_true(folder, study, cli):
    cli("import", folder / "images", "--study", study.folder)
    write(folder / "one/0.png", read(folder / "masks/0.png"))
    assert discs.import_labels(study, folder / "boxes.csv", folder / "one") == (3, [])
    export_labels(study, folder / "labels")
    discs.import_labels(study, folder / "labels/boxes.csv", folder / "labels")
    assert [label.status for _, label in discs.labels_of(study)] == [DiscStatus.EXACT, DiscStatus.WEAK, DiscStatus.WEAK]


def test_a_strangers_disc_method_can_be_chosen(strangers, folder, analysed, cli):
    cli("disc", folder / "images", "--out", folder / "out", "--method", "square")
    assert column(folder / "out/discs.csv", "width_px") == ["32"] * 3
    visit = analysed.all_visits()[0]
    scan = corrections.plain_scan(analysed, visit)
    with pytest.raises(UserError, match="needs a box"):
        discs.choose_finder(analysed, scan, "grabcut")
    discs.choose_finder(analysed, scan, "square")
    assert plain.shown(analysed, visit).disc.circle[:2] == pytest.approx((191.5, 191.5), abs=1)
