"""A visit's versions: editing, signing, reopening, undo and redo. Each adds one reading.

Every reading points at the versions that undo and redo would bring back, so the history of each visit
is its own and outlives the window.
"""

from typing import Any, NamedTuple

from fundus_viewer.errors import UserError
from fundus_viewer.study import seals
from fundus_viewer.study.packing import PackedMask
from fundus_viewer.study.readings import Outline, Reading, Seal
from fundus_viewer.study.records import Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Status

SIGN = "sign"
REOPENED = "reopened because "


class Version(NamedTuple):
    """An outline as a reader is shown it."""

    outline: Outline
    mask: PackedMask
    reading: Reading | None = None
    """None for a proposal."""


def edit(study: Study, visit: Visit, shown: Version, new: Version, action: str) -> Reading:
    """Store a reader's change to the version that they were `shown`."""
    with study.transaction():
        start = _starting_point(study, visit, shown)
        study.add_mask(visit.id, new.mask)
        outline = new.outline.replace(drawn=True)
        return _add(study, visit.id, status=Status.CORRECTED, action=action, outline=outline, undo=start.id)


def sign(study: Study, visit: Visit, shown: Version, outline: Outline, seal: Seal) -> Reading:
    with study.transaction():
        start = _starting_point(study, visit, shown)
        return _add(study, visit.id, status=Status.SIGNED, action=SIGN, outline=outline, seal=seal, undo=start.id)


def unsign(study: Study, visit: Visit, shown: Version) -> None:
    """At the reader's own wish."""
    with study.transaction(), study.reopening():
        start = _starting_point(study, visit, shown)
        action = f"{REOPENED}the reader asked for it"
        _add(study, visit.id, status=Status.CORRECTED, action=action, outline=shown.outline, undo=start.id)


def undo(study: Study, visit: Visit, shown: Version) -> None:
    """Undoing the edit that reopened a visit brings its signature back, if that is still true."""
    if shown.reading is None or shown.reading.undo is None or shown.reading.grader != study.grader:
        return
    with study.transaction():
        _check_may_change(study, visit, shown)
        earlier = study.reading(shown.reading.undo)
        if earlier.seal and seals.can_return(study.records(study.visit(visit.id).series), earlier):
            _repeat(study, earlier, action="undo", redo=shown.reading.id)
        else:
            _repeat(study, _unsigned(earlier), action="undo", redo=shown.reading.id)


def redo(study: Study, visit: Visit, shown: Version) -> None:
    """It never signs: only a reader can."""
    with study.transaction():
        latest = study.latest_reading(visit.id, study.grader)
        if latest and latest.redo:
            _check_may_change(study, visit, shown)
            _repeat(study, _unsigned(study.reading(latest.redo)), action="redo")


def reopen(study: Study, signed: Reading, reason: str) -> Reading:
    """Take the signature off a reading. Its outline stays, unless it is a method's by another smallest focus."""
    outline = signed.outline
    redefined = not outline.drawn and outline.min_focus_um not in (None, study.protocol.min_focus_um)
    status = Status.PROPOSED if redefined else Status.CORRECTED
    return _repeat(study, signed, status=status, seal=None, action=REOPENED + reason, undo=signed.id, redo=None)


def restore_signature(study: Study, reopened: Reading) -> None:
    """If nobody has worked on the visit since it was reopened, and the signature is true again."""
    assert reopened.undo is not None
    signed = study.reading(reopened.undo)
    latest = study.latest_reading(reopened.visit, reopened.grader)
    records = study.records(study.visit(reopened.visit).series)
    if latest == reopened and seals.can_return(records, signed):
        _repeat(study, signed, action="signature restored by undo")


def _starting_point(study: Study, visit: Visit, shown: Version) -> Reading:
    """The version that undo will bring back. What the reader began from is recorded, if it is not their own."""
    _check_may_change(study, visit, shown)
    if shown.reading and shown.reading.grader == study.grader:
        return shown.reading
    study.add_mask(visit.id, shown.mask)
    action = "agreed by the blind readers" if shown.reading else "proposed"
    maker = shown.reading.reader if shown.reading else shown.outline.run and shown.outline.run.method
    return _add(
        study, visit.id, reader=maker or study.reader, status=Status.PROPOSED, action=action, outline=shown.outline
    )


def _check_may_change(study: Study, visit: Visit, shown: Version) -> None:
    seen = shown.reading
    latest = study.latest_reading(visit.id, study.grader)
    own_seen = seen if seen and seen.grader == study.grader else None
    if latest and latest != own_seen and (latest.reviewed or own_seen):
        raise UserError(
            f"{latest.reader} changed this visit in another window, so your last change was not stored; "
            "look at their outline and try again."
        )
    if seen and seen.seal and not study.may_reopen:
        raise seals.WouldReopen("the outline was changed", [(visit, seen)])


def _unsigned(reading: Reading) -> Reading:
    return reading.replace(status=Status.CORRECTED, seal=None) if reading.seal else reading


def _repeat(study: Study, earlier: Reading, **changes: Any) -> Reading:
    """An earlier version again, as this reader's step."""
    fields = {name: value for name, value in earlier if name not in ("id", "visit", "reader", "time")}
    return _add(study, earlier.visit, **fields | changes)


def _add(study: Study, visit: int, **fields: Any) -> Reading:
    return study._database.add(Reading, **{"visit": visit, "grader": study.grader, "reader": study.reader} | fields)
