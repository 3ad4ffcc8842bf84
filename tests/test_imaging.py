import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundus_viewer.imaging.alignment import align, from_landmarks
from fundus_viewer.imaging.basics import sample
from fundus_viewer.imaging.disc import fit_circle
from fundus_viewer.imaging.field import Field, find_field
from fundus_viewer.imaging.illumination import even_out, lesion_contrast
from fundus_viewer.imaging.regions import around_disc, enclosed, without_specks
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.imaging.steadying import VisitView, steady
from fundus_viewer.imaging.vessels import map_vessels
from fundus_viewer.simulation import Canvas, SimulatedEye, random_canvas, random_visit
from fundus_viewer.study.frames import Frame, move
from fundus_viewer.study.records import as_affine, as_matrix
from fundus_viewer.study.terms import Modality
from tests.helpers import circle, noise


def simulated(seed, modality=Modality.NIR):
    return SimulatedEye(Canvas(np.random.default_rng(seed), 384, 8.8, (0.5, 0)), modality)


def vessels(pixels):
    return map_vessels(pixels, find_field(pixels))


def similarity(angle, zoom, dx, dy):
    return np.vstack([cv2.getRotationMatrix2D((192, 192), angle, zoom) + np.array([[0, 0, dx], [0, 0, dy]]), (0, 0, 1)])


@pytest.mark.parametrize("movement", [(2, 1.02, 10, -7), (-11, 1, 30, 20), (3, 1.6, 0, 0)])
def test_alignment_recovers_a_known_movement_while_the_lesion_grows(movement):
    eye, true = simulated(1), similarity(*movement)
    found = align(vessels(eye.visit(0, 0.4, np.eye(3)).pixels), vessels(eye.visit(0.15, 0.4, true).pixels))
    points = np.array([[100, 280, 100, 280], [100, 100, 280, 280], [1, 1, 1, 1]])
    assert np.abs((as_affine(found.matrix) - true) @ points).max() < 0.3 * movement[1] ** 2


def test_another_eye_and_a_mirrored_one_are_not_aligned():
    first, second = (simulated(seed).visit(0, 0.4, np.eye(3)).pixels for seed in (1, 2))
    assert align(vessels(first), vessels(second)).matrix is None
    assert align(vessels(first), vessels(first[:, ::-1].copy())).matrix is None


@given(st.floats(-20, 20), st.floats(0.5, 2), st.floats(-99, 99), st.tuples(st.floats(0, 383), st.floats(0, 383)))
def test_points_go_to_the_reference_and_back(angle, zoom, shift, point):
    true = similarity(angle, zoom, shift, -shift)
    corners = [(20, 30), (350, 60), (180, 340)]
    frame = Frame(matrix=from_landmarks(corners, [move(true, corner) for corner in corners]).matrix)
    assert frame.matrix == pytest.approx(as_matrix(true), abs=1e-3)
    assert move(true, move(frame.to_reference, point)) == pytest.approx(point, abs=0.01)


@given(st.integers(0, 60), st.integers(0, 60), st.integers(90, 200), st.integers(40, 130))
def test_a_view_returns_to_the_same_place_in_the_file(left, top, size, side):
    mask = np.zeros((270, 270), bool)
    mask[top : top + size, left : left + size] = True
    field, spot = Field(mask), circle(mask.shape, left + 40, top + 50, 20)
    back = field.outline(field.view(spot.astype(np.float32), (side, side)))
    assert np.argwhere(back).mean(axis=0) == pytest.approx((top + 50, left + 40), abs=0.3)
    assert back.sum() == pytest.approx(spot.sum(), rel=0.04)


@pytest.mark.parametrize(("bar", "oct_width"), [(100, 0), (100, 512), (0, 768)])
def test_the_field_leaves_out_the_bar_and_an_oct_scan(bar, oct_width):
    export = np.zeros((496 + bar, 496 + oct_width), np.uint8)
    export[:496, :496] = cv2.GaussianBlur(noise(0, (496, 496)), (0, 0), 1)
    export[200:280, 496:] = 180
    cv2.putText(export, "Name, 1.1.1950", (20, 560), cv2.FONT_HERSHEY_PLAIN, 2, 255, 2)
    assert find_field(export).box == (slice(0, 496), slice(0, 496))


def test_light_is_evened_out_without_swallowing_a_large_lesion():
    lesion, ramp = circle((256, 256), 128, 128, 75), np.exp(np.linspace(-0.4, 0.4, 256))
    retina = cv2.GaussianBlur(noise(0, (256, 256)), (0, 0), 1.5) * 0.6 * np.where(lesion, 1.7, 1)
    scans = even_out(
        [Scan.of((retina * light).astype(np.uint8), Modality.NIR, np.eye(3)) for light in (ramp, ramp[:, None])]
    )
    first, second = (lesion_contrast(scan, (256, 256)) for scan in scans)
    assert np.abs(first - second).mean() < 0.03
    assert first[lesion].mean() > 0.8 > 0.3 > first[~lesion].mean()


def test_an_empty_image_is_not_stretched_into_a_lesion():
    (scan,) = even_out([Scan.of(cv2.GaussianBlur(noise(0, (256, 256)), (0, 0), 6), Modality.NIR)])
    assert lesion_contrast(scan, (256, 256)).max() < 0.55


def views(masks):
    inside = np.ones(masks[0].shape, bool)
    return [VisitView(np.where(m, 0.9, 0.1).astype("f4"), inside, np.eye(3), n) for n, m in enumerate(masks)]


def test_steadying_removes_a_passing_speck_and_keeps_the_pace():
    true = [circle((160, 160), 60, 60, radius) for radius in (30, 36, 42, 43, 44)]
    seen = [mask.copy() for mask in true]
    seen[1] |= circle((160, 160), 130, 130, 6)
    seen[3] &= ~circle((160, 160), 60, 60, 7)
    assert all(np.array_equal(p > 0.5, mask) for p, mask in zip(steady(views(seen)), true, strict=True))


def test_steadying_turns_no_jitter_into_growth():
    seen = [circle((120, 120), 60, 60, radius) for radius in (30, 31, 30, 31, 30)]
    assert [(p > 0.5).sum() for p in steady(views(seen))] == [mask.sum() for mask in seen]


def test_regions():
    shape = (200, 200)
    ring, speck = circle(shape, 50, 50, 30) & ~circle(shape, 50, 50, 10), circle(shape, 5, 190, 3)
    assert np.array_equal(without_specks(ring | speck, 100), ring)
    assert np.array_equal(enclosed(ring, (50, 50)), circle(shape, 50, 50, 10))
    assert not enclosed(ring, (150, 150)).any()
    disc = circle(shape, 160, 100, 25)
    crescent = circle(shape, 152, 100, 27) & ~disc
    apart, merges = around_disc(crescent | ring, disc)
    assert (np.array_equal(apart, crescent), merges) == (True, False)
    assert around_disc(circle(shape, 95, 100, 45) & ~disc, disc)[1]


def test_a_disc_that_the_frame_cuts_still_gives_its_centre():
    field = Field(np.ones((768, 768), bool))
    found = fit_circle(circle((768, 768), 780, 340, 80), field)
    assert found == pytest.approx((780, 340, 80), abs=2)


@pytest.mark.parametrize("modality", Modality)
def test_the_simulator_is_seeded_and_its_series_has_the_areas_asked_for(modality):
    first, again = (random_visit(random_canvas(np.random.default_rng(3), 96), modality) for _ in "12")
    assert np.array_equal(first.pixels, again.pixels)
    visits = simulated(7, modality).series([2, 4])
    in_first_frame = [sample(v.lesion, v.transform, (384, 384)).sum() * (8.8 / 384) ** 2 for v in visits]
    assert in_first_frame == pytest.approx([2, 4], rel=0.02)
