"""A visit's versions: proposing, editing, signing, undo and redo. Each adds one reading.

Every reading points at the versions that undo and redo would bring back, so the history of each visit
is its own and outlives the window.
"""

import zlib
from typing import Any

import numpy as np

from fundus_viewer.arrays import Mask
from fundus_viewer.errors import UserError
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.frames import frames_of
from fundus_viewer.study.records import Frame, Reading, Visit, now
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Status


def frame_of(study: Study, visit: Visit) -> Frame:
    visits = study.visits(visit.series)
    return frames_of(study.series(visit.series), visits)[[other.id for other in visits].index(visit.id)]


def propose(study: Study, visit: Visit, proposal: Reading, outline: Mask) -> None:
    """Store a method's outline, unless a reader has corrected or signed the visit."""
    with study.transaction():
        present = study.reading(visit, grader="")
        if present and present.status is not Status.PROPOSED:
            return
        same = present and present.replace(id=0, time=proposal.time) == proposal
        if not (present and same and np.array_equal(study.outline(present, visit), outline)):
            study.add_reading(proposal.replace(redo=present and present.redo), outline)


def edit(
    study: Study,
    visit: Visit,
    shown: Reading | None,
    outline: Mask,
    action: str,
    flags: tuple[Flag, ...] = (),
    run: int | None = None,
) -> Reading:
    """Store a reader's change to the version that they were `shown`. It reopens a signed visit."""
    blank = Reading(visit=visit.id, reader="", status=Status.PROPOSED, action="nothing outlined")
    with study.transaction():
        _check_unchanged(study, visit, shown)
        shown = shown or _add(study, visit, blank, outline & False)
        changes = {"status": Status.CORRECTED, "flags": flags, "undo": shown.id, "redo": None}
        changes |= {"run": run, "classes": None} if run else {}
        drawn = f"{zlib.crc32(np.packbits(outline).data):08x}"
        return _add(study, visit, shown, outline, action=action, drawn=drawn, **changes)


def sign(study: Study, visit: Visit, shown: Reading) -> Reading:
    with study.transaction():
        _check_unchanged(study, visit, shown)
        flags = tuple(flag for flag in shown.flags if flag not in (Flag.DOUBTFUL, Flag.MAPPING_UNCONFIRMED))
        changes = {"status": Status.SIGNED, "flags": flags, "undo": shown.id, "redo": None}
        return _add(study, visit, shown, study.outline(shown, visit), action="sign", **changes)


def undo(study: Study, visit: Visit, shown: Reading) -> Reading:
    return shown if shown.undo is None else _restore(study, visit, shown, shown.undo, action="undo", redo=shown.id)


def redo(study: Study, visit: Visit, shown: Reading) -> Reading:
    return shown if shown.redo is None else _restore(study, visit, shown, shown.redo, action="redo")


def remeasure(study: Study, series: int) -> None:
    """Give a new version to every reading whose frame has changed. That reopens a signed one."""
    with study.transaction():
        visits = study.visits(series)
        for visit, frame in zip(visits, frames_of(study.series(series), visits), strict=True):
            for grader in ("", *study.protocol.graders):
                old = study.reading(visit, grader)
                if old and old.grader == grader and old.frame != frame:
                    new = old.replace(reader=study.reader, time=now(), action="remeasure", frame=frame)
                    study.add_reading(new.replace(status=_unsigned(old)), study.outline(old, visit))


def _unsigned(reading: Reading) -> Status:
    return Status.CORRECTED if reading.status is Status.SIGNED else reading.status


def _restore(study: Study, visit: Visit, shown: Reading, number: int, **changes: Any) -> Reading:
    """Bring back an earlier outline. A signature is never brought back: only a reader can sign."""
    with study.transaction():
        _check_unchanged(study, visit, shown)
        old = study.database.get(Reading, number)
        return _add(study, visit, old, study.outline(old, visit), status=_unsigned(old), **changes)


def _add(study: Study, visit: Visit, base: Reading, outline: Mask, **changes: Any) -> Reading:
    stamped = base.replace(grader=study.grader, reader=study.reader, time=now(), frame=frame_of(study, visit))
    return study.add_reading(stamped.replace(**changes), outline)


def _check_unchanged(study: Study, visit: Visit, shown: Reading | None) -> None:
    present = study.reading(visit)
    if present and present.status is not Status.PROPOSED and present.id != (shown and shown.id):
        raise UserError(
            f"{present.reader} changed this visit in another window, so your last change was not stored; "
            "look at their outline and try again."
        )
