"""Outlines as lines, and the changes that follow the mouse."""

import cv2
import numpy as np
import pytest

from fundus_viewer.imaging.display import smooth_borders
from fundus_viewer.imaging.editing import GrowingRegion, HeldEdge, stopped_at
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.study.terms import Modality
from tests.helpers import circle

SHAPE = (200, 200)
NOTHING = np.zeros(SHAPE, bool)
SPOT = circle(SHAPE, 100, 100, 40)


def test_lines_run_along_the_outer_edge_of_lesions_holes_and_specks():
    mask = SPOT & ~circle(SHAPE, 100, 100, 15)
    mask[10, 10] = True
    areas = sorted(cv2.contourArea(line) for line in smooth_borders(mask))
    assert areas == pytest.approx([1, circle(SHAPE, 100, 100, 15).sum(), SPOT.sum()], rel=0.03)


@pytest.mark.parametrize(("modality", "lesion"), [(Modality.FAF, 50), (Modality.NIR, 210)])
def test_a_region_grows_to_the_lesions_border_and_removes_what_is_not_lesion(modality, lesion):
    noise = np.random.default_rng(0).normal(0, 8, SHAPE)
    scan = Scan.of((np.where(SPOT, lesion, 130) + noise).astype(np.uint8), modality)
    region = GrowingRegion(scan, NOTHING, (100, 100))
    region.grow(0.3)
    assert (region.outline() ^ SPOT).sum() < 0.03 * SPOT.sum()
    assert region.pixels == region.outline().sum()
    region = GrowingRegion(scan, circle(SHAPE, 100, 100, 60), (150, 100))
    region.grow(0.3)
    assert (region.outline() ^ SPOT).sum() < 0.03 * SPOT.sum()


def test_a_slanting_barrier_does_not_leak():
    half = stopped_at([np.array([(0, 0), (199, 199)])], NOTHING, SPOT, (120, 90))
    assert half.sum() == pytest.approx(SPOT.sum() / 2, rel=0.08)


def test_the_edge_of_a_hole_is_dragged_too():
    ring = SPOT & ~circle(SHAPE, 100, 100, 20)
    assert HeldEdge.near(ring, (5, 5), 10) is None
    moved = HeldEdge.near(ring, (80, 100), 5).outline((90, 100), 15)
    assert (moved[100, 88], moved[100, 93], (ring > moved).any()) == (True, False, False)
