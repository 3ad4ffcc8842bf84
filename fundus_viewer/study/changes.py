"""The one way to change a study's records: logged, checked against every signature, and undoable."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from fundus_viewer.errors import UserError
from fundus_viewer.study import history, seals
from fundus_viewer.study.database import TABLES
from fundus_viewer.study.readings import Reading
from fundus_viewer.study.records import Change, DiscLabel, Edit, EyeRecord, Patient, Series, Settings, Visit
from fundus_viewer.study.store import Study

KINDS: dict[str, Any] = {table: kind for kind, table in TABLES.items()}
UNLOGGED = {"code", "issuer", "name", "birth_date", "letters", "source"}
"""Fields that can name a patient. What they held before is gone."""


class Changing:
    """A change under way."""

    def __init__(self, study: Study, change: Change) -> None:
        self.study = study
        self.number = change.id
        self.touched: set[int] = set()
        """The series whose signatures it may affect."""
        self.logged = False
        self.renamed = False
        """Whether it replaced a patient's ID. The old one is kept nowhere, so that cannot be undone."""

    def add[R: (Patient, EyeRecord, Series, Visit, DiscLabel)](self, kind: type[R], **fields: Any) -> R:
        return self.study._database.add(kind, **fields)

    def update[R: (Settings, Patient, EyeRecord, Series, Visit)](self, record: R, **fields: Any) -> R:
        """Change some fields, and keep the others as they are stored now."""
        database = self.study._database
        before = database.get(type(record), record.id)
        after = before.replace(**fields)
        if after == before:
            return after
        database.save(after)
        if isinstance(before, Patient) and isinstance(after, Patient) and before.code != after.code:
            self.renamed = True
        changed = {name for name in fields.keys() - UNLOGGED if getattr(before, name) != getattr(after, name)}
        if changed:
            old, new = (version.model_dump(mode="json", include=changed) for version in (before, after))
            database.add(Edit, change=self.number, table=TABLES[type(record)], subject=record.id, before=old, after=new)
            self.logged = True
            self.touched |= self._series_under(before, changed) | self._series_under(after, changed)
        return after

    def _series_under(self, record: object, changed: set[str]) -> set[int]:
        if isinstance(record, Visit):
            holds_landmark = record.fovea or record.divider
            return self._eye_of(self.study.series(record.series)) if holds_landmark else {record.series}
        if isinstance(record, Series):
            return self._eye_of(record)
        if isinstance(record, Settings) and "protocol" in changed:
            return set(self.study.reviewed_series())
        return set()

    def _eye_of(self, series: Series) -> set[int]:
        return {series.id, *(sibling.id for sibling in self.study.siblings(series))}


@contextmanager
def changing(study: Study, reason: str, undoable: bool = True) -> Iterator[Changing]:
    """One transaction. If it would alter a signed number it raises `WouldReopen`, unless the reader has agreed.

    `reason` follows “because” in a visit's history, and names no patient.
    """
    database = study._database
    with study.transaction():
        record = database.add(Change, reader=study.reader, reason=reason, undoable=undoable)
        change = Changing(study, record)
        try:
            yield change
        except ValidationError as error:
            first = error.errors()[0]
            field = " ".join(str(part) for part in first["loc"][:1]) or "value"
            raise UserError(f"That {field} is refused ({first['msg'].lower()}), so nothing was changed.") from None
        broken = _broken_signatures(study, change.touched)
        if broken and not study.may_reopen:
            raise seals.WouldReopen(reason, broken)
        reopened = tuple(history.reopen(study, reading, reason).id for _, reading in broken)
        if reopened or change.logged:
            database.save(record.replace(reopened=reopened, undoable=undoable and not change.renamed))
        else:
            database.rows("DELETE FROM changes WHERE id = ?", record.id)


def _broken_signatures(study: Study, series: set[int]) -> list[tuple[Visit, Reading]]:
    broken = []
    for records in map(study.records, sorted(series)):
        for visit in records.visits.values():
            signed = [reading for reading in records.readings.values() if reading.visit == visit.id and reading.seal]
            broken += [(visit, reading) for reading in signed if not seals.holds(records, reading)]
    return broken


def last_change(study: Study) -> Change | None:
    """This reader's latest change that can be undone."""
    where = "json_extract(record, '$.undoable') AND json_extract(record, '$.reader') = ? ORDER BY id DESC"
    return study._database.first(Change, where, study.reader)


def patients_of(study: Study, change: Change) -> list[Patient]:
    """Those whose records it altered. A change to the whole study has none."""
    database = study._database
    numbers = set()
    for edit in database.select(Edit, "change = ?", change.id):
        record = database.get(KINDS[edit.table], edit.subject)
        record = study.series(record.series) if isinstance(record, Visit) else record
        if not isinstance(record, Settings):
            numbers.add(record.id if isinstance(record, Patient) else record.patient)
    return [study.patient(number) for number in sorted(numbers)]


def undo(study: Study, change: Change) -> None:
    """Put back what a change replaced, and with that the signatures that it reopened."""
    database = study._database
    with study.transaction():
        change = database.get(Change, change.id)
        if not change.undoable:
            raise UserError("That change can no longer be undone.")
        with changing(study, f"it was undone that {change.reason}", undoable=False) as undoing:
            for edit in database.select(Edit, "change = ? ORDER BY id DESC", change.id):
                record = database.get(KINDS[edit.table], edit.subject)
                if record.model_dump(mode="json", include=set(edit.after)) != edit.after:
                    raise UserError("That has been changed again since, so it cannot be undone; change it by hand.")
                undoing.update(record, **edit.before)
        database.save(change.replace(undoable=False))
        for reopened in map(study.reading, change.reopened):
            history.restore_signature(study, reopened)


def set_protocol(study: Study, **fields: Any) -> None:
    with changing(study, "the study's protocol was changed") as change:
        before = study.protocol
        after = before.replace(**fields)
        proposes_alike = (before.min_focus_um, before.whole_series) == (after.min_focus_um, after.whole_series)
        if before.locked and after.locked and not proposes_alike:
            raise UserError("The study's protocol is locked; unlock it to change how outlines are proposed.")
        change.update(study.settings, protocol=after)
