"""Remove images and patients for good."""

from collections.abc import Sequence

from fundus_viewer.study import handled
from fundus_viewer.study.changes import changing
from fundus_viewer.study.database import Database
from fundus_viewer.study.records import Visit
from fundus_viewer.study.seals import WouldReopen
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Presence

LOGGED_TABLES = ("patients", "eyes", "series", "visits")


def delete_visits(study: Study, visits: Sequence[Visit]) -> None:
    """With their outlines, history, pixels and OCT, and with each patient who then has no image.

    It raises `WouldReopen` if another visit's signed numbers rest on one of them.
    """
    database = study._database
    with study.transaction():
        _withdraw(study, visits)
        study.forget_files(visits)
        handled.record(study, handled.Handled.DECLINED, [visit.pixels for visit in visits])
        for visit in visits:
            database.rows("DELETE FROM visits WHERE id = ?", visit.id)
        remove_empty(study)
        _end_undoing(database)
        study.note(erasing=True, place=None)  # if the rest is cut short, the next opening does it
    study.finish_erasing()


def _withdraw(study: Study, visits: Sequence[Visit]) -> None:
    with changing(study, "an image of its series was deleted", undoable=False) as change:
        for visit in visits:
            change.update(visit, presence=Presence.WITHDRAWN)


class _OnlyAsking(Exception):
    """It rolls the trial back."""


def would_reopen(study: Study, visits: Sequence[Visit]) -> str | None:
    """In words, the other visits whose signatures rest on these. Nothing is changed."""
    try:
        with study.transaction():
            _withdraw(study, visits)
            raise _OnlyAsking
    except WouldReopen as refusal:
        return refusal.visits
    except _OnlyAsking:
        return None


def remove_empty(study: Study) -> None:
    """Series and patients without an image, and all that the log says of records that are gone."""
    database = study._database
    gone = database.rows("DELETE FROM series WHERE id NOT IN (SELECT series FROM visits) RETURNING id")
    gone += database.rows("DELETE FROM patients WHERE id NOT IN (SELECT patient FROM series) RETURNING id")
    has_series = "SELECT 1 FROM series WHERE patient = eyes.patient AND json_extract(record, '$.eye') IS eyes.eye"
    database.rows(f"DELETE FROM eyes WHERE NOT EXISTS ({has_series})")
    for table in LOGGED_TABLES:
        orphan = (
            f"json_extract(record, '$.table') = ? AND json_extract(record, '$.subject') NOT IN (SELECT id FROM {table})"
        )
        database.rows(f"DELETE FROM edits WHERE {orphan}", table)
    database.rows("DELETE FROM changes WHERE id NOT IN (SELECT change FROM edits)")
    if gone:
        _end_undoing(database)


def _end_undoing(database: Database) -> None:
    """An earlier change may lead back to a record that is gone."""
    database.rows("UPDATE changes SET record = json_set(record, '$.undoable', json('false'))")
