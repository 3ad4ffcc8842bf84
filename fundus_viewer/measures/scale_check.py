"""Settle one scale for aligned visits, and find those whose own scale is contradicted."""

from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from fundus_viewer.study.frames import magnification
from fundus_viewer.study.records import DECIMALS, Matrix, Scale, Visit, as_affine
from fundus_viewer.study.terms import ScaleSource

MARK_UM = 200
MARK_SLACK_PX = 1.5
"""A mark is drawn in whole pixels, and at times short."""

MARK_ERROR_PX = 0.6
"""What that does to a scale pooled from marks, 95 times in 100. One device rounds alike at every visit."""

AGREEMENT = 1.1
"""Real visits of one eye differ by 4% in magnification, so scales within 10% agree."""

NARROWEST_MM = 2.0
WIDEST_MM = 25.0
"""What an image's width can be: 15° is 4.4 mm, and 60°, beyond which there is no single scale, is 18."""

WHOLE_IMAGE_PX = 512
"""A narrower image may be a cut-out, of any width."""


class ScaledVisit(NamedTuple):
    visit: Visit
    matrix: Matrix
    """From the reference."""
    width_px: int
    """Of the retina in the image."""

    def in_reference(self) -> Scale:
        assert self.visit.scale is not None
        return self.visit.scale.through(as_affine(self.matrix))

    @property
    def by_mark(self) -> bool:
        """Whether its scale is only what the product read off the image."""
        scale = self.visit.scale
        return bool(scale and scale.source is ScaleSource.MARK and "scale" not in self.visit.corrected)


class ScaleVerdict(NamedTuple):
    scale: Scale | None
    """Of the reference. Where every visit is in conflict, it is merely what the reference states."""
    stated_by: int | None
    """None if it is pooled from marks."""
    conflicts: frozenset[int]


def check_scales(visits: Sequence[ScaledVisit]) -> ScaleVerdict:
    """The reference comes first. Its scale stands, unless more visits agree on another."""
    scaled = [one for one in visits if one.visit.scale]
    if not scaled:
        return ScaleVerdict(None, None, frozenset())
    agreeing = _majority([one for one in scaled if not _contradicts_itself(one)])
    if not agreeing:
        everyone = frozenset(one.visit.id for one in visits)
        return ScaleVerdict(scaled[0].in_reference(), scaled[0].visit.id, everyone)
    stated = [one for one in agreeing if not one.by_mark]
    if not stated:
        scale = _pooled(agreeing)
        return ScaleVerdict(scale, None, conflicts_with(scale, visits))
    chosen = max(stated, key=lambda one: one.visit.calibrated or 0)
    scale = chosen.in_reference()
    return ScaleVerdict(scale, chosen.visit.id, conflicts_with(scale, visits))


def conflicts_with(scale: Scale | None, visits: Sequence[ScaledVisit]) -> frozenset[int]:
    """The visits whose own scale is contradicted by the series' or by themselves."""
    return frozenset(
        one.visit.id
        for one in visits
        if scale and one.visit.scale and (_contradicts_itself(one) or not _agree(_claim(one), scale.mean, _slack(one)))
    )


def _claim(one: ScaledVisit) -> float:
    """What a visit's scale makes of the reference's."""
    assert one.visit.scale is not None
    return one.visit.scale.mean * magnification(one.matrix)


def _slack(one: ScaledVisit) -> float:
    return _mark_slack(one.visit.scale) if one.by_mark and one.visit.scale else 0.0


def _mark_slack(mark: Scale) -> float:
    return MARK_SLACK_PX * mark.mean / MARK_UM


def _agree(a: float, b: float, slack: float = 0.0) -> bool:
    return max(a / b, b / a) <= AGREEMENT + slack


def _contradicts_itself(one: ScaledVisit) -> bool:
    """By its width, its mark or its header. A reader who has given the scale overrules the last two."""
    visit = one.visit
    assert visit.scale is not None
    width_mm = visit.scale.mean * one.width_px / 1000
    if width_mm > WIDEST_MM or (width_mm < NARROWEST_MM and one.width_px >= WHOLE_IMAGE_PX):
        return True
    if "scale" in visit.corrected:
        return False
    mark = visit.source.mark_scale
    header = visit.source.header_scale
    against_mark = mark and not _agree(visit.scale.mean, mark.mean, _mark_slack(mark))
    return bool(against_mark or (header and not _agree(visit.scale.mean, header.mean)))


def _votes(one: ScaledVisit) -> int:
    """A scale that its image's mark or header bears out counts twice."""
    source = one.visit.source
    second_witness = source.mark_scale or source.header_scale
    return 2 if second_witness and not one.by_mark and "scale" not in one.visit.corrected else 1


def _majority(visits: list[ScaledVisit]) -> list[ScaledVisit]:
    """The visits that agree on the scale with the most votes; none if that cannot be told."""
    claims = [(one, _claim(one), _slack(one)) for one in visits]
    groups = [
        [other for other, theirs, their_slack in claims if _agree(claim, theirs, max(slack, their_slack))]
        for _, claim, slack in claims
    ]
    best = max(groups, key=lambda group: sum(map(_votes, group)), default=[])
    members = {one.visit.id for one in best}
    rivals = [one for one in visits if one.visit.id not in members]
    if sum(map(_votes, rivals)) >= sum(map(_votes, best)):
        return []
    # One number given for images of two magnifications is one statement, however many images repeat it.
    repeated = {one.visit.scale for one in best} & {one.visit.scale for one in rivals}
    return [] if repeated and all(_votes(one) == 1 and not one.by_mark for one in best) else best


def _pooled(marked: list[ScaledVisit]) -> Scale:
    claims = [_claim(one) for one in marked]
    mean = fmean(claims)
    between = 2 * stdev(claims) / len(claims) ** 0.5 / mean if len(claims) > 1 else 0.0
    rounding = MARK_ERROR_PX * fmean(one.visit.scale.mean for one in marked if one.visit.scale) / MARK_UM
    side = round(mean, DECIMALS)
    return Scale(x=side, y=side, source=ScaleSource.MARK, error=round((between**2 + rounding**2) ** 0.5, 4))
