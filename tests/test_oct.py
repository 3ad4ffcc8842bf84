import csv
import pickle
from dataclasses import replace

import numpy as np
import pytest

from fundus_viewer.imaging.en_face import view_en_face
from fundus_viewer.importing import limits
from fundus_viewer.importing.readers import read_pages
from fundus_viewer.study import integrity
from fundus_viewer.study.deletion import delete_visits
from fundus_viewer.workflows.export.exporter import export
from fundus_viewer.workflows.ingest.importer import import_images
from fundus_viewer.workflows.ingest.intake import take
from fundus_viewer.workflows.ingest.preview import preview
from fundus_viewer.workflows.ingest.watching import Watcher
from fundus_viewer.workflows.review import overrides
from fundus_viewer.workflows.review.oct import slab_of, volume_of, why_no_volume
from tests import plain
from tests.helpers import DATA, needs_data, read, write
from tests.volumes import UM, scanned_eye, write_dicom, write_e2e, write_vol, write_xml

pytestmark = pytest.mark.usefixtures("plain_methods")


def part(volume, scans):
    return replace(volume, scans=volume.scans[scans], lines=volume.lines[scans])


def mm_between(point, other, um_per_px=UM):
    return np.hypot(*np.subtract(point, other)) * um_per_px / 1000


def imported(study, folder):
    import_images(study, folder)
    (visit,) = study.all_visits()
    return plain.shown(study, visit)


@pytest.mark.parametrize(
    "write_files",
    [
        write_xml,
        write_vol,
        write_e2e,
        lambda folder, volume: write_e2e(folder, volume, degrees=20),
        write_dicom,
        lambda folder, volume: write_dicom(folder, volume, one_file=False),
    ],
    ids=["xml", "vol", "e2e", "e2e of another field", "dicom", "dicom in single frames"],
)
def test_each_format_gives_the_volume_in_its_place_its_slab_and_its_pit(write_files, study, tmp_path):
    eye = scanned_eye()
    write_files(tmp_path / "in", eye.volume)
    shown = imported(study, tmp_path / "in")
    volume = volume_of(study, shown)
    assert np.abs(volume.scans.astype(int) - eye.volume.scans).max() <= 1
    assert np.abs(volume.lines - eye.volume.lines).max() < 1.5
    slab = slab_of(study, shown)
    assert not slab[:30].any()
    assert slab[eye.lesion & (slab > 0)].mean() > 1.5 * slab[~eye.lesion & (slab > 0)].mean()
    assert shown.frame.fovea.source == "oct"
    assert mm_between(shown.frame.fovea.point, eye.fovea) < 0.1


def cut_off(path):
    path.write_bytes(path.read_bytes()[: -scanned_eye().volume.scans.size // 3])


def gaps(volume):
    return part(volume, np.delete(np.arange(33), [7, 8]))


FAULTS = {
    "cut-off vol": (lambda folder, volume: cut_off(write_vol(folder, volume)), "cut off"),
    "cut-off e2e": (lambda folder, volume: cut_off(write_e2e(folder, volume)), "cut off"),
    "cut-off dicom": (lambda folder, volume: cut_off(write_dicom(folder, volume)), "cut off"),
    "lost picture": (lambda folder, volume: write_xml(folder, volume).with_name("a_007.png").unlink(), "1 of 33"),
    "gaps": (lambda folder, volume: write_xml(folder, gaps(volume)), "missing"),
    "gaps in e2e": (lambda folder, volume: write_e2e(folder, gaps(volume), stated=33), "2 of 33"),
    "circle": (lambda folder, volume: write_vol(folder, part(volume, [0]), pattern=2), "circle scan"),
    "circle in e2e": (lambda folder, volume: write_e2e(folder, part(volume, [0]), pattern=2), "circle scan"),
    "too many": (lambda folder, volume: write_vol(folder, volume, stated=limits.B_SCANS + 1), "over the limit"),
    "no place": (lambda folder, volume: write_dicom(folder, volume, located=False), "not placed"),
    "zero place": (lambda folder, volume: write_vol(folder, replace(volume, lines=0 * volume.lines)), "not placed"),
    "off the image": (
        lambda folder, volume: write_xml(folder, replace(volume, lines=volume.lines + 900)),
        "not placed",
    ),
    "no field": (lambda folder, volume: write_e2e(folder, part(volume, [16])), "not placed"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_volume_that_cannot_be_used_leaves_the_fundus_image_and_a_note(fault, study, tmp_path):
    write_files, cause = FAULTS[fault]
    write_files(tmp_path / "in", scanned_eye().volume)
    shown = imported(study, tmp_path / "in")
    assert np.array_equal(study.pixels.read(shown.visit.pixels), scanned_eye().pixels)
    assert cause in shown.oct_note == why_no_volume(shown)
    assert (volume_of(study, shown), slab_of(study, shown), shown.frame.fovea.source) == (None, None, "estimated")


def test_a_scan_of_another_patient_is_not_laid_on_an_image_with_the_same_uid(study, tmp_path):
    write_dicom(tmp_path / "in", scanned_eye().volume, PatientID="Q")
    (skipped,) = import_images(study, tmp_path / "in").skipped
    assert "not in the study" in skipped.reason
    assert study.all_visits()[0].oct is None


def test_the_image_corrects_a_wrongly_stated_place_and_a_cut_volume_has_no_pit():
    eye = scanned_eye()
    found = view_en_face(replace(eye.volume, lines=eye.volume.lines + np.array([5, -7])), eye.pixels)
    assert mm_between(found.pit.point, eye.fovea) < 0.1
    for scans in (np.s_[:14], np.s_[21:], [4]):
        assert view_en_face(part(eye.volume, scans), eye.pixels).pit is None


@needs_data
def test_the_pit_of_real_scans():
    with (DATA / "oct/fovea.csv").open() as file:
        labels = list(csv.DictReader(file))
    for label in labels:
        (page,) = read_pages(DATA / "oct" / label["file"])
        found = view_en_face(page.volume(), np.atleast_3d(page.pixels)[..., 0])
        x, y, _ = found.placement @ (float(label["x"]), float(label["y"]), 1)
        assert mm_between(found.pit.point, (x, y), page.header.scale.mean) < 0.1, label


def test_importing_again_adds_the_volume_changes_no_signed_number_and_never_loses_it(study, tmp_path):
    folder = tmp_path / "in"
    write(folder / "a NIR.png", scanned_eye().pixels)
    (folder / "visits.csv").write_text("file,patient,eye\na NIR.png,P,OD\n")
    visit = imported(study, folder).visit
    overrides.set_scale(
        study, plain.shown(study, visit), read_pages(write_vol(tmp_path / "vol", scanned_eye().volume))[0].header.scale
    )
    plain.sign(study, visit)
    signed = plain.shown(study, visit)
    shown = imported(study, tmp_path / "vol")
    assert (shown.visit.id, shown.visit.oct.scans, shown.frame, shown.status) == (visit.id, 33, signed.frame, "signed")
    cut_off(tmp_path / "vol/a.vol")
    assert imported(study, tmp_path / "vol").visit.oct == shown.visit.oct


@pytest.mark.parametrize("write_files", [write_xml, write_vol, write_e2e, write_dicom])
def test_a_preview_can_leave_the_process_that_made_it(write_files, study, tmp_path):
    write_files(tmp_path / "in", scanned_eye().volume)
    found = pickle.loads(pickle.dumps(preview(study, tmp_path / "in")))
    assert (len(found.arrivals), found.skipped, found.problems) == (1, [], [])


def test_a_watched_folder_takes_a_scan_that_comes_before_its_image(study, tmp_path):
    write_dicom(tmp_path / "in", scanned_eye().volume, AcquisitionDate="20200101")
    image = (tmp_path / "in/ir.dcm").rename(tmp_path / "ir.dcm")
    (tmp_path / "in/visits.csv").write_text("file,date\nir.dcm,2020-01-01\n")
    watcher = Watcher(tmp_path / "in", lambda batch: take(study, batch))
    for now in (0, 200):
        watcher.look(now)
    image.rename(tmp_path / "in/ir.dcm")
    for now in (300, 500, 700):
        watcher.look(now)
    assert [visit.oct.scans for visit in study.all_visits()] == [33]
    assert not watcher.status.pending


def test_export_check_and_deletion_cover_the_volume(study, tmp_path):
    write_vol(tmp_path / "Jane Doe", scanned_eye().volume)
    shown = imported(study, tmp_path / "Jane Doe")
    export(study, tmp_path / "out", reports=False, pseudonymise=True)
    with (tmp_path / "out/measurements.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["fovea_source"], row["oct_note"], row["en_face"]) == ("oct", "", f"en_face/{row['file']}")
    assert np.array_equal(read(tmp_path / "out" / row["en_face"]), slab_of(study, shown))

    assert integrity.check(study, str) == []
    path = study.volumes.path(shown.visit.oct.volume)
    path.write_bytes(path.read_bytes()[:5000])
    (fault,) = integrity.check(study, str)
    assert "OCT volume of visit 1" in fault
    delete_visits(study, [shown.visit])
    assert not list((study.folder / "volumes").rglob("*"))
