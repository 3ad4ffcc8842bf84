"""The forecast and the answers, on drawn eyes whose future is known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from fundus_viewer.measures.border import spread_of
from fundus_viewer.measures.forecast import Unknown, hindcast, outlook
from fundus_viewer.measures.growth import Observation, fit_growth, last_change, published_rank
from fundus_viewer.reports import answers
from fundus_viewer.study.frames import Fovea
from fundus_viewer.study.terms import FoveaSource
from tests import plain

MM = plain.UM / 1000
SPEED = 0.15
CENTRE = plain.FOVEA[0] - 40, plain.FOVEA[1]
"""Of a round lesion whose border is 0.6 mm from the fovea after three years."""


def radius(years):
    return 40 * MM - 0.6 + SPEED * (years - 3)


def disc(x, y, radius_px):
    return cv2.circle(np.zeros((200, 200), np.uint8), (16 * x, 16 * y), round(16 * radius_px), 1, -1, shift=4) > 0


def test_each_border_keeps_its_own_speed_and_a_missed_focus_does_not_leap():
    years = np.array([-3.0, -2, -1, 0])
    lesions = [disc(50, 60, 25 + 2 * year) | disc(145, 60, 30 + 6 * year) for year in years]
    lesions[-1] |= disc(100, 160, 10)
    speed = spread_of(lesions, years, 0.03).speed / 0.03
    assert (speed[60, 25], speed[60, 175]) == pytest.approx((2, 6), rel=0.12)
    assert 2 < speed[170, 100] < 6


@pytest.fixture
def nearing(plain_methods, study, tmp_path):
    spots = [[(*CENTRE, radius(year) / MM, plain.LESION)] for year in range(4)]
    images = [plain.picture(0, shot=year, spots=spots[year]) for year in range(4)]
    return plain.result_of(study, plain.add_eye(study, tmp_path / "P", images=images)[0])


def with_fovea(result, error_px):
    """At its true place, in the last visit."""
    last = result.visits[-1]
    point = tuple((last.transform @ (*plain.FOVEA, 1))[:2])
    frame = last.frame.replace(fovea=Fovea(point=point, source=FoveaSource.ESTIMATED, error_px=error_px))
    return replace(result, visits=(*result.visits[:-1], replace(last, frame=frame)))


def test_a_lesion_that_nears_the_fovea(nearing):
    ahead = outlook(nearing)
    for forecast in ahead.forecasts:
        true = radius(3 + forecast.years)
        assert abs((forecast.date - plain.day(3 + forecast.years)).days) <= 1
        assert forecast.area.value == pytest.approx(np.pi * true**2, rel=0.06)
        assert forecast.area.includes(np.pi * true**2)
        differs = forecast.mask() ^ disc(*CENTRE, true / MM)[: plain.SIZE, : plain.SIZE]
        assert differs.sum() < 0.07 * forecast.mask().sum()
    speeds = ahead.speed_map()
    assert (np.nanmean(speeds), np.isnan(speeds[CENTRE[::-1]])) == (pytest.approx(SPEED, rel=0.05), True)

    sure, unsure = (outlook(with_fovea(nearing, error_px)).years_to_fovea for error_px in (None, 12))
    assert sure.value == unsure.value == pytest.approx(0.6 / SPEED, rel=0.12)
    assert unsure.low < sure.low < 0.6 / SPEED < sure.high < unsure.high
    assert [one.mm.value for one in nearing.fovea_distances()] == pytest.approx(
        [0.6 + 3 * MM + SPEED * (3 - year) for year in range(4)], abs=0.04
    )

    tried = hindcast(nearing)
    assert (tried.visits, tried.forecast.date, tried.f1 > 0.85) == (3, plain.day(3), True)
    assert "within that range" in answers.hindcast(tried)
    assert answers.time_to_fovea(nearing, ahead).startswith("If it goes on as before, the atrophy reaches the fovea in")
    assert "simulated eyes only" in answers.forecast(ahead)


def test_a_withheld_visit_enters_no_forecast(plain_methods, study, tmp_path):
    visits = plain.add_eye(study, tmp_path / "P", (0, 1, 2, 3, 4), date={0: plain.day(6)})
    ahead = outlook(plain.result_of(study, visits[0]))
    assert ahead.start[0] == plain.day(4)
    assert ahead.forecasts[0].area.value == pytest.approx(plain.true_area(5), rel=0.04)
    assert (ahead.fovea_involved, ahead.years_to_fovea, ahead.threatens_fovea) == (True, (0, 0, 0), False)


@pytest.mark.parametrize(
    ("years", "columns", "unknown", "why"),
    [
        ((0,), {}, Unknown.NO_RATE, "a rate needs two visits"),
        ((0, 1), {}, Unknown.TOO_FEW_VISITS, "three visits with atrophy"),
        ((0, 0.1, 0.2), {}, Unknown.TOO_FEW_VISITS, "three visits with atrophy"),
        ((0, 1, 2), {"um_per_px": dict.fromkeys(range(3), "")}, Unknown.NO_RATE, "needs a scale"),
    ],
)
def test_what_cannot_be_told_is_said(years, columns, unknown, why, plain_methods, study, tmp_path):
    result = plain.result_of(study, plain.add_eye(study, tmp_path / "P", years, **columns)[0])
    ahead = outlook(result)
    assert (ahead.unknown, ahead.forecasts, ahead.years_to_fovea, hindcast(result)) == (unknown, (), None, None)
    assert why in answers.time_to_fovea(result, replace(ahead, fovea_involved=False))
    assert answers.forecast(ahead).startswith("There is no forecast")


def yearly(areas, unsure_mm2=0.0):
    observations = [Observation(plain.day(n), area, unsure_mm2=unsure_mm2) for n, area in enumerate(areas)]
    return observations, fit_growth(observations)


def test_a_change_is_set_against_what_the_outlines_can_tell():
    assert last_change(*yearly([3, 3.5, 4, 4.5])).is_detectable
    assert not last_change(*yearly([3, 3.05, 3.1, 3.15])).is_detectable
    assert not last_change(*yearly([3, 3.5, 4, 4.5], unsure_mm2=1.5)).is_detectable
    assert not last_change(*yearly([3, 4.2, 3.6, 4.9, 4.6, 5.1])).is_detectable


def test_the_rank_among_published_rates():
    ranks = [published_rank(yearly((2 + pace * np.arange(4)) ** 2)[1]).value for pace in (0.16, 0.33, 0.5)]
    assert ranks == pytest.approx([0.16, 0.5, 0.84], abs=0.005)
    assert published_rank(yearly([3, 4])[1]) is None
