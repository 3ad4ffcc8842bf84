import csv
import shutil

import cv2
import numpy as np
import pytest

from fundus_viewer.imaging.field import find_field
from fundus_viewer.imaging.modalities import align_modalities
from fundus_viewer.imaging.vessels import map_vessels
from fundus_viewer.methods.inspection import Inspection
from fundus_viewer.simulation import Canvas, SimulatedEye
from fundus_viewer.simulation.oct import SameEye
from fundus_viewer.study import changes
from fundus_viewer.study.derived import Purpose
from fundus_viewer.study.frames import move
from fundus_viewer.study.records import as_affine
from fundus_viewer.study.seals import WouldReopen
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Modality
from fundus_viewer.workflows.analysis import renew, results
from fundus_viewer.workflows.export.exporter import export
from fundus_viewer.workflows.ingest.importer import import_images
from fundus_viewer.workflows.review import counterparts, overrides
from tests import plain

ZOOM = 1.15
ISLAND = (*plain.FOVEA, 8)


@pytest.fixture(autouse=True)
def _any_modality(plain_methods, monkeypatch):
    """The drawn eyes look alike in every modality. Their fovea is found 3 pixels to one side or the other."""

    def inspect(_, scan):
        fovea = plain.FOVEA[0] + (3 if scan.modality == "NIR" else -3), plain.FOVEA[1]
        return Inspection(fovea=fovea, fovea_error_px=8, wrong_kind=False, poor=False, quality=1)

    monkeypatch.setattr(plain.PlainInspector, "inspect", inspect)


def add_faf(study, folder, years=(0, 1), eye=0, spots=()):
    images = [plain.picture(plain.true_area(year), eye, 7 + n, ZOOM, spots=spots) for n, year in enumerate(years)]
    every = range(len(years))
    columns = {"modality": dict.fromkeys(every, "FAF"), "um_per_px": dict.fromkeys(every, plain.UM / ZOOM)}
    first = import_images(study, plain.write_eye(folder, years, images=images, **columns)).first_added
    return [visit for visit in study.all_visits() if visit.id >= first]


def seen_beside(study, visit):
    result = plain.result_of(study, visit)
    (sibling,) = counterparts.sibling_results(study, result)
    return result.of(visit.id), counterparts.counterpart(result, result.of(visit.id), sibling)


def test_autofluorescence_is_laid_on_infrared_where_atrophy_fills_the_field_and_never_on_another_eye():
    eye, other = (SimulatedEye(Canvas(np.random.default_rng(seed), 384, 6.5), Modality.NIR) for seed in (1, 2))
    advance = eye.lesion.advance_for(0.55 * 384**2)
    truth = np.vstack([cv2.getRotationMatrix2D((190, 200), 9, 1.4), (0, 0, 1)])
    visits = eye.visit(advance, 0.5, np.eye(3)), SameEye(eye, Modality.FAF).visit(advance, 0.5, truth), other.visit(0)
    nir, faf, stranger = (map_vessels(visit.pixels, find_field(visit.pixels)) for visit in visits)
    found = as_affine(align_modalities(nir, faf).matrix)
    assert np.abs((found - truth) @ [[100, 280, 190], [100, 100, 280], [1, 1, 1]]).max() < 1
    assert align_modalities(stranger, faf).matrix is None


def test_the_fovea_and_the_line_are_the_eyes_and_a_signed_visit_asks_first(study, tmp_path):
    nir = plain.add_eye(study, tmp_path / "nir", (0, 1.1, 2))
    faf = add_faf(study, tmp_path / "faf")
    shown, other = seen_beside(study, faf[1])
    assert (other.shown.visit.id, other.days) == (nir[1].id, 37)
    assert move(other.transform, shown.frame.fovea.point) == pytest.approx(other.shown.frame.fovea.point)
    assert all(part.sum() < 0.1 * shown.lesion.area_px for part in counterparts.disagreement(shown, other))

    plain.sign(study, faf[1])
    with pytest.raises(WouldReopen):
        overrides.place_fovea(study, other.shown, (70, 80))
    with pytest.raises(WouldReopen):
        overrides.divide(study, other.shown, ((100, 0), (100, 190)))
    with study.reopening():
        overrides.place_fovea(study, other.shown, (70, 80))
    changes.undo(study, changes.last_change(study))
    assert plain.shown(study, faf[1]).status == "signed"

    with study.reopening():
        overrides.place_fovea(study, other.shown, (70, 80))
        overrides.divide(study, other.shown, ((100, 0), (100, 190)))
    assert renew.renew(study, faf[1].series, quickly=True)
    after = plain.shown(study, faf[1])
    assert (after.status, after.frame.fovea.source) == ("corrected", "reader")
    assert move(other.transform, after.frame.fovea.point) == pytest.approx((70, 80))
    assert move(other.transform, after.frame.divider[0])[0] == pytest.approx(100)
    assert after.lesion.area_px < shown.lesion.area_px


def test_another_eye_shares_nothing(study, tmp_path):
    nir = plain.add_eye(study, tmp_path / "nir", (0,))
    (faf,) = add_faf(study, tmp_path / "faf", (0,), eye=1)
    shown, other = seen_beside(study, faf)
    assert (other.transform, other.why_not) == (None, counterparts.NOT_LINKED)
    plain.sign(study, faf)
    overrides.place_fovea(study, plain.shown(study, nir[0]), (70, 80))
    assert plain.shown(study, faf).frame == shown.frame


@pytest.mark.parametrize(
    ("on_faf", "on_nir", "years", "involved"),
    [
        (plain.UNSURE_YES, plain.RETINA, 0, False),
        (plain.UNSURE_NO, plain.LESION, 0, True),
        (plain.UNSURE_YES, plain.RETINA, 0.1, True),
        (plain.LESION, plain.RETINA, 0, True),
    ],
    ids=["spared", "involved", "another day", "sure"],
)
def test_infrared_of_the_same_day_settles_an_unsure_fovea(on_faf, on_nir, years, involved, study, tmp_path):
    plain.add_eye(
        study, tmp_path / "nir", (years,), images=[plain.picture(plain.true_area(0), spots=[(*ISLAND, on_nir)])]
    )
    (faf,) = add_faf(study, tmp_path / "faf", (0,), spots=[(*ISLAND, on_faf)])
    shown, other = seen_beside(study, faf)
    x, y = move(np.linalg.inv(other.transform), plain.FOVEA)
    assert shown.mask()[round(y), round(x)] == involved


def test_the_results_are_the_same_in_any_order_and_on_a_worker_without_the_disk(study, tmp_path):
    import_images(study, plain.write_eye(tmp_path / "nir", (0, 1)))
    faf = add_faf(study, tmp_path / "faf")
    with Study(shutil.copytree(study.folder, tmp_path / "copy")) as copy:
        renew.renew(study, 1)
        task = renew.gather(copy, 2, to_send=True)
        copy.keep_derived(renew.compute(task), Purpose.RESULT)
        for series in (1, 2):
            first, second = (results.state_of(one, series, None) for one in (study, copy))
            assert first.up_to_date
            assert first.digest == second.digest

    export(study, tmp_path / "out", reports=False, pseudonymise=True)
    with (tmp_path / "out/links.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["aligned"], float(row["a"])) == ("yes", pytest.approx(ZOOM, abs=0.005))
    assert all((tmp_path / "out/masks" / row[column]).exists() for column in ("file", "other"))
    assert faf[0].file not in (row["file"], row["other"])
