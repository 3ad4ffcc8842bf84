"""The series and the visit that the reader has in view, kept up to date with the study. It needs no display."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Event, Lock
from typing import NamedTuple

import numpy as np
from psygnal import Signal, SignalInstance

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.errors import UserError
from fundus_viewer.execution.child import call_with_study
from fundus_viewer.gui.state.image_cache import ImageCache
from fundus_viewer.imaging.display import moved_lines
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.progress import Cancelled
from fundus_viewer.study.consensus import Pair
from fundus_viewer.study.records import Run, Series, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import renew, results
from fundus_viewer.workflows.analysis.summaries import doubt_of, needs_a_look
from fundus_viewer.workflows.review import grading

LONGEST_REDRAW_SECONDS = 0.5


def transform_of(one: VisitResult) -> Affine:
    """From the reference. A visit that is not aligned lies on it as it is."""
    return np.eye(3) if one.transform is None else one.transform


class Look(NamedTuple):
    """Another method's outlines of the open series. No result depends on them."""

    run: Run
    result: SeriesResult


class Place:
    """The study holds all state; this holds the place in it."""

    measured = Signal()
    """The series, or what is known of it, has changed."""
    moved = Signal()
    """Another visit is in view."""
    opened = Signal()
    """Another series is open."""
    listed = Signal()
    """The study's list of series may have changed."""
    lost = Signal()
    """The open series has been deleted, and another stands in."""
    emptied = Signal()
    """The study's last image has been deleted, and the session can only be closed."""

    def __init__(self, study: Study) -> None:
        """The study must hold a series. It opens where the last session was."""
        self.study = study
        self.images = ImageCache(study)
        self.look: Look | None = None
        self.index = 0
        self._is_shown = True
        self.steps = 0
        """How often the reader has moved or acted."""
        self._barriers: list[Array] = []
        self._background = ThreadPoolExecutor(1)
        self._renewal: Future[bool] | None = None
        self._superseded = Event()
        self._right_of_way = Lock()
        """The background thread waits while this is held."""
        last = study.find_visit(study.notes.place)
        self._enter(last.series if last else study.all_series()[0].id, last and last.id)

    def close(self) -> None:
        self.images.close()
        self._background.shutdown(cancel_futures=True)
        with suppress(UserError):  # a lost share or a full disk costs only the place
            self.study.note(place=self.visit.id)
        self.study.close()

    # Where the reader is

    @property
    def series(self) -> Series:
        return self.result.series

    @property
    def current(self) -> VisitResult:
        return self.result.visits[self.index]

    @property
    def visit(self) -> Visit:
        return self.current.visit

    @property
    def scan(self) -> Scan:
        return self.images.scan(self.current, self.series.modality)

    @property
    def outline(self) -> Mask:
        return self.current.mask()

    @property
    def previous(self) -> VisitResult | None:
        """The latest earlier visit that can be laid over this one."""
        earlier = {one.visit.id for one in self.result.visits[: self.index]}
        found = [one for one in self.result.joined if one.visit.id in earlier]
        return found[-1] if found and self.current.transform is not None else None

    def compared(self, chosen: int | None) -> VisitResult | None:
        """The visit to compare this one with: the chosen one, or else the one before, or else the next."""
        others = [one for one in self.result.visits if one is not self.current]
        usual = self.previous or (others[max(self.index - 1, 0)] if others else None)
        return next((one for one in others if one.visit.id == chosen), usual)

    def is_earlier(self, other: VisitResult) -> bool:
        return any(one is other for one in self.result.visits[: self.index])

    @property
    def locked(self) -> bool:
        """A signed visit's outline cannot be changed until it is reopened."""
        return self.current.seal is not None

    @property
    def dispute(self) -> Pair | None:
        """The blind readers' signed outlines of this visit, if they disagree and nobody has settled it."""
        return self._disputes.get(self.visit.id)

    @property
    def barriers(self) -> list[Array]:
        """Lines that clicks do not cross, in this visit's pixels. They hold for the series while it is open."""
        return moved_lines(self._barriers, transform_of(self.current))

    @barriers.setter
    def barriers(self, lines: Sequence[Array]) -> None:
        self._barriers = moved_lines(lines, np.linalg.inv(transform_of(self.current)))

    def _enter(self, series: int, visit: int | None) -> None:
        self.look = None
        self._barriers = []
        self._renewal = None
        self._read(series, visit)
        visits = [one.visit for one in self.result.visits]
        nearest_first = sorted(range(len(visits)), key=lambda n: abs(n - self.index))
        self.images.load_ahead([visits[n] for n in nearest_first], self.series.modality)

    def _read(self, series: int, visit: int | None) -> None:
        state = results.state_of(self.study, series, self.study.grader)
        self.up_to_date = state.up_to_date
        self._revision = state.records.revision
        self._disputes = grading.disputes(self.study, state.records)
        self.result: SeriesResult = results.measure(state)
        visits = [one.visit for one in self.result.visits]
        latest = max((n for n, one in enumerate(visits) if one.date), default=len(visits) - 1)
        self.index = next((n for n, one in enumerate(visits) if one.id == visit), latest)

    def _announce(self, *signals: SignalInstance) -> None:
        """If a listener fails, the later ones have not heard, and the screen may still be of another visit."""
        self._is_shown = False
        for signal in signals:
            signal.emit()
        self._is_shown = True

    @property
    def image_fault(self) -> str:
        return self.images.to_show(self.visit, self.series.modality).fault

    def _require_shown(self) -> None:
        """Nothing is done to a visit that the reader may not be seeing."""
        if not self._is_shown:
            self.reload()
            raise UserError("The screen was not up to date, so nothing was changed; look at it and try again.")

    def open(self, series: int, visit: int | None = None) -> None:
        """At a visit, or else at the latest."""
        self.steps += 1
        self._enter(series, visit)
        self._announce(self.opened, self.measured)

    def go_to(self, index: int) -> None:
        if index != self.index and 0 <= index < len(self.result.visits):
            self.finish_renewal()
            self.index = index
            self.steps += 1
            self._announce(self.moved)

    def go_to_visit(self, visit: int) -> None:
        self.go_to(next((n for n, one in enumerate(self.result.visits) if one.visit.id == visit), self.index))

    def catch_up(self) -> None:
        """With what another window has changed."""
        if self.study.revision(self.series.patient) != self._revision:
            self.reload()

    def reload(self) -> None:
        """Read the series again, and follow the visit if it has moved to another."""
        visit = self.study.find_visit(self.visit.id)
        if visit and visit.series == self.series.id:
            before = self.result
            self._read(visit.series, visit.id)
            self._read_look(self.look.run if self.look else None)
            if (before.patient, len(before.visits)) != (self.result.patient, len(self.result.visits)):
                self.listed.emit()
            self._announce(self.measured)
            return
        everything = [series.id for series in self.study.all_series()]
        if not everything:
            self.emptied.emit()
            return
        self.listed.emit()
        fallback = self.series.id if self.series.id in everything else everything[0]
        is_gone = visit is None and fallback != self.series.id
        self.open(visit.series if visit else fallback, visit and visit.id)
        if is_gone:
            self.lost.emit()

    def go_to_unfinished(self) -> None:
        waiting = [n for n, one in enumerate(self.result.visits) if not one.finished]
        if waiting:
            self.go_to(next((n for n in waiting if n > self.index), waiting[0]))

    def needs_a_look(self, one: VisitResult) -> bool:
        return one.visit.id in self._disputes or needs_a_look(self.result, one)

    def go_to_most_doubtful(self) -> None:
        """Of the visits that are not signed: one with a warning, or else the one that the method is least sure of."""
        waiting = [one for one in self.result.visits if not one.finished]
        if waiting:
            self.go_to_visit(max(waiting, key=lambda one: (self.needs_a_look(one), doubt_of(one))).visit.id)

    # Keeping what is derived up to date

    @property
    def renewing(self) -> bool:
        """Whether the other visits are taking up a correction, in a background thread."""
        return self._renewal is not None

    def _renew_in_background(self, shown: Event) -> None:
        """The work begins once the stroke is `shown`, so that the two do not share the interpreter."""
        if self._renewal:
            self._renewal.cancel()
            self._superseded.set()
        superseded = self._superseded = Event()

        def give_way(_fraction: float, _stage: str) -> None:
            with self._right_of_way:
                if superseded.is_set():
                    raise Cancelled

        study = self.study
        call = call_with_study, study.folder, study.reader, renew.renew, self.series.id
        self._background.submit(shown.wait, LONGEST_REDRAW_SECONDS)
        self._renewal = self._background.submit(*call, progress=give_way, quickly=True)

    def finish_renewal(self, wait: bool = True) -> None:
        """Show what the background thread has computed."""
        renewal = self._renewal
        if renewal and (wait or renewal.done()):
            self._renewal = None
            with suppress(UserError):  # the window's upkeep meets it again, and reports it
                renewal.result()
            self.reload()

    # Looking at another method

    def look_at(self, run: Run | None) -> None:
        """Show a run that `choosing.look` has computed; None ends the look."""
        self._read_look(run)
        self._announce(self.measured)

    def _read_look(self, run: Run | None) -> None:
        self.look = None
        if run is None:
            return
        state = results.state_of(self.study, self.series.id, None, look=run)
        if not state.up_to_date and renew.renew(self.study, self.series.id, look=run, quickly=True):
            state = results.state_of(self.study, self.series.id, None, look=run)
        if state.up_to_date:
            self.look = Look(run, results.measure(state))

    def answered(self, one: VisitResult) -> VisitResult:
        """A visit as the method in view sees it: the one that is looked at, or else the series' own."""
        return self.look.result.of(one.visit.id) if self.look else one

    @property
    def class_count(self) -> int:
        """1 for a method that gives the lesion itself, 0 before any has run."""
        planes = self.images.planes(self.answered(self.current))
        return 0 if planes is None else len(planes)

    def classes_of(self, one: VisitResult) -> Array | None:
        return self.images.classes(self.answered(one), self.series.modality)
