"""Dialogs about the whole study: its protocol, and how well its two blind readers agree."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QSpinBox, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui import comparisons
from fundus_viewer.gui.dialogs.details import table
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, button, label, row, with_properties
from fundus_viewer.measures.lesion import mm2_per_pixel
from fundus_viewer.reports import words
from fundus_viewer.workflows import grading


def edit_protocol(parent: QWidget, session: Session, changed: Callable[[], None]) -> None:
    study, protocol, form = session.study, session.study.protocol, QFormLayout()
    run = protocol.locked or (study.run(session.series.run) if session.series.run else None)
    smallest = QSpinBox(suffix=" µm", maximum=2000, singleStep=25, value=round(protocol.min_focus_um))
    whole = with_properties(QCheckBox("Let all visits steady each outline"), checked=protocol.whole_series)
    named = run and (f"{run.method}, model {run.model[:8]}" if run.model else run.method)
    locked = with_properties(
        QCheckBox(f"Lock these settings and the method ({named or 'none has run yet'})"), checked=bool(protocol.locked)
    )
    locked.setEnabled(run is not None)
    graders = [QLineEdit(name) for name in protocol.graders or ("", "")]
    form.addRow("Smallest focus to propose", smallest)
    form.addRow(whole)
    form.addRow(locked)
    form.addRow(
        label(
            "Two readers can grade blind: each sees only the proposals and their own work. "
            "Anyone else settles their disagreements.",
            "faint",
        )
    )
    form.addRow("First blind reader", graders[0])
    form.addRow("Second blind reader", graders[1])

    def save() -> None:
        names = tuple(dict.fromkeys(filter(None, (line.text().strip() for line in graders))))
        if len(names) == 1:
            raise UserError("Blind grading needs two different names; give both, or neither.")
        study.set_protocol(
            min_focus_um=smallest.value(),
            whole_series=whole.isChecked(),
            locked=run if locked.isChecked() else None,
            graders=names,
        )
        changed()

    Dialog(parent, "Protocol").present(form, confirm=save)


def show_agreement(parent: QWidget, session: Session, export: Callable[[str], None]) -> None:
    study, graders = session.study, session.study.protocol.graders
    if not graders or study.grader:
        raise UserError("Agreement is for a third reader, once two blind readers are named under Study ▸ Protocol.")
    found, figures, dialog = (grading.agreement(study), QFormLayout(), Dialog(parent, "Agreement of the blind readers"))
    limits = (
        found.limits
        and f"{words.figure(found.limits.bias, 'mm²')} "
        f"({words.figure(found.limits.low)} to {words.figure(found.limits.high)})"
    )
    lines = {
        "Signed by both": words.counted(found.visits, "visit"),
        "Mean Dice": words.figure(found.dice, digits=3),
        "ICC of the areas": words.figure(found.icc, digits=3),
        f"{graders[0]} less {graders[1]} (95% limits)": limits or "–",
    }
    for name, text in lines.items():
        figures.addRow(label(name, "faint", wrap=False), label(text))

    def areas(pair: grading.Pair) -> list[str]:
        mm2 = mm2_per_pixel(pair.readings[0].frame)
        return [words.figure(area * mm2, "mm²") if mm2 else f"{area:,} pixels" for area in pair.areas_px]

    rows = [
        [study.series(p.visit.series).title, words.day(p.visit.date), f"{p.dice:.2f}", *areas(p)] for p in found.queue
    ]
    queue = table(["Eye", "Visit", "Dice", *graders], rows)

    def settle(number: int) -> None:
        pair = found.queue[number]
        session.open(pair.visit.series, pair.visit.id)
        dialog.accept()
        comparisons.settle(parent, session, pair.readings)

    queue.cellClicked.connect(lambda number, _: settle(number))
    exports = (button(f"Export the readings of {name.replace('&', '&&')}…", partial(export, name)) for name in graders)
    dialog.resize(900, 520)
    dialog.present(
        figures,
        label("To settle: click a row" if rows else "There is nothing to settle.", "heading"),
        queue,
        row(*exports),
    )
