"""What a click guarantees whatever the method answers, and what the shipped network makes of one."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.ndimage import binary_fill_holes

from fundus_viewer.measures.overlap import dice
from fundus_viewer.methods import Click, Field, Method, Modality, Parameters, Scan, UserError
from fundus_viewer.methods.clicks import apply_click
from fundus_viewer.methods.registry import find_method
from fundus_viewer.methods.toolkit import blur, deepest, region_at
from tests.helpers import circle

SHAPE = (384, 384)
SCAN = Scan(np.full(SHAPE, 100, np.uint8), Modality.NIR, Field(np.ones(SHAPE, bool)))
NOTHING = np.zeros(SHAPE, bool)


class Stubborn(Method):
    """It gives one answer whatever it is told, and keeps what it was told."""

    parameters = Parameters

    def __init__(self, answer):
        self.answer = answer.astype(np.float32)
        self.prompts = None

    def propose(self, request):
        self.prompts = request.prompts
        return [self.answer[None]]


def clicked(answer, outline, click, earlier=(), scan=SCAN):
    return apply_click(Stubborn(answer), None, scan, outline, earlier, click)


def foci(mask):
    return cv2.connectedComponents(mask.view(np.uint8))[0] - 1


def test_a_click_changes_only_its_own_region():
    near = circle(SHAPE, 100, 100, 30)
    far = circle(SHAPE, 280, 100, 30)
    kept = circle(SHAPE, 200, 280, 40)
    assert np.array_equal(clicked(near | far, kept, Click(100, 100, True)), near | kept)
    assert np.array_equal(clicked(NOTHING, near | kept, Click(100, 100, False)), kept)


def test_a_click_that_the_method_ignores_still_holds_and_is_no_crumb():
    added = clicked(NOTHING, NOTHING, Click(50, 60, True))
    assert added[60, 50]
    assert 45 < added.sum() < 80


def test_a_click_leaves_no_crumbs_or_pinholes():
    focus = circle(SHAPE, 200, 200, 50)
    specks = circle(SHAPE, 220, 200, 2) | circle(SHAPE, 180, 175, 1)
    assert np.array_equal(clicked(focus & ~specks, NOTHING, Click(200, 200, True)), focus)
    assert not clicked(specks, focus, Click(200, 200, False)).any()


def test_a_click_in_the_middle_cuts_out_living_retina_and_never_removes_a_large_lesion():
    island = circle(SHAPE, 200, 200, 12)
    click = Click(200, 200, False)
    small = circle(SHAPE, 200, 200, 40)
    ring = replace(SCAN, pixels=np.where(small & ~island, 200, 100).astype(np.uint8))
    assert np.array_equal(clicked(small & ~island, small, click, scan=ring), small & ~island)
    large = circle(SHAPE, 200, 200, 90)
    plain = replace(SCAN, pixels=np.where(large, 200, 100).astype(np.uint8))
    assert np.array_equal(clicked(large & ~island, large, click, scan=plain), large & ~island)


def test_two_opposed_clicks_share_a_focus():
    focus = circle(SHAPE, 200, 200, 60)
    left = clicked(NOTHING, focus, Click(230, 200, False), [Click(170, 200, True)])
    assert left[200, 170]
    assert not left[200, 230]
    assert foci(left) == 1
    assert left.sum() == pytest.approx(focus.sum() / 2, rel=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_no_click_is_contradicted_by_a_method_that_answers_at_random(seed):
    rng = np.random.default_rng(seed)
    outline = NOTHING
    clicks = []
    for _ in range(15):
        answer = blur(rng.standard_normal(SHAPE).astype(np.float32), rng.uniform(2, 20)) > 0
        click = Click(*rng.integers(170, 215, 2).tolist(), bool(rng.integers(2)))
        outline = clicked(answer, outline, click, clicks)
        clicks = [*(other for other in clicks if other[:2] != click[:2]), click]
        assert [outline[y, x] for x, y, _ in clicks] == [inside for _, _, inside in clicks]


def test_the_method_sees_the_outline_and_the_clicks_that_still_stand():
    outline = circle(SHAPE, 100, 100, 30)
    standing = Click(100, 100, True)
    brushed_away = Click(300, 300, True)
    method = Stubborn(outline)
    apply_click(method, None, SCAN, outline, [standing, brushed_away], newest := Click(200, 50, True))
    assert method.prompts.clicks == (standing, newest)
    assert np.array_equal(method.prompts.outline, outline)


def test_a_click_does_not_spill_on_the_disc():
    disc = circle(SHAPE, 250, 200, 35)
    answer = circle(SHAPE, 200, 200, 50)
    assert np.array_equal(
        clicked(answer, NOTHING, Click(180, 200, True), scan=replace(SCAN, disc=disc)), answer & ~disc
    )


@pytest.mark.parametrize("x", [-1, 384, float("nan")])
def test_a_click_outside_the_image_is_refused(x):
    with pytest.raises(UserError, match="outside the image"):
        clicked(NOTHING, NOTHING, Click(x, 10, True))


def by_the_network(visit, outline, click):
    return apply_click(find_method("atrophy-net"), None, Scan.of(visit.pixels, Modality.NIR), outline, (), click)


def test_a_click_adds_a_missed_focus_up_to_its_border_and_nothing_else(eye):
    truth = eye.visits[0].lesion > 0.5
    fixed = by_the_network(eye.visits[0], np.zeros_like(truth), Click(*deepest(truth), True))
    assert dice(fixed, region_at(truth, deepest(truth))) > 0.9
    assert np.array_equal(fixed, binary_fill_holes(fixed))


def test_a_click_in_the_middle_of_a_focus_removes_all_of_it(eye):
    truth = eye.visits[0].lesion > 0.5
    fixed = by_the_network(eye.visits[0], truth, Click(*deepest(truth), False))
    assert np.array_equal(fixed, truth & ~region_at(truth, deepest(truth)))


def test_a_click_on_a_false_neck_spares_the_foci_that_it_joins(eye):
    truth = eye.visits[0].lesion > 0.5
    first = deepest(truth)
    second = deepest(truth & ~region_at(truth, first))
    neck = cv2.line(np.zeros(truth.shape, np.uint8), first, second, 1, 9).view(bool) & ~truth
    fixed = by_the_network(eye.visits[0], truth | neck, Click(*deepest(neck), False))
    assert fixed[truth].mean() > 0.98
    assert fixed[neck].mean() < 0.3
