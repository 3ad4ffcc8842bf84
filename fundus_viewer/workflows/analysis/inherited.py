"""The analysis that a study of format 1 came with, for as long as its series is unchanged."""

from fundus_viewer.imaging.alignment import WELL_ALIGNED
from fundus_viewer.measures.scale_check import ScaledVisit, check_scales
from fundus_viewer.measures.series import AnswerKey, Disc
from fundus_viewer.study.derived import Derived, NotComputed
from fundus_viewer.study.flags import Flag, raised
from fundus_viewer.study.frames import Basis
from fundus_viewer.study.history import Version
from fundus_viewer.study.inherited import Inherited, inherited_inputs
from fundus_viewer.study.series_records import SeriesRecords
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis.layout import Layout, Placement
from fundus_viewer.workflows.analysis.ordering import OwnSize
from fundus_viewer.workflows.analysis.pipeline import Analysis


def inherited_analysis(study: Study, records: SeriesRecords, derived: Derived) -> Analysis | None:
    if not any(entry.kind == Inherited.__name__ for entry in derived.entries.values()):
        return None
    try:
        found = derived.each(Inherited, inherited_inputs(records), lambda _: ())
    except NotComputed:
        return None
    analysis = Analysis(
        layout=_layout(records, {visit: stored.value for visit, stored in found.items()}), complete=True
    )
    for visit, (key, old, masks, _) in found.items():
        if old.answered_by:
            analysis.answers[visit] = AnswerKey(key, old.answered_by)
        analysis.crescents_px[visit] = old.crescent_px if old.circle else None
        if masks:
            analysis.discs[visit] = Disc(old.circle, old.side, masks, key)
        if old.proposal:
            analysis.sizes[visit] = OwnSize.of(old.proposal)
            analysis.proposals[visit] = Version(old.proposal, study.mask(records.visits[visit], old.proposal.mask))
    return analysis


def _layout(records: SeriesRecords, inherited: dict[int, Inherited]) -> Layout:
    """Its frames are as they were, but the checks that need no image are made."""
    visits = records.visits
    reference = next(iter(inherited.values())).reference
    order = sorted(inherited, key=lambda visit: visit != reference)
    scaled = [
        ScaledVisit(visits[n], matrix, min(visits[n].shape)) for n in order if (matrix := inherited[n].frame.matrix)
    ]
    conflicts = check_scales(scaled).conflicts
    pictures: dict[str, int] = {}
    placements = {}
    for number, old in inherited.items():
        aligned = old.frame.matrix is not None
        flags = {
            Flag.NOT_ALIGNED: not aligned,
            Flag.POOR_ALIGNMENT: aligned and old.alignment.score < WELL_ALIGNED,
            Flag.SCALE_CONFLICT: aligned and not conflicts.isdisjoint({number, reference}),
        }
        picture = pictures.setdefault(visits[number].pixels, number)
        placements[number] = Placement(old.alignment, old.frame, raised(flags), picture, min(visits[number].shape))
    basis = Basis(reference=reference, scale=inherited[reference].frame.scale, scale_from=None, estimate=None)
    return Layout(basis, placements)
