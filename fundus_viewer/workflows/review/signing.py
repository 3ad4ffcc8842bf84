"""Sign a visit: seal its outline and every number that the reader saw."""

from fundus_viewer.errors import UserError
from fundus_viewer.measures.series import VisitResult
from fundus_viewer.study import history
from fundus_viewer.study.consensus import pairs_of
from fundus_viewer.study.derived import Purpose
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.packing import PackedMask
from fundus_viewer.study.readings import Reading, Seal
from fundus_viewer.study.records import now
from fundus_viewer.study.seals import premises_of
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import renew, results
from fundus_viewer.workflows.analysis.results import SeriesState

SETTLED_BY_SIGNING = (Flag.DOUBTFUL, Flag.MAPPING_UNCONFIRMED)


def sign(study: Study, shown: VisitResult) -> Reading:
    """It is refused unless what the reader was shown is still what the study would show."""
    if shown.visit.ungradable:
        raise UserError("This visit is marked ungradable, so it has no numbers to sign.")
    with study.transaction():
        series = study.visit(shown.visit.id).series
        state = results.state_of(study, series, study.grader)
        if not state.analysis.complete and renew.renew(study, series, quickly=True):
            state = results.state_of(study, series, study.grader)
        if not (state.analysis.complete and shown.version and shown.lesion):
            raise UserError("This visit is still being outlined and measured; sign it when its numbers are shown.")
        present = results.measure(state).of(shown.visit.id)
        if _numbers(present) != _numbers(shown):
            raise UserError(
                "This visit's numbers have just changed, so it was not signed; look at them and sign again."
            )
        outline = shown.version.outline
        outline = outline.replace(flags=tuple(flag for flag in outline.flags if flag not in SETTLED_BY_SIGNING))
        signed = history.sign(study, shown.visit, shown.version, outline, _seal(study, state, present))
        if signed.grader:
            _keep_agreements(study, series)
        return signed


def reopen(study: Study, shown: VisitResult) -> None:
    """Take the signature off, so that the outline can be changed. Undo brings it back."""
    assert shown.version is not None
    history.unsign(study, shown.visit, shown.version)


def _numbers(result: VisitResult) -> object:
    return result.outline and result.outline.mask, result.visit.date, result.frame, result.lesion, result.withheld


def _seal(study: Study, state: SeriesState, present: VisitResult) -> Seal:
    layout = state.analysis.layout
    assert layout and present.outline
    visit = present.visit
    placement = layout.placements[visit.id]
    basis = layout.basis if placement.frame.matrix else None
    measures, peripapillary_mm2 = results.measures_of(state, visit.id, placement.frame)
    disc = PackedMask.of(present.disc.masks.unpacked()[0]).digest if present.disc else None
    graders = study.protocol.graders
    apart = tuple(link.series.id for link in state.analysis.links if link.matrix is None)
    return Seal(
        reader=study.reader,
        time=now(),
        seat=None if study.grader is None else 0 if graders[:1] == (study.grader,) else 1,
        measures=measures,
        peripapillary_mm2=peripapillary_mm2,
        alignment=placement.alignment,
        frame=placement.frame,
        basis=basis,
        premises=premises_of(state.records, visit, present.outline, basis, disc, apart),
    )


def _keep_agreements(study: Study, series: int) -> None:
    """So that listing a large study need not compare every pair of outlines again."""
    records = study.records(series)
    derived = study.derived(records, to_compute=True)
    pairs_of(records, derived)
    study.keep_derived(derived, Purpose.AGREEMENT)
