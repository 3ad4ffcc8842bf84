"""A patient's ID, name and birth date. An ID that another patient has leads to a merge."""

import datetime

from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.state.session import Question, Session
from fundus_viewer.gui.widgets import Dialog
from fundus_viewer.reports import words
from fundus_viewer.study.records import Patient
from fundus_viewer.workflows.review import facts


def edit_patient(parent: QWidget, session: Session) -> None:
    patient = session.result.patient
    code = QLineEdit(patient.code)
    name = QLineEdit(patient.name or "")
    born = QLineEdit(str(patient.birth_date or ""), placeholderText="year-month-day")
    form = QFormLayout()
    for title, line in (("ID", code), ("Name", name), ("Born", born)):
        form.addRow(title, line)

    def save() -> None:
        new_code = code.text().strip()
        if not new_code:
            raise UserError("A patient needs an ID; type one.")
        details = new_code, name.text().strip() or None, _birth_date(born.text().strip())
        other = facts.namesake(session.study, patient, new_code) if new_code != patient.code else None
        if other:
            _ask_to_merge(session, patient, other)
        else:
            session.do(lambda study, _: facts.rename_patient(study, patient, *details))

    Dialog(parent, "This patient").present(form, confirm=save)


def _birth_date(text: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(text) if text else None
    except ValueError:
        raise UserError(f"The birth date “{text}” cannot be read; write it like 1941-05-26.") from None


def _ask_to_merge(session: Session, patient: Patient, other: Patient) -> None:
    def merge() -> None:
        session.do(lambda study, _: facts.merge_patients(study, patient, other))

    images = words.quantity(len(session.study.visits_of(other.id)), "image")
    text = f"The study already has {words.patient_name(other)}, with {images}. Are these two one person?"
    session.asked.emit(Question("Merge two patients?", text, "Merge them", merge))
