"""Dialogs about the open eye: a visit's details, and every measure."""

from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from fundus_viewer.gui.dialogs.facts_form import FactsForm
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, label, row, table, with_properties
from fundus_viewer.importing.acuity import typed_acuity
from fundus_viewer.reports import answers, words
from fundus_viewer.study.filing import facts_of
from fundus_viewer.workflows.review import facts


def edit_visit(parent: QWidget, session: Session) -> None:
    visit = session.visit
    form = FactsForm()
    form.show_facts([facts_of(session.study, visit)])
    whole_series = QCheckBox("Move all of this eye's visits with it, if the patient, eye or kind changes")
    hint = label("To correct the ID of all of a patient's images, use Patient ▸ ID, name and birth date.", "faint")
    ungradable = with_properties(QCheckBox("Ungradable: leave it out of the growth"), checked=visit.ungradable)
    comment = QPlainTextEdit(visit.comment, placeholderText="Comment, printed in the report", tabChangesFocus=True)
    comment.setMaximumHeight(90)

    acuity = QLineEdit(visit.acuity.text if visit.acuity else "", placeholderText="such as 20/40, 6/12 or 70 letters")

    def save() -> None:
        remarks = {
            "ungradable": ungradable.isChecked(),
            "comment": comment.toPlainText().strip(),
            "acuity": typed_acuity(acuity.text()),
        }
        changes = form.changes() | {name: value for name, value in remarks.items() if value != getattr(visit, name)}
        all_visits = whole_series.isChecked()
        if changes:
            session.do(lambda study, _: facts.correct_visit(study, visit, changes, whole_series=all_visits))

    parts = (
        label(visit.file, "faint"),
        form,
        whole_series,
        hint,
        row(label("Visual acuity", wrap=False), acuity),
        ungradable,
        comment,
    )
    Dialog(parent, "This visit").present(*parts, confirm=save)


def show_measures(parent: QWidget, session: Session) -> None:
    session.finish_renewal()
    result = session.result
    rates = QFormLayout()
    for name, text in [*words.rates(result), ("Scale", words.series_scale(result))]:
        rates.addRow(label(name, "faint", wrap=False), label(text))
    header, rows = words.etdrs_table(result)
    fields = [label("Area in the ETDRS fields (mm²)", "heading"), table(header, rows)] if rows else []
    periods = [table(*answers.period_table(result))] if result.periods else []
    dialog = Dialog(parent, "All measures")
    dialog.resize(980, 660)
    dialog.present(rates, *periods, table(*words.measure_table(result)), *fields)
