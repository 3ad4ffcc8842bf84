"""What the reader has open, and what they can do to it. It needs no display."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from psygnal import Signal

from fundus_viewer.arrays import Array, Mask, Point
from fundus_viewer.errors import UserError
from fundus_viewer.gui.state.image_cache import Shelf
from fundus_viewer.imaging.basics import region_at
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.measures.series import Memo, SeriesResult, VisitResult, measure_series
from fundus_viewer.methods import Click, Modality
from fundus_viewer.study import history
from fundus_viewer.study.frames import frames_of
from fundus_viewer.study.records import Reading, Run, Series, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.workflows import editing, grading, models, outlining, proposing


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

    def __init__(self, study: Study) -> None:
        """The study must hold a series."""
        self.study, self.shelf = study, Shelf(study)
        self._memo: Memo = {}
        self.index = 0
        last = study.database.first(Visit, "id = ? AND series", study.setting("place"))
        self._enter(study.series(last.series) if last else study.all_series()[0], last and last.id)

    def close(self) -> None:
        self.shelf.close()
        try:
            self.study.set("place", self.visit.id, log=False)
        except UserError:
            pass  # a lost share or a full disk costs only the place
        finally:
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
        return self.shelf.scan(self.visit, self.series.modality)

    @property
    def previous(self) -> VisitResult | None:
        """The latest earlier visit that can be laid over this one."""
        earlier = {one.visit.id for one in self.result.visits[: self.index]}
        found = [one for one in self.result.joined if one.visit.id in earlier]
        return found[-1] if found and self.visit.transform is not None else None

    def outline_of(self, one: VisitResult) -> Mask:
        return self.study.outline(one.reading, one.visit) if one.reading else np.zeros(one.visit.shape, bool)

    @property
    def outline(self) -> Mask:
        return self.outline_of(self.current)

    @property
    def class_count(self) -> int:
        """1 for a method that gives the lesion itself, 0 before any has run."""
        evidence = self.shelf.evidence(self.visit, self.series.run)
        return 0 if evidence is None else len(evidence)

    def classes_of(self, visit: Visit) -> Array | None:
        return self.shelf.classes(visit, self.series.modality, self.series.run)

    def _enter(self, series: Series, visit: int | None) -> None:
        self._memo.clear()
        visits = self.study.visits(series.id)
        self.index = next((n for n, one in enumerate(visits) if one.id == visit), 0)
        self.shelf.load_ahead(sorted(visits, key=lambda one: abs(visits.index(one) - self.index)), series.modality)
        self.result: SeriesResult = measure_series(self.study, series, memo=self._memo)

    def open(self, series: int, visit: int | None = None) -> None:
        self._enter(self.study.series(series), visit)
        self.opened.emit()
        self.measured.emit()

    def go_to(self, index: int) -> None:
        if index != self.index and 0 <= index < len(self.result.visits):
            self.index = index
            self.moved.emit()

    def reload(self) -> None:
        """Read the series again, and follow the visit if it has moved to another."""
        visit = self.study.visit(self.visit.id)
        if visit.series != self.series.id:
            self.listed.emit()
            self.open(visit.series or self.study.all_series()[0].id, visit.id)
            return
        self.result = measure_series(self.study, self.study.series(visit.series), memo=self._memo)
        self.index = [one.visit.id for one in self.result.visits].index(visit.id)
        self.measured.emit()

    def do(self, action: Callable[..., Any], *arguments: Any) -> None:
        """Call `action(study, visit, *arguments)`. Stored or refused, the window then shows what the study holds."""
        try:
            action(self.study, self.visit, *arguments)
        except UserError:
            self.measured.emit()
            raise
        finally:
            self.reload()

    # Correcting

    def correct(self, outline: Mask, action: str, run: Run | None = None) -> None:
        """`run` names the method, if the outline is another's than this visit had."""
        scan = self.scan
        outline = outline & scan.field.mask
        if self.current.reading and np.array_equal(outline, self.outline):
            self.measured.emit()
        else:
            self.do(
                history.edit,
                self.current.reading,
                outline,
                action,
                outlining.border_flags(outline, scan),
                run and run.id,
            )

    def click(self, point: Point) -> None:
        """Add the region at a point outside the outline, or remove the one at a point inside."""
        outline, x, y = self.outline, round(point[0]), round(point[1])
        if 0 <= y < outline.shape[0] and 0 <= x < outline.shape[1]:
            click, model = Click(*point, not outline[y, x]), editing.click_model(self.study, self.visit)
            self.correct(editing.clicked(outline, self.scan, click, model), "click")

    def switch_class_region(self, point: Point) -> None:
        """Turn one connected region of a class into lesion, or back."""
        classes, outline, x, y = self.classes_of(self.visit), self.outline, round(point[0]), round(point[1])
        if (
            classes is not None
            and 0 <= y < classes.shape[0]
            and 0 <= x < classes.shape[1]
            and classes[y, x] != outlining.NO_CLASS
        ):
            region = region_at(classes == classes[y, x], point)
            self.correct(outline & ~region if outline[y, x] else outline | region, "class region")

    def copy_previous(self) -> None:
        if (previous := self.previous) is None:
            raise UserError("There is no earlier aligned visit to copy from.")
        self.correct(editing.carried(self.outline_of(previous), previous.visit, self.visit), "copy from previous")

    def undo(self) -> None:
        self._with_reading(history.undo)

    def redo(self) -> None:
        self._with_reading(history.redo)

    def sign(self) -> None:
        """Sign, and go on to the next visit that is not signed."""
        if self.current.reading is None:
            raise UserError("This visit has no outline yet; wait for it, or draw one.")
        if self.current.status != "signed":
            self._with_reading(grading.sign)
        waiting = [n for n, one in enumerate(self.result.visits) if not one.finished]
        if waiting:
            self.go_to(next((n for n in waiting if n > self.index), waiting[0]))

    def _with_reading(self, action: Callable[[Study, Visit, Reading], Reading]) -> None:
        if self.current.reading:
            self.do(action, self.current.reading)

    # Mapping classes to lesion

    def _seen(self) -> list[outlining.Seen]:
        visits, series = [one.visit for one in self.result.visits], self.series
        seen = []
        for visit, frame in zip(visits, frames_of(series, visits), strict=True):
            if (evidence := self.shelf.evidence(visit, series.run)) is None:
                raise UserError("Some visits have no classes yet; run the method first.")
            seen.append(
                outlining.Seen(visit, self.shelf.scan(visit, series.modality), frame, evidence, self.classes_of(visit))
            )
        return seen

    def prepare_classes(self) -> None:
        """Enlarge every visit's classes now, so that mapping them is instant."""
        self._seen()

    def with_classes(self, classes: Sequence[int]) -> Mask:
        """The outline that this visit would have with these classes as lesion."""
        evidence = self.shelf.evidence(self.visit, self.series.run)
        assert evidence is not None
        seen = outlining.Seen(
            self.visit, self.scan, history.frame_of(self.study, self.visit), evidence, self.classes_of(self.visit)
        )
        return outlining.from_classes(seen, {self.series.modality: tuple(classes)}, self.study.protocol).outline

    def map_classes(self, classes: Sequence[int]) -> None:
        """For the model, and at once for every visit of the series that no reader has worked on."""
        assert self.series.run is not None
        study, series, seen = self.study, self.series, self._seen()
        choice = proposing.choice_of(study, study.run(self.series.run))
        from_brightest = choice.model is None and series.modality is not Modality.FAF
        mapped = tuple(number - len(seen[self.index].evidence) * from_brightest for number in classes)
        choice = replace(choice, mappings=choice.mappings | {series.modality: mapped})
        proposals = outlining.propose_outlines(seen, choice.run, choice.mappings, study.protocol, {})
        with study.transaction():
            models.set_mapping(study, choice.run.mapping_key, series.modality, mapped)
            proposing.store_proposals(study, series, choice.run, proposals)
            study.change(series, settled=proposing.digest_of(study, series, choice), log=False)
        self.reload()
