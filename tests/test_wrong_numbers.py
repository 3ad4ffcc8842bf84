"""A number is right, or it is withheld with the reason."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundus_viewer.imaging.basics import blur
from fundus_viewer.imaging.steadying import VisitView, steady
from fundus_viewer.measures.agreement import icc
from fundus_viewer.measures.date_check import Size, check_dates
from fundus_viewer.measures.lesion import measure_lesion
from fundus_viewer.methods.registry import installed
from fundus_viewer.reports import words
from fundus_viewer.study import changes
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.frames import Fovea, Frame
from fundus_viewer.study.records import Scale
from fundus_viewer.study.terms import FoveaSource, ScaleSource, Status
from fundus_viewer.workflows.analysis import choosing, results
from fundus_viewer.workflows.review import facts
from fundus_viewer.workflows.review.remedies import remedies
from tests import plain
from tests.helpers import circle, column, rows, write
from tests.plain import day, draw, picture, result_of, shown, sign, true_area

pytestmark = pytest.mark.usefixtures("plain_methods")
YEARS = (0, 0.8, 1.5, 2.4, 3.5)
TRUE = [true_area(year) for year in YEARS]
SPOT = (40, 150, 11)
SPOT_MM2 = np.pi * (11 * plain.UM / 1000) ** 2


@pytest.fixture
def spoilt(study, tmp_path):
    """The series and its visits' results, in the order of their files."""

    def make(years=YEARS, images=None, **columns):
        pictures = [picture(true_area(year), shot=shot) for shot, year in enumerate(years)]
        pictures = [(images or {}).get(n, image) for n, image in enumerate(pictures)]
        visits = plain.add_eye(study, tmp_path / "in", years, images=pictures, **columns)
        result = result_of(study, visits[0])
        return result, [result.of(visit.id) for visit in visits]

    return make


def withheld(visits):
    return {n: one.withheld for n, one in enumerate(visits) if one.withheld}


def assert_true_pace(result):
    assert result.growth.sqrt_area.value == pytest.approx(0.33, rel=0.04)


def apply_remedy(study, result, one, title):
    next(remedy for remedy in remedies(result, one) if remedy.title.startswith(title)).action(study, one)
    return result_of(study, one.visit)


@pytest.mark.parametrize(("odd", "year"), [(4, -8.5), (4, 13.5), (0, -10), (0, 6), (2, -0.5), (1, 4.8)])
def test_a_mistyped_year_flags_that_visit_alone_and_changes_no_area(odd, year, spoilt):
    result, visits = spoilt(date={odd: day(year)})
    assert withheld(visits) == {odd: Flag.OUT_OF_ORDER}
    assert [one.warnings for one in visits if one.used] == [[]] * 4
    assert [one.area_mm2 for one in visits] == pytest.approx(TRUE, rel=0.03)
    assert result.reference is not visits[odd]
    assert result.latest is not visits[odd]
    assert_true_pace(result)


def test_the_likely_year_is_offered_and_mends_the_series(spoilt, study):
    result, visits = spoilt(date={4: day(3.5).replace(year=2012)})
    mended = apply_remedy(study, result, visits[4], f"Its date is {words.day(day(3.5))}")
    assert (mended.flags, mended.latest.visit.id) == ((), visits[4].visit.id)


@pytest.mark.parametrize("years", [(0, 3.5), (0, 1.5, 3)])
def test_where_the_odd_one_cannot_be_told_there_is_no_rate(years, spoilt, analyse, tmp_path):
    last = len(years) - 1
    result, visits = spoilt(years, date={last - 1: day(years[last]), last: day(years[last - 1])})
    assert [one.area_mm2 for one in visits] == pytest.approx([true_area(year) for year in years], rel=0.03)
    assert (result.growth.area, words.how_fast(result).value) == (None, "withheld")
    assert "Growth:" not in analyse(tmp_path / "in")
    assert "out-of-order" in column(analyse.out / "review.csv", "flags")[0]


def test_two_swapped_dates_are_both_found(spoilt):
    years = (0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5)
    result, visits = spoilt(years, date={0: day(3.5), 7: day(0)})
    assert withheld(visits) == dict.fromkeys((0, 7), Flag.OUT_OF_ORDER)
    assert_true_pace(result)


def test_a_healthy_image_dated_last_is_given_no_atrophy(spoilt):
    _, visits = spoilt((0, 1, 2), images={0: picture(0)}, date={0: day(4)})
    assert (visits[0].area_mm2, withheld(visits)) == (0, {0: Flag.OUT_OF_ORDER})


def test_visits_given_one_date_keep_their_own_areas(spoilt):
    _, visits = spoilt((0, 1.5, 3.5), date={1: day(0), 2: day(0)})
    assert [one.area_mm2 for one in visits] == pytest.approx([TRUE[0], TRUE[2], TRUE[4]], rel=0.03)


def test_signing_vouches_for_a_visit(spoilt, study):
    _, visits = spoilt(date={4: day(13.5)})
    sign(study, visits[4].visit)
    assert shown(study, visits[4].visit).used


@given(st.floats(0, 0.8), st.floats(0.6, 1.3), st.integers(2, 12), st.integers(0, 999))
def test_a_sound_series_passes_whatever_its_pace_and_if_that_changes(pace, change, count, seed):
    rng = np.random.default_rng(seed)
    years = np.cumsum(rng.uniform(0.3, 1.2, count))
    roots = 1.5 + pace * (years + (change - 1) * np.maximum(years - years.mean(), 0)) + rng.uniform(-0.02, 0.02, count)
    days = (365 * years).astype(int).tolist()
    assert not check_dates(tuple(map(Size, range(count), days, roots.tolist(), strict=True))).odd


def with_spot(level, at):
    return {n: picture(TRUE[n], shot=n, spots=[(*SPOT, level)]) for n in at}


def spot_in(one):
    x, y, _ = one.transform @ (*SPOT[:2], 1)
    return circle(one.visit.shape, x, y, SPOT[2])


def has_spot(study, visits):
    return [shown(study, one.visit).mask()[spot_in(one)].mean() > 0.5 for one in visits]


def test_what_a_reader_adds_travels_only_forward_and_only_into_doubt(spoilt, study):
    _, visits = spoilt(images=with_spot(plain.UNSURE_NO, at=[0, 1, 2, 3]))
    draw(study, visits[2].visit, visits[2].mask() | spot_in(visits[2]))
    assert has_spot(study, visits)[:2] == [False, False]
    assert has_spot(study, visits)[4] is np.False_  # that image plainly has none


def test_a_faint_new_focus_drawn_at_the_last_visit_is_new(spoilt, study):
    images = {n: picture(0, shot=n, spots=[(*SPOT, plain.UNSURE_NO)]) for n in range(4)}
    _, visits = spoilt(YEARS[:4], images)
    draw(study, visits[3].visit, spot_in(visits[3]))
    areas = [one.area_mm2 for one in result_of(study, visits[0].visit).visits]
    assert areas == pytest.approx([0, 0, 0, SPOT_MM2], rel=0.03)
    assert shown(study, visits[3].visit).withheld is None
    draw(study, visits[1].visit, spot_in(visits[1]))
    assert has_spot(study, visits) == [False, True, True, True]


def test_what_a_reader_removes_travels_only_back(spoilt, study):
    images = {n: picture(0, shot=n, spots=[(*SPOT, plain.UNSURE_YES)]) for n in range(5)}
    _, visits = spoilt(images=images)
    draw(study, visits[2].visit, np.zeros(visits[2].visit.shape, bool))
    assert has_spot(study, visits) == [False, False, False, True, True]


def test_the_other_visits_settle_a_doubtful_focus(spoilt, study):
    small = (40, 150, 5)
    levels = [plain.LESION, plain.LESION, plain.UNSURE_NO, plain.LESION, plain.LESION]
    _, visits = spoilt(images={n: picture(TRUE[n], shot=n, spots=[(*small, level)]) for n, level in enumerate(levels)})
    assert [one.lesion.foci for one in visits] == [2] * 5
    changes.set_protocol(study, whole_series=False)
    assert shown(study, visits[2].visit).lesion.foci == 1


@given(st.integers(0, 10**6))
def test_steadying_changes_no_plain_lesion_by_five_percent_whatever_the_order(seed):
    rng = np.random.default_rng(seed)
    shape = (96, 96)
    probabilities = []
    for _ in range(rng.integers(2, 6)):
        sure = circle(shape, 48, 48, rng.uniform(10, 30))
        faint = circle(shape, *rng.uniform(20, 76, 2), rng.uniform(3, 7))
        probabilities.append(blur(np.maximum(sure, faint * rng.uniform(0.2, 0.8)).astype(np.float32), 1))
    corrected = [None] * len(probabilities)
    corrected[rng.integers(len(corrected))] = circle(shape, 48, 48, rng.uniform(0, 45)).astype(np.float32)
    views = [VisitView(p, np.ones(shape, bool), np.eye(3), n, corrected[n]) for n, p in enumerate(probabilities)]
    for own, steadied in zip(probabilities, steady(views), strict=True):
        assert (steadied > 0.5).sum() == pytest.approx((own > 0.5).sum(), rel=0.05)


@pytest.mark.parametrize(("odd", "factor"), [(0, 0.5), (0, 2), (3, 1.2)])
def test_one_wrong_scale_empties_that_visits_millimetres(odd, factor, spoilt, study, analyse, tmp_path):
    result, visits = spoilt(um_per_px={odd: plain.UM * factor})
    assert withheld(visits) == {odd: Flag.SCALE_CONFLICT}
    assert_true_pace(result)
    assert "(flags: scale-conflict)" in analyse(tmp_path / "in")
    row = rows(analyse.out / "measurements.csv")[odd]
    assert (row["area_mm2"], row["um_per_px"], row["perimeter_mm"], row["flags"]) == ("", "", "", "scale-conflict")
    assert int(row["area_px"]) > 0
    mended = apply_remedy(study, result, visits[odd], "Use the other visits' scale")
    assert [one.area_mm2 for one in mended.visits] == pytest.approx(TRUE, rel=0.03)


def test_magnifications_within_a_tenth_are_no_conflict(spoilt):
    _, visits = spoilt(images={2: picture(TRUE[2], shot=2, zoom=1.08)})
    assert withheld(visits) == {}
    assert (visits[2].scale.mean, visits[2].measured_scale.mean) == pytest.approx((plain.UM, plain.UM / 1.08), rel=0.01)


def test_one_number_for_images_of_two_sizes_gives_no_rate_until_the_reader_says_which(spoilt, study):
    result, visits = spoilt(images={0: picture(TRUE[0], size=2 * plain.SIZE)})
    assert (result.growth.area, result.scaled) == (None, False)
    assert "withheld" in words.series_scale(result)
    assert_true_pace(apply_remedy(study, result, visits[1], "This image's scale is right"))


def test_two_visits_that_contradict_each_other_both_lose_their_millimetres(spoilt):
    _, visits = spoilt((0, 2), um_per_px={0: plain.UM / 2})
    assert withheld(visits) == dict.fromkeys((0, 1), Flag.SCALE_CONFLICT)


@pytest.mark.parametrize("um_per_px", [1.146, 114.6])
def test_no_retina_is_that_wide_or_that_narrow(um_per_px, spoilt):
    _, visits = spoilt((0,), {0: picture(3, size=768)}, um_per_px={0: um_per_px})
    assert withheld(visits) == {0: Flag.SCALE_CONFLICT}


def as_export(area, shot, arm):
    """768 pixels above an empty bar, with a 200 µm mark whose arms are so long."""
    image = np.pad(picture(area, shot=shot, size=768), ((0, 100), (0, 0)))
    image[758 - arm : 758, 10] = image[757, 10 : 10 + arm] = 255
    return image


@pytest.fixture
def marked():
    return {n: as_export(true_area(n), n, arm) for n, arm in enumerate((17, 18, 17))}


def test_marks_contradict_a_wrong_sheet_and_mend_it(marked, spoilt, study):
    result, visits = spoilt((0, 1, 2), marked, um_per_px=dict.fromkeys(range(3), 22))
    assert withheld(visits) == dict.fromkeys(range(3), Flag.SCALE_CONFLICT)
    mended = apply_remedy(study, result, visits[1], "Use the 200 µm mark")
    assert mended.latest.area_mm2 == pytest.approx(true_area(2), rel=0.08)


def test_marks_are_pooled_so_the_reference_does_not_matter(marked, spoilt, study):
    result, visits = spoilt((0, 1, 2), marked, um_per_px=dict.fromkeys(range(3), ""))
    scale = result.basis.scale
    assert scale.source is ScaleSource.MARK
    assert abs(scale.mean / (plain.UM / 4) - 1) < scale.error < 0.06
    assert f"± {100 * scale.error:.0f}%, from the 200 µm mark" in words.series_scale(result)
    assert result.growth.area.high - result.growth.area.value >= 2 * scale.error * result.growth.area.value - 1e-9
    with changes.changing(study, "a test") as change:
        change.update(visits[1].visit, pinned=change.number)
    pinned = result_of(study, visits[1].visit)
    assert [one.area_mm2 for one in pinned.visits] == pytest.approx([one.area_mm2 for one in visits], rel=0.005)


def test_a_header_contradicts_a_sheet(visits, study):
    with changes.changing(study, "a test") as change:
        change.update(visits[1], source=visits[1].source.replace(header_scale=Scale.square(30, ScaleSource.HEADER)))
    assert withheld(result_of(study, visits[0]).visits) == {1: Flag.SCALE_CONFLICT}


@pytest.mark.parametrize(
    ("odd", "spoil"),
    [(0, lambda image: blur(image, 12)), (0, lambda image: blur(image, 2.5)), (4, lambda image: 200 + image // 6)],
)
def test_a_poor_image_is_left_out_and_is_not_the_reference(odd, spoil, spoilt):
    result, visits = spoilt(images={odd: spoil(picture(TRUE[odd], shot=odd))})
    assert withheld(visits) == {odd: Flag.POOR_IMAGE}
    assert sum(one.used for one in visits) == 4
    assert_true_pace(result)


def test_blur_is_seen_beside_a_black_frame(spoilt):
    framed = cv2.copyMakeBorder(picture(TRUE[2], shot=2)[9:, 9:], 9, 0, 9, 0, cv2.BORDER_CONSTANT)
    _, visits = spoilt(images={2: np.where(framed > 0, blur(framed, 2.5), 0).astype(np.uint8)})
    assert withheld(visits) == {2: Flag.POOR_IMAGE}


def test_a_narrower_field_is_not_blurred(spoilt):
    _, visits = spoilt(images={2: picture(TRUE[2], zoom=1.6)}, um_per_px={2: plain.UM / 1.6})
    assert withheld(visits) == {}


def test_an_ungradable_or_foreign_first_image_is_not_the_reference(spoilt, study):
    result, visits = spoilt(images={0: picture(TRUE[0], eye=1)})
    assert [one.left_out for one in visits] == [Flag.NOT_ALIGNED, None, None, None, None]
    facts.correct_visit(study, visits[1].visit, {"ungradable": True})
    assert result_of(study, visits[1].visit).reference.visit.id == visits[2].visit.id
    assert_true_pace(result)


def test_two_eyes_with_as_many_visits_give_no_rate_until_the_reader_chooses(spoilt, study):
    result, visits = spoilt(YEARS[:4], {n: picture(TRUE[n], eye=1, shot=n) for n in (1, 3)})
    assert (result.growth.area, Flag.TWO_EYES in result.flags) == (None, True)
    assert_true_pace(apply_remedy(study, result, visits[0], "This is the right"))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize(("original", "copy"), [(1, 3), (3, 1)])
def test_a_copy_under_another_date_is_told_from_its_original(original, copy, compressed, spoilt):
    image = picture(TRUE[original], shot=original)
    again = cv2.imdecode(cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 92))[1], 0) if compressed else image
    result, visits = spoilt(images={copy: again})
    assert withheld(visits) == {copy: Flag.DUPLICATE}
    assert_true_pace(result)


def test_one_picture_at_two_dates_has_no_growth_and_two_patients_are_never_copies(spoilt, study, tmp_path):
    result, _ = spoilt((0, 1), {1: picture(true_area(0))})
    assert (result.growth.area, Flag.DUPLICATE in result.flags) == (None, True)
    (other,) = plain.add_eye(study, tmp_path / "Q", (0,), "Q")
    assert shown(study, other).flags == ()


def test_the_wrong_kind_is_flagged_for_review_and_mended_for_the_whole_series(spoilt, study, analyse, tmp_path):
    result, visits = spoilt(modality=dict.fromkeys(range(5), "FAF"))
    assert (result.growth.area, result.latest) == (None, None)
    analyse(tmp_path / "in")
    assert column(analyse.out / "review.csv", "flags") == ["wrong-kind"]
    assert_true_pace(apply_remedy(study, result, visits[2], "It is infrared"))


def test_no_rate_spans_two_methods_until_a_reader_has_reviewed_them(spoilt, study, monkeypatch):
    monkeypatch.setitem(installed().methods, "other", type("Other", (plain.Bright,), {"name": "other"})())
    result, visits = spoilt()
    sign(study, *(one.visit for one in visits[:3]))
    run = choosing.look(study, result.series, "other", {})
    assert results.series_result(study, result.series.id).flags == ()
    choosing.adopt(study, [result.series], run)
    assert [one.left_out for one in result_of(study, visits[0].visit).visits] == [None] * 3 + [Flag.MIXED_METHODS] * 2
    sign(study, *(one.visit for one in visits[3:]))
    assert result_of(study, visits[0].visit).flags == ()


def test_no_rate_comes_of_outlines_that_the_method_is_mostly_unsure_of(spoilt, study):
    faint = {n: picture(0, shot=n, spots=[(*plain.FOVEA, 20 + 3 * n, plain.UNSURE_YES)]) for n in range(3)}
    result, visits = spoilt((0, 1, 2), faint)
    assert (result.growth.area, words.how_fast(result).value) == (None, "withheld")
    sign(study, visits[0].visit, visits[1].visit)
    assert result_of(study, visits[0].visit).growth.area.value > 0


def test_no_rate_spans_two_smallest_foci(spoilt, study):
    _, visits = spoilt((0, 1))
    draw(study, visits[0].visit, circle(visits[0].visit.shape, *plain.FOVEA, 21))
    changes.set_protocol(study, min_focus_um=500)
    result = result_of(study, visits[0].visit)
    assert (result.growth.area, [one.status for one in result.visits]) == (None, [Status.CORRECTED, Status.PROPOSED])


@pytest.mark.parametrize(
    ("x", "error", "involved"), [(50, 8, True), (65, 8, None), (75, 8, None), (80, 8, False), (69, None, True)]
)
def test_involved_and_spared_are_said_only_where_the_foveas_error_allows(x, error, involved):
    frame = Frame(scale=Scale.square(40), fovea=Fovea(point=(x, 50), error_px=error, source=FoveaSource.ESTIMATED))
    assert measure_lesion(circle((100, 100), 50, 50, 20), frame, None).fovea_involved is involved


@pytest.mark.parametrize(("error_px", "given"), [(12, True), (13, False)])
def test_the_etdrs_fields_need_a_fovea_within_the_central_one(error_px, given):
    frame = Frame(scale=Scale.square(40), fovea=Fovea(point=(50, 50), error_px=error_px, source=FoveaSource.ESTIMATED))
    assert (measure_lesion(circle((100, 100), 50, 50, 20), frame, "OD").etdrs_mm2 is not None) is given


def test_the_fovea_and_its_error_reach_the_table(analyse, tmp_path):
    analyse(plain.write_eye(tmp_path / "in", (0,), images=[picture(0.3)]))
    (row,) = rows(analyse.out / "measurements.csv")
    assert (row["fovea_involved"], row["fovea_source"], row["fovea_x"], row["fovea_y"]) == (
        "",
        "estimated",
        "89.0",
        "96.0",
    )
    assert float(row["fovea_error_mm"]) == pytest.approx(8 * plain.UM / 1000, rel=0.01)


def test_a_crescent_is_steady_over_a_series(spoilt, monkeypatch):
    widths = iter([5, 5, 13, 5, 5])

    def propose(self, request):
        for scan in request.scans:
            disc = (255 * scan.view(scan.field.shape) < 40).astype(np.uint8)
            yield np.stack([disc, cv2.dilate(disc, np.ones((next(widths),) * 2)) - disc]).astype(np.float32)

    monkeypatch.setattr(plain.Black, "propose", propose)
    _, visits = spoilt()
    assert [one.peripapillary_mm2 for one in visits] == pytest.approx([visits[0].peripapillary_mm2] * 5, rel=0.02)
    assert visits[0].peripapillary_mm2 > 0.3


def test_nasal_and_temporal_are_withheld_while_the_eye_is_in_doubt(analyse, tmp_path):
    folder = plain.write_eye(tmp_path / "in", (0,))
    write(folder / "0.png", picture(3)[:, ::-1])
    analyse(folder)
    (row,) = rows(analyse.out / "measurements.csv")
    assert (row["flags"], row["etdrs_inner_nasal_mm2"]) == ("disc-wrong-side", "")


def test_an_icc_that_is_undefined_is_empty():
    assert icc(np.array([[1.0, 2], [2, 1]])) is None


def test_a_lesion_that_the_frame_cuts_still_contradicts_a_far_smaller_later_one(plain_methods, study, tmp_path):
    first, second = plain.add_eye(study, tmp_path / "in", (0, 1))
    large = circle(first.shape, *plain.FOVEA, 45)
    large[: plain.FOVEA[1], plain.FOVEA[0] - 5 : plain.FOVEA[0] + 5] = True
    plain.draw(study, first, large)
    assert {Flag.TOUCHES_FRAME, Flag.OUT_OF_ORDER} <= set(plain.shown(study, first).flags)
    assert plain.result_of(study, second).latest is None


def test_a_signature_does_not_make_a_doubtful_border_sharp(visits, study):
    plain.sign(study, visits[0])
    signed = plain.shown(study, visits[0])
    doubtful = replace(signed, version=signed.version._replace(outline=signed.outline.replace(doubt=0.1)))
    assert doubtful.unsure_mm2 == pytest.approx(signed.area_mm2 / 9)
