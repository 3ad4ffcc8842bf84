"""A doctor's impression and plan, kept with the patient."""

import datetime

from fundus_viewer.errors import UserError
from fundus_viewer.study.changes import changing
from fundus_viewer.study.records import LetterText
from fundus_viewer.study.store import Study

MOST_CHARACTERS = 10_000


def last_written(study: Study, patient: int) -> LetterText | None:
    """The latest that this reader may see. A blind grader's are for that grader alone, who sees no other."""
    graders = study.protocol.graders
    visible = [
        one
        for one in study.patient(patient).letters
        if one.reader == study.reader or not (study.grader or one.reader in graders)
    ]
    return max(reversed(visible), key=lambda one: one.date, default=None)


def is_current(study: Study, patient: int, written: LetterText) -> bool:
    """Words from before the patient's latest visit must not pass for a judgement of it."""
    dates = [visit.date for series in study.all_series(patient) for visit in study.visits(series.id) if visit.date]
    return written.date >= min(max(dates, default=written.date), datetime.date.today())


def current_text(study: Study, patient: int) -> LetterText | None:
    written = last_written(study, patient)
    return written if written and is_current(study, patient, written) else None


def set_text(study: Study, patient: int, impression: str, plan: str) -> LetterText:
    """Under this reader's name and today's date. It replaces what they wrote before, of which nothing is kept."""
    if len(impression) + len(plan) > MOST_CHARACTERS:
        raise UserError(f"The impression and the plan can hold {MOST_CHARACTERS:,} characters; shorten them.")
    written = LetterText(
        impression=impression.strip(), plan=plan.strip(), reader=study.reader, date=datetime.date.today()
    )
    with changing(study, "a letter was written", undoable=False) as change:
        record = study.patient(patient)
        change.update(record, letters=(*(one for one in record.letters if one.reader != study.reader), written))
    return written
