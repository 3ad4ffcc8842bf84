"""Dialogs about the whole study: its protocol, and how well its two blind readers agree."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QSpinBox, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, button, label, row, table, with_properties
from fundus_viewer.reports import words
from fundus_viewer.study.changes import set_protocol
from fundus_viewer.study.consensus import Pair
from fundus_viewer.study.records import Visit
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import choosing, runs
from fundus_viewer.workflows.review import grading

BLIND_GRADING = (
    "Two readers can grade blind: each sees only the proposals and their own work. "
    "Anyone else settles their disagreements."
)


def edit_protocol(parent: QWidget, session: Session) -> None:
    protocol = session.study.protocol
    run = protocol.locked or runs.run_for(session.study, session.series).run
    named = f"{run.method}, model {run.model[:8]}" if run.model else run.method
    smallest = QSpinBox(suffix=" µm", maximum=2000, singleStep=25, value=round(protocol.min_focus_um))
    whole = with_properties(QCheckBox("Let all visits steady each outline"), checked=protocol.whole_series)
    locked = with_properties(QCheckBox(f"Lock these settings and the method ({named})"), checked=bool(protocol.locked))
    graders = [QLineEdit(name) for name in protocol.graders or ("", "")]
    form = QFormLayout()
    form.addRow("Smallest focus to propose", smallest)
    form.addRow(whole)
    form.addRow(locked)
    form.addRow(label(BLIND_GRADING, "faint"))
    form.addRow("First blind reader", graders[0])
    form.addRow("Second blind reader", graders[1])

    def save() -> None:
        names = tuple(dict.fromkeys(filter(None, (line.text().strip() for line in graders))))
        if len(names) == 1:
            raise UserError("Blind grading needs two different names; give both, or neither.")
        fields = {"min_focus_um": smallest.value(), "whole_series": whole.isChecked(), "graders": names}
        lock = locked.isChecked()

        def store(study: Study, _: object) -> None:
            if lock:
                choosing.lock(study, session.series, **fields)
            else:
                set_protocol(study, locked=None, **fields)

        session.do(store, then=session.changed_everywhere.emit)

    Dialog(parent, "Protocol").present(form, confirm=save)


def show_agreement(
    parent: QWidget,
    session: Session,
    export: Callable[[str], None],
    settle: Callable[[Visit], None],
) -> None:
    graders = session.study.protocol.graders
    if not graders or session.study.grader:
        raise UserError("Agreement is for a third reader, once two blind readers are named under Study ▸ Protocol.")
    found = grading.agreement(session.study)
    limits = "–"
    if found.limits:
        bias, low, high = found.limits
        limits = f"{words.figure(bias, 'mm²')} ({words.figure(low)} to {words.figure(high)})"
    lines = {
        "Signed by both": words.quantity(found.visits, "visit"),
        "Mean Dice": words.figure(found.dice, digits=3),
        "ICC of the areas": words.figure(found.icc, digits=3),
        f"{graders[0]} less {graders[1]} (95% limits)": limits,
    }
    figures = QFormLayout()
    for name, text in lines.items():
        figures.addRow(label(name, "faint", wrap=False), label(text))
    rows = [
        [title, words.day(visit.date), f"{pair.agreement.dice:.2f}", *_areas(pair)]
        for title, visit, pair in found.queue
    ]
    queue = table(["Eye", "Visit", "Dice", *graders], rows)
    dialog = Dialog(parent, "Agreement of the blind readers")

    def choose(number: int) -> None:
        dialog.accept()
        settle(found.queue[number].visit)

    queue.cellClicked.connect(lambda number, _: choose(number))
    heading = label("To settle: click a row" if rows else "There is nothing to settle.", "heading")
    exports = [button(f"Export the readings of {name.replace('&', '&&')}…", partial(export, name)) for name in graders]
    dialog.resize(900, 520)
    dialog.present(figures, heading, queue, row(*exports))


def _areas(pair: Pair) -> list[str]:
    both = zip(grading.areas_mm2(pair), pair.agreement.areas_px, strict=True)
    return [f"{pixels:,} pixels" if mm2 is None else words.figure(mm2, "mm²") for mm2, pixels in both]
