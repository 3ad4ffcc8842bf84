import datetime

import numpy as np
import pytest
from scipy.stats import linregress, t
from skimage.measure import perimeter_crofton

from fundus_viewer.measures.agreement import bland_altman, icc
from fundus_viewer.measures.growth import DOUBT_MARGIN, Observation, fit_growth, surprises
from fundus_viewer.measures.lesion import ETDRS_FIELDS, crofton_perimeter, measure_lesion
from fundus_viewer.measures.overlap import overlap
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.frames import Fovea, Frame
from fundus_viewer.study.records import Scale
from fundus_viewer.study.terms import Eye
from tests.helpers import circle

SHAPE = (800, 800)
FRAME = Frame(scale=Scale.square(10), fovea=Fovea(point=(400, 400), source="reader"))


def test_a_circle_has_its_area_perimeter_and_distance():
    found = measure_lesion(circle(SHAPE, 600, 400, 100), FRAME, Eye.OD)
    assert found.area_mm2 == pytest.approx(np.pi, rel=0.002)
    assert found.perimeter_mm == pytest.approx(2 * np.pi, rel=0.01)
    assert found.circularity == pytest.approx(1, abs=0.02)
    assert (found.foci, found.fovea_involved) == (1, False)
    assert found.fovea_mm == pytest.approx(1, abs=0.015)


def test_a_ring_spares_the_fovea_and_fills_the_inner_fields():
    found = measure_lesion(circle(SHAPE, 400, 400, 150) & ~circle(SHAPE, 400, 400, 50), FRAME, Eye.OD)
    assert found.perimeter_mm == pytest.approx(2 * np.pi * 2, rel=0.01)
    assert found.circularity == pytest.approx(0.5, abs=0.01)
    assert found.fovea_mm == pytest.approx(0.5, abs=0.015)
    assert found.etdrs_mm2 == pytest.approx([0, *[np.pi / 2] * 4, 0, 0, 0, 0], abs=0.02)


@pytest.mark.parametrize(
    ("eye", "x", "y", "field"),
    [
        (Eye.OD, 620, 400, "outer_nasal"),
        (Eye.OS, 620, 400, "outer_temporal"),
        (Eye.OS, 300, 400, "inner_nasal"),
        (Eye.OD, 400, 300, "inner_superior"),
        (Eye.OD, 400, 620, "outer_inferior"),
        (Eye.OD, 400, 400, "centre"),
    ],
)
def test_etdrs_fields_follow_the_eye(eye, x, y, field):
    found = measure_lesion(circle(SHAPE, x, y, 30), FRAME, eye)
    assert dict(zip(ETDRS_FIELDS, found.etdrs_mm2, strict=True))[field] == pytest.approx(found.area_mm2)
    assert found.fovea_involved == (field == "centre")


def test_measures_are_in_the_reference_frame_even_beyond_its_edge():
    magnified = Frame(matrix=(1.25, 0, 700, 0, 1.25, 0), scale=Scale.square(10))
    found = measure_lesion(circle(SHAPE, 300, 300, 125), magnified, Eye.OD)
    assert (found.area_mm2, found.perimeter_mm) == pytest.approx((np.pi, 2 * np.pi), rel=0.01)


def test_oblong_pixels():
    ys, xs = np.ogrid[:800, :800]
    oval = ((xs - 400) / 200) ** 2 + ((ys - 400) / 100) ** 2 <= 1
    found = measure_lesion(oval, Frame(scale=Scale(x=5, y=10, source="header")), None)
    assert (found.area_mm2, found.perimeter_mm) == pytest.approx((np.pi, 2 * np.pi), rel=0.03)


def test_without_a_scale_there_are_only_pixels():
    found = measure_lesion(circle(SHAPE, 100, 100, 20) | circle(SHAPE, 300, 100, 20), Frame(), None)
    assert (found.area_mm2, found.perimeter_mm, found.etdrs_mm2, found.foci) == (None, None, None, 2)


def test_crofton_is_scikit_images():
    mask = np.random.default_rng(0).random((60, 70)) > 0.6
    assert crofton_perimeter(mask) == pytest.approx(perimeter_crofton(np.pad(mask, 1), 4))


def test_the_divider_cuts_off_one_side():
    lesion = Frame(divider=((6.5, 9), (6.5, 0))).counted(np.ones((10, 10), bool))
    assert lesion[:, :7].all()
    assert not lesion[:, 7:].any()


def observed(areas, step=183, **extras):
    first = datetime.date(2020, 1, 1)
    return [
        Observation(first + datetime.timedelta(step * n), a, 10.0, **{k: v[n] for k, v in extras.items()})
        for n, a in enumerate(areas)
    ]


def test_growth_is_least_squares_with_a_t_interval():
    areas = [2.0, 2.9, 3.5, 4.6, 5.2]
    line, growth = linregress(np.arange(5) * 183 / 365.25, areas), fit_growth(observed(areas))
    margin = t.ppf(0.975, 3) * line.stderr
    assert (growth.area.low, growth.area.value, growth.area.high) == pytest.approx(
        (line.slope - margin, line.slope, line.slope + margin)
    )
    assert growth.perimeter_adjusted.value == pytest.approx(line.slope / 10)
    assert fit_growth(observed([1, 4], step=1461)).sqrt_area.value == pytest.approx(0.25)
    assert fit_growth(observed([1, 4])).area.low is None


def test_doubt_widens_an_interval_that_the_residuals_would_leave_too_narrow():
    sure, unsure = (fit_growth(observed([2, 3, 4], step=1461, unsure_mm2=[u] * 3)).area for u in (0, 0.4))
    assert sure.high - sure.low == pytest.approx(0, abs=1e-9)
    assert (unsure.value, unsure.high - unsure.value) == pytest.approx((0.25, DOUBT_MARGIN * 0.4 / 8))


def test_the_fit_says_what_it_leaves_out():
    flags = [frozenset(), frozenset(), {Flag.NOT_ALIGNED}, {Flag.UNGRADABLE}, frozenset(), {Flag.TOUCHES_FRAME}]
    growth = fit_growth(observed([0.1, 1, 9, 9, 2.5, 2.6], flags=flags))
    assert growth.left_out == (Flag.BEFORE_ONSET, None, Flag.NOT_ALIGNED, Flag.UNGRADABLE, None, Flag.TOUCHES_FRAME)
    assert growth.area.value == pytest.approx(1, rel=0.01)
    assert fit_growth(observed([0.1, 1], by_reader=[True, False])).left_out == (None, None)
    assert fit_growth(observed([1, 2], step=0, rank=[(0,), (1,)])).left_out == (Flag.SAME_DAY, None)


def test_a_shrink_and_a_jump_are_flagged():
    visits = observed([4, 4.5, 5, 4.2, 6, 16])
    assert surprises(visits, fit_growth(visits).left_out) == [None, None, None, Flag.SHRINK, None, Flag.JUMP]


def test_icc_of_shrout_and_fleiss():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert icc(ratings) == pytest.approx(0.29, abs=0.005)


def test_bland_altman():
    assert bland_altman(np.array([[1, 1], [2, 1], [3, 1]])) == pytest.approx((1, -0.96, 2.96))


def test_overlap_leaves_out_unsure_pixels_and_empty_truths():
    outline, truth, unsure = np.array([[1, 1, 0, 0, 1], [1, 0, 1, 0, 0], [0, 0, 0, 0, 1]], bool)
    assert overlap(outline, truth, unsure) == pytest.approx((0.5, 1 / 3, 0.5, 0.5, 0.5, 0.5, 1))
    assert overlap(outline, truth & False).f1 is None
