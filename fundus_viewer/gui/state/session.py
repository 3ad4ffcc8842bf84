"""What the reader has open, and what they can do to it. It needs no display."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Event, Lock
from typing import Any, NamedTuple, ParamSpec

import numpy as np
from psygnal import Signal, SignalInstance

from fundus_viewer.arrays import Affine, Array, Mask, Point
from fundus_viewer.errors import UserError
from fundus_viewer.execution.child import call_with_study
from fundus_viewer.gui.state.image_cache import ImageCache
from fundus_viewer.imaging.basics import region_at
from fundus_viewer.imaging.display import moved_lines
from fundus_viewer.imaging.editing import stopped_at
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.methods import Click
from fundus_viewer.methods.clicks import on_image
from fundus_viewer.progress import Cancelled
from fundus_viewer.reports import words
from fundus_viewer.study import changes, history
from fundus_viewer.study.consensus import Pair
from fundus_viewer.study.deletion import delete_visits, would_reopen
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.readings import Reading
from fundus_viewer.study.records import Change, Run, Series, Visit
from fundus_viewer.study.seals import WouldReopen
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import choosing, renew, results
from fundus_viewer.workflows.analysis.outlines import NO_CLASS, AnsweredVisit, Rules, from_classes
from fundus_viewer.workflows.analysis.runs import ReadyRun
from fundus_viewer.workflows.analysis.summaries import doubt_of, needs_a_look
from fundus_viewer.workflows.review import corrections, grading, mapping, signing

P = ParamSpec("P")

LONGEST_REDRAW_SECONDS = 0.5


def transform_of(one: VisitResult) -> Affine:
    """From the reference. A visit that is not aligned lies on it as it is."""
    return np.eye(3) if one.transform is None else one.transform


def _pixel(point: Point) -> tuple[int, int]:
    return round(point[1]), round(point[0])


class Question(NamedTuple):
    """Nothing has been changed, and nothing is unless `proceed` is called."""

    title: str
    text: str
    verb: str
    proceed: Callable[[], None]


class Look(NamedTuple):
    """Another method's outlines of the open series. No result depends on them."""

    run: Run
    result: SeriesResult


class PendingClick(NamedTuple):
    """All that a click's outcome depends on, so that any thread can work it out."""

    run: ReadyRun
    shown: VisitResult
    scan: Scan
    before: Mask
    click: Click
    barriers: list[Array]

    def work_out(self) -> tuple[Mask, tuple[Click, ...]]:
        outline, clicks = corrections.clicked(self.run, self.shown, self.scan, [self.click])
        return stopped_at(self.barriers, self.before, outline, self.click[:2]), clicks


class Session:
    """An open study with one visit of one series in view. The study holds all state; this holds the place."""

    measured = Signal()
    """The series, or what is known of it, has changed."""
    moved = Signal()
    """Another visit is in view."""
    opened = Signal()
    """Another series is open."""
    listed = Signal()
    """The study's list of series may have changed."""
    changed_everywhere = Signal()
    """Other series than the open one may need analysing."""
    asked = Signal(object)
    """With a `Question`."""
    reopened = Signal(str, object)
    """With a sentence, and a call that undoes the change that did it."""
    told = Signal(str)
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
        self.changed_everywhere.connect(self.listed.emit)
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

    def _renew_now(self) -> None:
        visit = self.study.find_visit(self.visit.id)
        with suppress(UserError):
            if visit and not renew.is_up_to_date(self.study, visit.series):
                renew.renew(self.study, visit.series, quickly=True)

    # Acting

    def held(self, action: Callable[P, None]) -> Callable[P, None]:
        """For a dialog: the action is refused if another visit has come into view by the time that it is called."""
        visit = self.visit.id

        def guarded(*arguments: P.args, **options: P.kwargs) -> None:
            if self.visit.id != visit:
                raise UserError("Another visit is on screen now, so nothing was changed; close this and try again.")
            action(*arguments, **options)

        return guarded

    def do(self, action: Callable[..., Any], *arguments: Any, then: Callable[[], None] | None = None) -> None:
        """Call `action(study, shown visit, *arguments)`, and bring the results up to date at once."""
        shown = self.current
        self.finish_renewal()  # ending later, it would replace the results of this action with older ones
        self._attempt(lambda: action(self.study, shown, *arguments), self._renew_now, then)

    def _attempt(
        self, change: Callable[[], Any], follow: Callable[[], None], then: Callable[[], None] | None = None
    ) -> None:
        """Stored or refused, the window then shows what the study holds. What would reopen a visit is asked first."""
        self._require_shown()
        self.steps += 1
        try:
            change()
        except WouldReopen as refusal:
            self._announce(self.measured)
            self._ask_to_reopen(refusal, lambda: self._attempt(change, follow, then))
            return
        except UserError:
            self.reload()
            raise
        follow()
        self.reload()
        if then:
            then()

    def _ask_to_reopen(self, refusal: WouldReopen, retry: Callable[[], None]) -> None:
        def proceed() -> None:
            before = changes.last_change(self.study)
            with self.study.reopening():
                retry()
            if (change := changes.last_change(self.study)) and change != before:
                self.reopened.emit(f"That reopened {refusal.visits}.", partial(self._undo, change))

        text = f"If {refusal.reason}, the numbers of {refusal.visits} no longer hold. You can undo this afterwards."
        self.asked.emit(Question("Reopen what is signed?", text, "Change and reopen", proceed))

    def undo_change(self) -> None:
        """The reader's last change to a fact, a landmark or a setting, with the signatures that it reopened."""
        change = changes.last_change(self.study)
        if change is None:
            raise UserError("There is no change of yours to undo. Outlines have their own Undo.")
        others = [one for one in changes.patients_of(self.study, change) if one.id != self.series.patient]
        if others:
            text = f"Your last change was to {' and '.join(map(words.patient_name, others))}: {change.reason}."
            self.asked.emit(Question("Undo a change to another patient?", text, "Undo it", partial(self._undo, change)))
        else:
            self._undo(change)

    def _undo(self, change: Change) -> None:
        def done() -> None:
            self.told.emit(f"Undone: {change.reason}.")
            self.changed_everywhere.emit()

        self.do(lambda study, _: changes.undo(study, change), then=done)

    def ask_to_delete(self, visits: Sequence[Visit], what: str) -> None:
        def proceed() -> None:
            with self.study.reopening():
                self.do(lambda study, _: delete_visits(study, visits))

        reopened = would_reopen(self.study, visits)
        also = f" It reopens {reopened}, which {what} was the basis of." if reopened else ""
        text = f"This removes {what} from the study, with all outlines and history. It cannot be undone.{also}"
        self.asked.emit(Question("Delete for good?", text, "Delete", proceed))

    # Correcting

    def _edit(self, action: Callable[..., Any], *arguments: Any, **about: Any) -> None:
        """A stroke must answer at once, so the other visits follow in the background."""
        shown = Event()
        change = partial(action, self.study, *arguments, **about)
        self._attempt(change, partial(self._renew_in_background, shown), then=shown.set)

    def correct(self, outline: Mask, action: str, **about: Any) -> None:
        """`about` changes other fields of the `Outline`, such as the run that it came from."""
        scan = self.scan
        if self.current.version and np.array_equal(outline & scan.field.mask, self.outline):
            self._announce(self.measured)
        else:
            self._edit(corrections.correct, self.current, scan, outline, action, **about)

    def can_click(self, point: Point) -> bool:
        return on_image(Click(*point, True), self.scan.pixels) and bool(self.scan.field.mask[_pixel(point)])

    def pending_click(self, point: Point) -> PendingClick:
        outline = self.outline
        run = corrections.click_run(self.study, self.current)
        return PendingClick(
            run, self.current, self.scan, outline, Click(*point, not outline[_pixel(point)]), self.barriers
        )

    def click(self, point: Point) -> None:
        """Add the region at a point outside the outline, or remove the one at a point inside."""
        if self.can_click(point):
            with self._right_of_way:
                outline, clicks = self.pending_click(point).work_out()
            self.correct(outline, "click", clicks=clicks)

    def copy_previous(self) -> None:
        self.finish_renewal()
        if self.previous is None:
            raise UserError("There is no earlier aligned visit to copy from.")
        self.correct(corrections.carried(self.previous, self.current), "copy from previous")

    @property
    def can_undo(self) -> bool:
        reading = self.current.reading
        return bool(reading and reading.undo and reading.grader == self.study.grader)

    @property
    def can_redo(self) -> bool:
        latest = self.study.latest_reading(self.visit.id, self.study.grader)
        return bool(latest and latest.redo)

    def undo(self) -> None:
        self.do(lambda study, shown: history.undo(study, shown.visit, corrections.version_of(shown)))

    def redo(self) -> None:
        self.do(lambda study, shown: history.redo(study, shown.visit, corrections.version_of(shown)))

    def bring_back(self, earlier: Reading) -> None:
        self.do(corrections.bring_back, earlier)

    def sign(self) -> None:
        """Sign, and go on to the next visit that is not signed. A doubt that signing would lift is asked about."""
        shown = self.current
        if shown.finished:
            self.go_to_unfinished()
            return
        if fault := self.image_fault:
            raise UserError(fault)

        def proceed() -> None:
            self.finish_renewal()
            self._attempt(lambda: signing.sign(self.study, shown), self._renew_now, self.go_to_unfinished)

        if doubts := list(self._doubts_of_signing()):
            self.asked.emit(Question("Sign a visit that is in doubt?", " ".join(doubts), "Sign it", proceed))
        else:
            proceed()

    def _doubts_of_signing(self) -> Iterator[str]:
        shown = self.current
        if self.dispute:
            yield "The two blind readers disagree about it. Your outline will count in place of theirs."
        if shown.withheld:
            yield f"{shown.withheld.text} Signing vouches for it, and lets it into the growth rate."
        if Flag.SCALE_CONFLICT in shown.flags and self.result.basis and shown.transform is not None:
            yield f"It is then measured at {words.scale_in_words(self.result.basis.scale)}."

    def reopen(self) -> None:
        self.do(signing.reopen)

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

    # Looking at another method, and mapping classes to lesion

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

    def adopt_look(self) -> None:
        if look := self.look:
            self.look = None
            self.do(lambda study, _: choosing.adopt(study, [self.series], look.run))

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

    def with_classes(self, classes: Sequence[int]) -> Mask:
        """The outline that this visit would have with these classes as lesion."""
        planes = self.images.planes(self.answered(self.current))
        assert planes is not None
        modality = self.series.modality
        rules = Rules(modality, {modality: tuple(classes)}, self.study.protocol)
        return from_classes(AnsweredVisit.of(self.scan, planes), rules).outline

    def use_classes_here(self, classes: Sequence[int]) -> None:
        answer = self.answered(self.current).answer
        assert answer is not None
        self.correct(self.with_classes(classes), "classes for this visit", run=answer.run, classes=tuple(classes))

    def map_classes(self, classes: Sequence[int]) -> None:
        """For the model, and at once for every visit of the series that no reader has worked on."""
        run = self.look.run if self.look else self.study.protocol.locked or self.series.adopted
        assert run is not None
        count = self.class_count
        self.look = None
        self.do(
            lambda study, _: mapping.map_classes(study, self.series, run, classes, count),
            then=self.changed_everywhere.emit,
        )

    def switch_class_region(self, point: Point) -> None:
        """Turn one connected region of a class into lesion, or back."""
        classes = self.classes_of(self.current)
        if classes is None or not self.can_click(point):
            return
        place = _pixel(point)
        if classes[place] != NO_CLASS:
            outline = self.outline
            region = region_at(classes == classes[place], point)
            self.correct(outline & ~region if outline[place] else outline | region, "class region")
