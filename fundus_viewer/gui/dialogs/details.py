"""Dialogs about the open eye: a visit's details and history, the treatment, every measure."""

from collections.abc import Sequence

from PySide6.QtWidgets import (
    QCheckBox,
    QFormLayout,
    QHeaderView,
    QLineEdit,
    QPlainTextEdit,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from fundus_viewer.errors import UserError
from fundus_viewer.gui.dialogs.facts_form import FactsForm, typed_date
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, label, with_properties
from fundus_viewer.reports import words
from fundus_viewer.study.records import Treatment, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.workflows import overrides, placing


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> QTableWidget:
    widget = QTableWidget(len(rows), len(header))
    widget.setHorizontalHeaderLabels(list(header))
    widget.verticalHeader().hide()
    widget.verticalHeader().setDefaultSectionSize(22)
    widget.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
    widget.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
    widget.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
    for n, cells in enumerate(rows):
        for place, text in enumerate(cells):
            widget.setItem(n, place, QTableWidgetItem(text))
    return widget


def edit_visit(parent: QWidget, session: Session) -> None:
    facts, form = placing.facts_of(session.study, session.visit), FactsForm()
    form.show_facts([facts])
    ungradable = with_properties(QCheckBox("Ungradable: leave it out of the growth"), checked=session.visit.ungradable)
    whole_eye = QCheckBox("Change the patient, eye or kind for all visits of this eye")
    comment = with_properties(
        QPlainTextEdit(session.visit.comment),
        placeholderText="Comment, printed in the report",
        maximumHeight=90,
        tabChangesFocus=True,
    )

    def save(study: Study, visit: Visit) -> None:
        changes = form.changes()
        identity = {fact: value for fact, value in changes.items() if fact in ("patient", "eye", "modality")}
        with study.transaction():
            visit = study.change(visit, ungradable=ungradable.isChecked(), comment=comment.toPlainText().strip())
            if scale := changes.get("scale"):
                overrides.set_scale(study, visit, scale.mean, scale.source)
            others = (
                [other for other in study.visits(visit.series) if other.id != visit.id]
                if whole_eye.isChecked() and identity
                else []
            )
            if changes:
                overrides.correct_facts(study, visit, facts.replace(**changes))
            for other in others:
                overrides.correct_facts(study, other, placing.facts_of(study, other).replace(**identity))
        session.listed.emit()

    dialog = Dialog(parent, "This visit")
    dialog.present(
        label(session.visit.file, "faint"), form, whole_eye, ungradable, comment, confirm=lambda: session.do(save)
    )


def edit_treatment(parent: QWidget, session: Session) -> None:
    old, form = session.series.treatment, QFormLayout()
    drug = QLineEdit(old.drug if old else "")
    start, stop = (
        QLineEdit(str(day or ""), placeholderText="year-month-day")
        for day in ((old.start, old.stop) if old else (None, None))
    )
    for title, line in (("Drug", drug), ("Start", start), ("Stop, if stopped", stop)):
        form.addRow(title, line)

    def save(study: Study, _: Visit) -> None:
        first, last = typed_date(start.text(), "start"), typed_date(stop.text(), "stop")
        if (drug.text().strip() and not first) or (last and (not first or last < first)):
            raise UserError("A treatment needs a start, on or before its stop; clear every line to remove it.")
        with study.transaction():
            for series in study.all_series(session.series.patient):
                if series.id == session.series.id or (series.eye and series.eye is session.series.eye):
                    study.change(
                        series, treatment=first and Treatment(drug=drug.text().strip(), start=first, stop=last)
                    )

    Dialog(parent, "Treatment of this eye").present(form, confirm=lambda: session.do(save))


def show_history(parent: QWidget, session: Session) -> None:
    rows = [
        [f"{words.day(r.time.date())} {r.time:%H:%M}", r.reader, r.action, r.status.value]
        for r in reversed(session.study.history(session.visit))
    ]
    dialog = Dialog(parent, "History of this visit")
    dialog.resize(640, 400)
    dialog.present(table(["When", "Who", "What", "State"], rows))


def show_measures(parent: QWidget, session: Session) -> None:
    result, rates = session.result, QFormLayout()
    for name, text in [*words.rates(result), ("Scale", words.scale_in_words(session.current.scale))]:
        rates.addRow(label(name, "faint", wrap=False), label(text))
    header, rows = words.etdrs_table(result)
    fields = [label("Area in the ETDRS fields (mm²)", "heading"), table(header, rows)] if rows else []
    dialog = Dialog(parent, "All measures")
    dialog.resize(980, 660)
    dialog.present(rates, table(*words.measure_table(result)), *fields)
