"""Dialogs that show images beside each other: two visits, a patient, the methods, two readers, landmarks."""

import datetime
from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QBoxLayout, QComboBox, QGridLayout, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.canvas.panes import Lens, Pane
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, Part, button, column, label, row
from fundus_viewer.measures.lesion import counted, measure_lesion
from fundus_viewer.measures.overlap import dice
from fundus_viewer.measures.series import SeriesResult, measure_series
from fundus_viewer.reports import words
from fundus_viewer.study import history
from fundus_viewer.study.records import Reading
from fundus_viewer.study.terms import Status
from fundus_viewer.workflows import overrides
from fundus_viewer.workflows.comparing import Candidate

SIZE = (1200, 660)


def _grid(cells: Sequence[QBoxLayout], across: int) -> QGridLayout:
    grid = QGridLayout()
    for n, cell in enumerate(cells):
        grid.addLayout(cell, *divmod(n, across))
        grid.setColumnStretch(n % across, 1)
    return grid


def _dialog(parent: QWidget, title: str) -> Dialog:
    dialog = Dialog(parent, title)
    dialog.resize(*SIZE)
    return dialog


def _visit_chooser(session: Session, result: SeriesResult, lens: Lens, index: int) -> tuple[QBoxLayout, QComboBox]:
    pane, chooser, modality = Pane(lens), QComboBox(), result.series.modality
    chooser.addItems([f"{words.visit_name(result, one)} · {words.how_large(one).value}" for one in result.visits])
    reference = next((one for one in result.visits if one.visit.id == result.series.reference), result.visits[0])

    def show(number: int) -> None:
        one = result.visits[number]
        outline = counted(session.outline_of(one), one.reading.frame) if one.reading else session.outline_of(one)
        pane.show_scan(
            session.shelf.scan(one.visit, modality), [outline], session.shelf.scan(reference.visit, modality)
        )

    chooser.setCurrentIndex(index)
    chooser.currentIndexChanged.connect(show)
    show(index)
    return column(chooser, pane), chooser


def side_by_side(parent: QWidget, session: Session, other: int) -> None:
    lens = Lens()
    cells = [_visit_chooser(session, session.result, lens, index)[0] for index in sorted((other, session.index))]
    _dialog(parent, "Side by side").present(
        _grid(cells, 2), label("Scroll to zoom and drag to move; both sides follow.", "faint")
    )


def patient_view(parent: QWidget, session: Session) -> None:
    """Every eye and modality, each at the visit nearest to one day."""
    everything = sorted(
        session.study.all_series(session.series.patient), key=lambda s: (s.eye or "unknown", s.modality)
    )[:8]
    results, lenses = (
        [measure_series(session.study, series) for series in everything],
        {s.eye: Lens() for s in everything},
    )
    days = sorted({one.visit.date for result in results for one in result.visits if one.visit.date})

    def nearest(result: SeriesResult, day: datetime.date | None) -> int:
        gaps = [abs((one.visit.date - day).days) if one.visit.date and day else 10**6 for one in result.visits]
        return gaps.index(min(gaps))

    cells, choosers = [], []
    for result in results:
        cell, chooser = _visit_chooser(session, result, lenses[result.series.eye], nearest(result, session.visit.date))
        cell.insertWidget(
            0, label(f"{words.eye_name(result.series).capitalize()} · {words.how_fast(result).value}", "heading")
        )
        cells.append(cell)
        choosers.append(chooser)

    def show_day(number: int) -> None:
        for result, chooser in zip(results, choosers, strict=True):
            chooser.setCurrentIndex(nearest(result, days[number]))

    dates = QComboBox()
    dates.addItems([words.day(day) for day in days])
    dates.setCurrentText(words.day(session.visit.date))
    dates.currentIndexChanged.connect(show_day)
    top: list[Part] = [
        label(session.series.patient, "large", wrap=False),
        None,
        *([label("Nearest to", wrap=False), dates] if days else []),
    ]
    _dialog(parent, "Patient").present(row(*top), _grid(cells, len(cells) if len(cells) <= 3 else -(-len(cells) // 2)))


def choose_outline(parent: QWidget, session: Session, title: str, candidates: Sequence[Candidate]) -> None:
    """Outlines of the visit in view, each scored against the reader's if there is one. A click adopts one."""
    dialog, lens, reading, cells = _dialog(parent, title), Lens(), session.current.reading, []
    own = session.outline if reading and reading.status is not Status.PROPOSED else None

    def adopt(candidate: Candidate) -> None:
        assert candidate.outline is not None
        session.correct(candidate.outline, f"adopt {candidate.title}", candidate.run)
        dialog.accept()

    for candidate in candidates:
        if candidate.outline is None:
            cells.append(column(label(candidate.title, "heading"), label(candidate.failure, "alert"), None))
            continue
        pane, frame = Pane(lens), history.frame_of(session.study, session.visit)
        pane.show_scan(session.scan, [candidate.outline] if own is None else [candidate.outline, own])
        lesion = measure_lesion(counted(candidate.outline, frame), frame, session.series.eye)
        size = words.figure(lesion.area_mm2, "mm²") if lesion.area_mm2 is not None else f"{lesion.area_px:,} pixels"
        score = "" if own is None else f" · F1 {dice(candidate.outline, own):.2f}"
        use = button("Use this", partial(adopt, candidate))
        cells.append(column(row(label(f"{candidate.title} · {size}{score}", wrap=False), None, use), pane))
    note = label(
        "Each is drawn over your outline." if own is not None else "Correct or sign this visit to see each one scored.",
        "faint",
    )
    dialog.present(_grid(cells, min(len(cells), 3)), note)


def settle(parent: QWidget, session: Session, readings: Sequence[Reading]) -> None:
    candidates = [
        Candidate(reading.reader, None, session.study.outline(reading, session.visit)) for reading in readings
    ]
    choose_outline(parent, session, "Start from one reading, correct it, and sign", candidates)


def align_by_hand(parent: QWidget, session: Session) -> None:
    if session.series.reference in (None, session.visit.id):
        raise UserError("This is the reference visit; go to the visit that should be moved onto it.")
    dialog, panes = _dialog(parent, "Align by hand"), (Pane(Lens()), Pane(Lens()))
    reference = next(one for one in session.result.visits if one.visit.id == session.series.reference)

    def mark(pane: Pane, x: float, y: float) -> None:
        pane.marks = [*(pane.marks if len(pane.marks) < 3 else []), (x, y)]
        pane.update()
        dialog.ok.setEnabled(all(len(each.marks) == 3 for each in panes))

    cells = []
    for pane, one, role in zip(panes, (reference, session.current), ("Reference", "This visit"), strict=True):
        pane.show_scan(session.shelf.scan(one.visit, session.series.modality))
        pane.clicked.connect(partial(mark, pane))
        cells.append(column(label(f"{role}: {words.visit_name(session.result, one)}", "heading"), pane))
    hint = label(
        "Click the same three vessel forks, far apart and in the same order, on both. A fourth click starts again.",
        "faint",
    )
    dialog.present(
        _grid(cells, 2),
        hint,
        confirm=lambda: session.do(overrides.align_by_hand, *(pane.marks for pane in panes)),
        verb="Align",
    )
    dialog.ok.setEnabled(False)
