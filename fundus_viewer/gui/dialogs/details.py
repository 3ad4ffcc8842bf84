"""Dialogs about the open eye: a visit's details, the treatment, every measure."""

from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.dialogs.facts_form import FactsForm, typed_date
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, label, table, with_properties
from fundus_viewer.reports import words
from fundus_viewer.study.filing import facts_of
from fundus_viewer.study.records import Course, Treatment
from fundus_viewer.workflows.review import facts


def edit_visit(parent: QWidget, session: Session) -> None:
    visit = session.visit
    form = FactsForm()
    form.show_facts([facts_of(session.study, visit)])
    whole_patient = with_properties(QCheckBox("Another ID holds for all of this patient's images"), checked=True)
    whole_series = QCheckBox("Another eye or kind holds for all visits of this eye")
    ungradable = with_properties(QCheckBox("Ungradable: leave it out of the growth"), checked=visit.ungradable)
    comment = QPlainTextEdit(visit.comment, placeholderText="Comment, printed in the report", tabChangesFocus=True)
    comment.setMaximumHeight(90)

    def save() -> None:
        remarks = {"ungradable": ungradable.isChecked(), "comment": comment.toPlainText().strip()}
        changes = form.changes() | {name: value for name, value in remarks.items() if value != getattr(visit, name)}
        scope = whole_patient.isChecked(), whole_series.isChecked()
        if changes:
            session.do(lambda study, _: facts.correct_visit(study, visit, changes, *scope))

    parts = label(visit.file, "faint"), form, whole_patient, whole_series, ungradable, comment
    Dialog(parent, "This visit").present(*parts, confirm=save)


def edit_treatment(parent: QWidget, session: Session) -> None:
    old = next(iter(session.result.courses), None)
    drug = QLineEdit(old.drug if old else "")
    start = QLineEdit(str(old.start) if old else "", placeholderText="year-month-day")
    stop = QLineEdit(str(old.stop) if old and old.stop else "", placeholderText="year-month-day")
    form = QFormLayout()
    for title, line in (("Drug", drug), ("Start", start), ("Stop, if stopped", stop)):
        form.addRow(title, line)

    def save() -> None:
        first = typed_date(start.text(), "start")
        last = typed_date(stop.text(), "stop")
        if (drug.text().strip() and not first) or (last and (not first or last < first)):
            raise UserError("A treatment needs a start, on or before its stop; clear every line to remove it.")
        treatment = first and Treatment(stated=(Course(drug=drug.text().strip(), start=first, stop=last),))
        session.do(lambda study, _: facts.set_treatment(study, session.series, treatment))

    Dialog(parent, "Treatment of this eye").present(form, confirm=save)


def show_measures(parent: QWidget, session: Session) -> None:
    session.finish_renewal()
    result = session.result
    rates = QFormLayout()
    for name, text in [*words.rates(result), ("Scale", words.series_scale(result))]:
        rates.addRow(label(name, "faint", wrap=False), label(text))
    header, rows = words.etdrs_table(result)
    fields = [label("Area in the ETDRS fields (mm²)", "heading"), table(header, rows)] if rows else []
    dialog = Dialog(parent, "All measures")
    dialog.resize(980, 660)
    dialog.present(rates, table(*words.measure_table(result)), *fields)
