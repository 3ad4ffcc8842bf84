"""A series' results as they stand. Nothing slow is computed here: what is not up to date is left out."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from fundus_viewer.errors import UserError
from fundus_viewer.imaging.disc import eye_shown
from fundus_viewer.measures.courses import courses_of
from fundus_viewer.measures.growth import Growth, Observation, fit_growth, last_change, reasons_to_leave_out, surprises
from fundus_viewer.measures.lesion import measure_lesion, peripapillary_mm2
from fundus_viewer.measures.periods import fit_periods, with_first_course
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.consensus import counting_readings
from fundus_viewer.study.flags import WITHHOLDING, Flag, raised
from fundus_viewer.study.frames import Frame, LesionMeasures
from fundus_viewer.study.history import Version
from fundus_viewer.study.packing import PackedMask, digest_of
from fundus_viewer.study.records import Run, Series, Visit
from fundus_viewer.study.series_records import SeriesRecords
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Eye, ScaleSource
from fundus_viewer.workflows.analysis import renew
from fundus_viewer.workflows.analysis.inherited import inherited_analysis
from fundus_viewer.workflows.analysis.ordering import OrderVerdict, OwnSize, check_order
from fundus_viewer.workflows.analysis.pipeline import Analysis, analyse


@dataclass(frozen=True, repr=False)
class SeriesState:
    """A series as one reader sees it, before anything is measured."""

    records: SeriesRecords
    analysis: Analysis
    versions: dict[int, Version]
    """By visit: the reading that counts or, without one, the proposal."""
    up_to_date: bool
    """False too where the analysis is one that a study of format 1 came with."""

    @property
    def digest(self) -> str:
        """Of all that its results depend on."""
        records = self.records
        layout = self.analysis.layout
        versions = [(version.outline, version.reading) for version in self.versions.values()]
        discs = [disc.key for disc in self.analysis.discs.values()]
        found = self.analysis
        derived = layout, discs, found.answers, found.sizes, found.crescents_px, found.octs, found.links
        return digest_of(records.series, records.patient, records.treatment, records.visits, versions, derived)


def state_of(study: Study, series: int, grader: str | None, look: Run | None = None) -> SeriesState:
    """`grader` picks a blind reader's own outlines. With `look`, every outline is that run's proposal."""
    with study.snapshot():
        records = study.records(series)
        try:
            task = renew.task_for(study, records, to_compute=False, look=look)
            derived = task.derived
            analysis = analyse(task) if records.visits else Analysis()
        except UserError:  # its method or model is gone; what readers decided stands all the same
            derived = study.derived(records, to_compute=False)
            analysis = Analysis()
        up_to_date = analysis.complete
        if not (up_to_date or look):
            analysis = inherited_analysis(study, records, derived) or analysis
    readings = {} if look else counting_readings(records, derived, grader)
    reviewed = {visit: Version(one.outline, records.mask_of(one), one) for visit, one in readings.items()}
    return SeriesState(records, analysis, analysis.proposals | reviewed, up_to_date)


def series_result(study: Study, series: int) -> SeriesResult:
    """As the study's reader sees it."""
    return measure(state_of(study, series, study.grader))


def fellow_result(study: Study, series: Series) -> SeriesResult | None:
    """The patient's other eye in the same modality, as the study's reader sees it."""
    for other in study.all_series(series.patient):
        if {other.eye, series.eye} == set(Eye) and other.modality is series.modality:
            return series_result(study, other.id)
    return None


def renewed_state(study: Study, series: int, grader: str | None) -> SeriesState:
    """With whatever was missing computed first, where that is possible."""
    state = state_of(study, series, grader)
    all_signed = len(state.versions) == len(state.records.visits) and all(map(_is_signed, state.versions.values()))
    if state.analysis.complete:
        return state
    with suppress(UserError) if all_signed else nullcontext():
        renew.renew(study, series)
    return state_of(study, series, grader)


def _is_signed(version: Version) -> bool:
    return bool(version.reading and version.reading.seal)


def measure(state: SeriesState) -> SeriesResult:
    records = state.records
    layout = state.analysis.layout
    order = _order(state)
    results = [_visit_result(state, visit, order.flags.get(visit.id)) for visit in records.visits.values()]
    complete = all(result.lesion or result.visit.ungradable for result in results)
    measured = [n for n, result in enumerate(results) if result.lesion]
    observations = [_observation(state, results[n]) for n in measured]
    scale = layout and layout.basis.scale
    scale_error = (scale and scale.error) or 0.0
    if complete and order.decided:
        growth = fit_growth(observations, scale_error)
    else:
        growth = Growth(reasons_to_leave_out(observations), withheld=None if order.decided else Flag.OUT_OF_ORDER)
    for n, why, surprise in zip(measured, growth.left_out, surprises(observations, growth.left_out), strict=True):
        flags = dict.fromkeys(flag for flag in (*results[n].flags, why, surprise) if flag)
        results[n] = replace(results[n], flags=tuple(flags), left_out=why)
    all_flags = {flag for result in results for flag in result.flags}
    courses = courses_of(records.treatment)
    periods = fit_periods(observations, growth, courses, scale_error)
    return SeriesResult(
        series=records.series,
        patient=records.patient,
        treatment=records.treatment,
        visits=tuple(results),
        growth=with_first_course(growth, periods),
        flags=tuple(flag for flag in Flag if flag in all_flags),
        basis=layout.basis if layout else records.sealed_basis,
        complete=complete,
        courses=courses,
        periods=periods,
        last_change=last_change(observations, growth),
        links=state.analysis.links,
    )


def _order(state: SeriesState) -> OrderVerdict:
    """From the reader's own outline where there is one, and else from the image's own."""
    if state.analysis.layout is None:
        return OrderVerdict({}, decided=True)
    reviewed = {visit: version for visit, version in state.versions.items() if version.reading}
    sizes = state.analysis.sizes | {visit: OwnSize.of(version.outline) for visit, version in reviewed.items()}
    signed = {visit for visit, version in reviewed.items() if _is_signed(version)}
    return check_order(state.records, state.analysis.layout, sizes, signed)


@lru_cache(maxsize=256)
def _measured(mask: PackedMask, frame: Frame, eye: Eye | None) -> LesionMeasures:
    return measure_lesion(frame.counted(mask.unpacked()), frame, eye)


def measures_of(state: SeriesState, visit: int, frame: Frame) -> tuple[LesionMeasures, float | None]:
    """Of a visit's present outline: the lesion, and the peripapillary area."""
    version = state.versions[visit]
    # Where the eye is in doubt, so are nasal and temporal.
    eye = None if _disc_on_wrong_side(state, visit) else state.records.series.eye
    lesion = _measured(version.mask, frame, eye)
    if visit not in state.analysis.crescents_px:
        return lesion, None
    divided_px = version.outline.area_px - lesion.area_px
    return lesion, peripapillary_mm2(frame, state.analysis.crescents_px[visit], divided_px)


def _disc_on_wrong_side(state: SeriesState, visit: int) -> bool:
    disc = state.analysis.discs.get(visit)
    shown = eye_shown(disc.side) if disc and disc.circle else None
    said = state.records.series.eye
    return bool(shown and said and shown is not said)


def _visit_result(state: SeriesState, visit: Visit, order_flag: Flag | None) -> VisitResult:
    analysis = state.analysis
    version = state.versions.get(visit.id)
    seal = version.reading.seal if version and version.reading else None
    placement = analysis.layout.placements[visit.id] if analysis.layout else None
    doubts = (*(placement.flags if placement else ()), *filter(None, [order_flag]))
    result = VisitResult(
        visit, version, None, None, None, None, (), analysis.discs.get(visit.id), analysis.answers.get(visit.id)
    )
    if seal:
        apart = raised({Flag.NOT_ALIGNED: placement is None and seal.basis is None})
        doubts = (*apart, *(flag for flag in doubts if flag not in WITHHOLDING))
        result = replace(result, alignment=seal.alignment, frame=seal.frame, lesion=seal.measures)
        result = replace(result, peripapillary_mm2=seal.peripapillary_mm2)
    elif placement:
        frame = placement.frame.replace(scale=None) if Flag.SCALE_CONFLICT in doubts else placement.frame
        lesion, peripapillary = measures_of(state, visit.id, frame) if version else (None, None)
        result = replace(
            result, alignment=placement.alignment, frame=frame, lesion=lesion, peripapillary_mm2=peripapillary
        )
    return replace(result, flags=_flags(state, result, doubts), oct=analysis.octs.get(visit.id))


def _flags(state: SeriesState, result: VisitResult, doubts: tuple[Flag, ...]) -> tuple[Flag, ...]:
    visit = result.visit
    frame = result.frame
    scale = frame and frame.scale
    about_facts = {
        Flag.PATIENT_FROM_FOLDER: Flag.PATIENT_FROM_FOLDER in visit.source.flags and "patient" not in visit.corrected,
        Flag.HEADER_CONFLICT: Flag.HEADER_CONFLICT in visit.source.flags and not visit.corrected,
        Flag.EYE_UNKNOWN: state.records.series.eye is None,
        Flag.NO_DATE: visit.date is None,
        Flag.DATE_AMBIGUOUS: visit.date is None and visit.source.date_choices,
        Flag.NO_SCALE: frame and scale is None and Flag.SCALE_CONFLICT not in doubts,
        Flag.SCALE_FROM_MARK: scale and scale.source is ScaleSource.MARK,
        Flag.SCALE_ESTIMATED: scale and scale.source is ScaleSource.ESTIMATED,
        Flag.DISC_WRONG_SIDE: _disc_on_wrong_side(state, visit.id),
        Flag.UNGRADABLE: visit.ungradable,
    }
    divided = frame and frame.divider
    about_outline = [
        flag for flag in (result.outline.flags if result.outline else ()) if not (flag is Flag.TOUCHES_DISC and divided)
    ]
    return (*raised(about_facts), *doubts, *about_outline)


def _observation(state: SeriesState, result: VisitResult) -> Observation:
    assert result.lesion and result.outline
    outline = result.outline
    run = outline.run
    by_reader = result.reading is not None
    layout = state.analysis.layout
    placement = layout.placements[result.visit.id] if layout else None
    rank = (
        result.visit.preferred,
        by_reader,
        placement.shows_macula if placement else True,
        bool(result.lesion.area_px),
        -(outline.doubt or 0),
        placement.quality if placement else 0,
    )
    return Observation(
        date=result.visit.date,
        area_mm2=result.area_mm2,
        perimeter_mm=result.lesion.perimeter_mm,
        flags=frozenset(result.flags),
        by_reader=by_reader,
        rank=rank,
        unsure_mm2=result.unsure_mm2,
        doubtful=Flag.DOUBTFUL in outline.flags and outline.classes is None,  # classes blend by their nature
        definition=digest_of(run.method, run.parameters, run.model, outline.min_focus_um) if run else None,
    )
