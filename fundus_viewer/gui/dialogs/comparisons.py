"""Dialogs that show images beside each other: two visits, a patient, the methods, two readers, landmarks."""

import datetime
from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QBoxLayout, QComboBox, QGridLayout, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.canvas.panes import Lens, Pane
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, Part, button, column, label, row
from fundus_viewer.measures.overlap import dice
from fundus_viewer.measures.series import SeriesResult
from fundus_viewer.reports import words
from fundus_viewer.study.frames import Frame
from fundus_viewer.study.readings import Reading
from fundus_viewer.workflows.analysis.results import series_result
from fundus_viewer.workflows.evaluation.candidates import Candidate
from fundus_viewer.workflows.review import overrides

MOST_PANES = 8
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
    pane = Pane(lens)
    modality = result.series.modality
    chooser = QComboBox()
    chooser.addItems([f"{words.visit_name(result, one)} · {words.how_large(one).value}" for one in result.visits])

    def show(number: int) -> None:
        one = result.visits[number]
        pane.show_scan(
            session.images.scan(one, modality), [one.counted()], session.images.scan(result.reference, modality)
        )

    chooser.setCurrentIndex(index)
    chooser.currentIndexChanged.connect(show)
    show(index)
    return column(chooser, pane), chooser


def side_by_side(parent: QWidget, session: Session, other: int) -> None:
    session.finish_renewal()
    lens = Lens()
    cells = [_visit_chooser(session, session.result, lens, index)[0] for index in sorted((other, session.index))]
    _dialog(parent, "Side by side").present(
        _grid(cells, 2), label("Scroll to zoom and drag to move; both sides follow.", "faint")
    )


def patient_view(parent: QWidget, session: Session) -> None:
    """Every eye and modality, each at the visit nearest to one day."""
    session.finish_renewal()
    everything = session.study.all_series(session.series.patient)
    everything = sorted(everything, key=lambda series: (series.eye or "unknown", series.modality))[:MOST_PANES]
    results = [series_result(session.study, series.id) for series in everything]
    lenses = {series.eye: Lens() for series in everything}
    days = sorted({one.visit.date for result in results for one in result.visits if one.visit.date})

    def nearest(result: SeriesResult, day: datetime.date | None) -> int:
        gaps = [abs((one.visit.date - day).days) if one.visit.date and day else 10**6 for one in result.visits]
        return gaps.index(min(gaps))

    cells = []
    choosers = []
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
        label(words.patient_name(session.result.patient), "large", wrap=False),
        None,
        *([label("Nearest to", wrap=False), dates] if days else []),
    ]
    _dialog(parent, "Patient").present(row(*top), _grid(cells, len(cells) if len(cells) <= 3 else -(-len(cells) // 2)))


def choose_outline(parent: QWidget, session: Session, title: str, candidates: Sequence[Candidate]) -> None:
    """Outlines of the visit in view, each scored against the reader's if there is one. A click adopts one."""
    dialog = _dialog(parent, title)
    lens = Lens()
    own = session.outline if session.current.reading else None
    frame = session.current.frame or Frame()
    cells = []

    def adopt(candidate: Candidate) -> None:
        assert candidate.outline is not None
        dialog.accept()
        about = {"run": candidate.run, "classes": None} if candidate.run else {}
        session.correct(candidate.outline, f"adopt {candidate.title}", **about)

    for candidate in candidates:
        if candidate.outline is None:
            cells.append(column(label(candidate.title, "heading"), label(candidate.failure, "alert"), None))
            continue
        pane = Pane(lens)
        pane.show_scan(session.scan, [candidate.outline] if own is None else [candidate.outline, own])
        pixels = int(frame.counted(candidate.outline).sum())
        size = f"{pixels:,} pixels" if frame.scale is None else words.figure(frame.mm2(pixels), "mm²")
        score = "" if own is None else f" · F1 {dice(candidate.outline, own):.2f}"
        use = button("Use this", partial(adopt, candidate))
        cells.append(column(row(label(f"{candidate.title} · {size}{score}", wrap=False), None, use), pane))
    note = label(
        "Each is drawn over your outline." if own is not None else "Correct or sign this visit to see each one scored.",
        "faint",
    )
    dialog.present(_grid(cells, min(len(cells), 3)), note)


def settle(parent: QWidget, session: Session, readings: Sequence[Reading]) -> None:
    masks = [session.study.mask(session.visit, reading.outline.mask).unpacked() for reading in readings]
    candidates = [Candidate(one.grader or one.reader, None, mask) for one, mask in zip(readings, masks, strict=True)]
    choose_outline(parent, session, "Start from one reading, correct it, and sign", candidates)


def align_by_hand(parent: QWidget, session: Session) -> None:
    reference = session.result.reference
    if reference is session.current:
        raise UserError("This is the reference visit; go to the visit that should be moved onto it.")
    dialog = _dialog(parent, "Align by hand")
    panes = Pane(Lens()), Pane(Lens())

    def mark(pane: Pane, x: float, y: float) -> None:
        pane.marks = [*(pane.marks if len(pane.marks) < 3 else []), (x, y)]
        pane.update()
        dialog.ok.setEnabled(all(len(each.marks) == 3 for each in panes))

    cells = []
    for pane, one, role in zip(panes, (reference, session.current), ("Reference", "This visit"), strict=True):
        pane.show_scan(session.images.scan(one, session.series.modality))
        pane.clicked.connect(partial(mark, pane))
        cells.append(column(label(f"{role}: {words.visit_name(session.result, one)}", "heading"), pane))
    hint = label(
        "Click the same three vessel forks, far apart and in the same order, on both. A fourth click starts again.",
        "faint",
    )
    dialog.present(
        _grid(cells, 2),
        hint,
        confirm=lambda: session.do(overrides.align_by_hand, reference.visit, *(pane.marks for pane in panes)),
        verb="Align",
    )
    dialog.ok.setEnabled(False)
