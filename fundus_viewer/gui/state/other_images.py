"""The patient's other series, and what the eye's other modalities and its OCT show of the visit in view."""

from fundus_viewer.arrays import Affine, Array
from fundus_viewer.gui.state.session import Session
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.records import Series
from fundus_viewer.workflows.analysis.results import series_result
from fundus_viewer.workflows.review import oct
from fundus_viewer.workflows.review.counterparts import Counterpart, counterpart


class OtherImages:
    """Each series is read when it is first asked for, and again after a change."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._results: dict[int, SeriesResult] = {}
        session.measured.connect(self._forget, priority=1)

    def _forget(self) -> None:
        self._results.clear()

    @property
    def series(self) -> list[Series]:
        """The fellow eye in this modality comes first, and this eye's other modalities last."""
        own = self._session.series
        others = [one for one in self._session.study.all_series(own.patient) if one.id != own.id]
        return sorted(others, key=lambda one: (one.eye == own.eye, one.modality is not own.modality))

    def result(self, series: int) -> SeriesResult:
        if series not in self._results:
            self._results[series] = series_result(self._session.study, series)
        return self._results[series]

    def counterparts(self) -> list[Counterpart]:
        """For each other modality of this eye, its image of the nearest day."""
        session = self._session
        siblings = session.study.siblings(session.series)
        return [counterpart(session.result, session.current, self.result(one.id)) for one in siblings]

    def linked(self, series: int | None) -> Counterpart | None:
        """That series' counterpart if it can be laid on this visit, or else the first that can."""
        linked = [one for one in self.counterparts() if one.transform is not None]
        return next((one for one in linked if one.series.series.id == series), linked[0] if linked else None)

    # OCT

    @property
    def eye_has_oct(self) -> bool:
        study = self._session.study
        own = self._session.series
        return any(visit.oct for series in (own, *study.siblings(own)) for visit in study.visits(series.id))

    def with_oct(self) -> tuple[VisitResult, Affine | None]:
        """The visit whose OCT belongs under this one, and the way to its pixels if it is another."""
        current = self._session.current
        if current.visit.oct is None:
            for other in self.counterparts():
                if other.transform is not None and other.shown.visit.oct:
                    return other.shown, other.transform
        return current, None

    def volume(self) -> tuple[oct.PlacedVolume | None, str]:
        """In the pixels of the visit in view; or why there is none."""
        holder, transform = self.with_oct()
        volume = oct.volume_of(self._session.study, holder)
        if volume is None:
            return None, oct.why_no_volume(holder) or ""
        return volume if transform is None else volume.seen_from(transform), ""

    def slab(self) -> tuple[Array, Affine | None] | None:
        """With the way from this visit's pixels to its own, if they differ."""
        holder, transform = self.with_oct()
        slab = oct.slab_of(self._session.study, holder)
        return None if slab is None else (slab, transform)
