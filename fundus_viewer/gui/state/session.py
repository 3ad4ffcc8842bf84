"""What the reader can do to the visit in view. It needs no display."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Any, NamedTuple, ParamSpec

import numpy as np
from psygnal import Signal

from fundus_viewer.arrays import Array, Mask, Point
from fundus_viewer.errors import UserError
from fundus_viewer.gui.state.place import Place
from fundus_viewer.imaging.basics import region_at
from fundus_viewer.imaging.editing import stopped_at
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.measures.series import VisitResult
from fundus_viewer.methods import Click
from fundus_viewer.methods.clicks import on_image
from fundus_viewer.reports import words
from fundus_viewer.study import changes, history
from fundus_viewer.study.deletion import delete_visits, would_reopen
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.readings import Reading
from fundus_viewer.study.records import Change, Visit
from fundus_viewer.study.seals import WouldReopen
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import choosing, renew
from fundus_viewer.workflows.analysis.outlines import NO_CLASS, AnsweredVisit, Rules, from_classes
from fundus_viewer.workflows.analysis.runs import ReadyRun
from fundus_viewer.workflows.review import corrections, mapping, signing

P = ParamSpec("P")


def _pixel(point: Point) -> tuple[int, int]:
    return round(point[1]), round(point[0])


class Question(NamedTuple):
    """Nothing has been changed, and nothing is unless `proceed` is called."""

    title: str
    text: str
    verb: str
    proceed: Callable[[], None]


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


class Session(Place):
    """Each action is stored at once, and the screen then shows what the study holds."""

    changed_everywhere = Signal()
    """Other series than the open one may need analysing."""
    asked = Signal(object)
    """With a `Question`."""
    reopened = Signal(str, object)
    """With a sentence, and a call that undoes the change that did it."""
    told = Signal(str)

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.changed_everywhere.connect(self.listed.emit)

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

    # Adopting another method, and mapping classes to lesion

    def adopt_look(self) -> None:
        if look := self.look:
            self.look = None
            self.do(lambda study, _: choosing.adopt(study, [self.series], look.run))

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
