"""Take from a watched folder the images that leave nothing to ask. The others wait for a reader."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from fundus_viewer.importing import treatment_sheet, visit_sheet
from fundus_viewer.importing.folders import FileState, file_states
from fundus_viewer.importing.reading import Input, Problem, find_input, stamp_of
from fundus_viewer.progress import Progress, silent
from fundus_viewer.study import handled
from fundus_viewer.study.handled import Handled
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.ingest.draft import Draft, Row, Vessels
from fundus_viewer.workflows.ingest.importer import GUESSED, import_input, learn_day_order
from fundus_viewer.workflows.ingest.preview import Preview, preview_input
from fundus_viewer.workflows.ingest.treatments import import_treatments
from fundus_viewer.workflows.ingest.unseen import mark_unseen
from fundus_viewer.workflows.ingest.volumes import NO_IMAGE


@dataclass(frozen=True)
class Batch:
    folder: Path
    quiet: Mapping[Path, FileState]
    """Every file that has stopped changing."""
    due: frozenset[Path]
    """Those of them that are to be looked at."""


@dataclass(frozen=True)
class Pending:
    """A file that is not finished with."""

    file: str
    waiting: int = 0
    """How many of its images wait for a reader."""
    problem: str | None = None


@dataclass(frozen=True)
class Taken:
    visits: list[int] = field(default_factory=list)
    pending: dict[Path, Pending] = field(default_factory=dict)
    read: frozenset[Path] = frozenset()
    """The files that `pending` speaks for."""
    again: frozenset[Path] = frozenset()
    """The files that could not be read, or that changed meanwhile."""


def is_sheet(path: Path) -> bool:
    return path.name.casefold() in (*visit_sheet.NAMES, *treatment_sheet.NAMES)


def take(study: Study, batch: Batch, progress: Progress = silent) -> Taken:
    source = find_input(batch.folder)
    taken = _take_images(study, source, batch, progress)
    sheets = {source.name_of(path): path for path in source.treatment_sheets}
    if batch.due.isdisjoint(sheets.values()):
        return taken
    # A clinic's sheet lists eyes whose images have yet to come, so those rows are no problem here.
    problems = import_treatments(study, source.narrowed(())).problems
    pending = {sheets[file]: Pending(file, problem=problem) for file, problem in problems}
    return replace(taken, pending=taken.pending | pending)


def _take_images(study: Study, source: Input, batch: Batch, progress: Progress) -> Taken:
    due = [file for file in source.paths if _is_due(source, file, batch)]
    marks = {file: _mark(source, file) for file in due}
    files = [file for file in due if not handled.is_recorded(study, Handled.FINISHED, marks[file])]
    if not files:
        return Taken(read=batch.due, again=_changed(batch, file_states(batch.folder)))
    found = preview_input(study, source.narrowed(files), progress)
    changed = _changed(batch, file_states(batch.folder))
    whole = {file for file in files if changed.isdisjoint(_parts(source, file))}

    draft = Draft(found, watched=batch.folder)
    rows = [row for row in draft.rows if row.arrival.image.whole_file in whole]
    rows = [row for row in rows if row.arrival.handled is not Handled.DECLINED]
    clear = _clear_rows(study, draft, rows)
    with_oct = whole.intersection(found.scans)
    imported = import_input(
        study,
        source.narrowed({row.arrival.image.whole_file for row in clear.values()} | with_oct),
        confirmed={file: row.facts for file, row in clear.items()},
        hashes={file: row.arrival.image.hash for file, row in clear.items()},
        progress=progress,
    )

    waiting = Counter(row.arrival.image.whole_file for row in rows if row.file not in clear)
    problems = {_whole_file(source, problem): problem.problem for problem in (*found.problems, *imported.problems)}
    problems |= {file: reason for file, reason in imported.skipped if reason == NO_IMAGE}  # it may yet come
    pending = {file: Pending(file, waiting[file], problems.get(file)) for file in whole & {*waiting, *problems}}
    with study.transaction():
        mark_unseen(study, imported.visits)
        handled.record(study, Handled.FINISHED, [marks[file] for file in whole - pending.keys()])
        _learn(study, found)
    return Taken(
        visits=imported.visits,
        pending={source.paths[file]: one for file, one in pending.items()},
        read=batch.due | {part for file in files for part in _parts(source, file)},
        again=changed | {source.paths[file] for file, one in pending.items() if one.problem},
    )


def _parts(source: Input, file: str) -> list[Path]:
    return [source.paths[file], *source.companions.get(file, ())]


def _is_due(source: Input, file: str, batch: Batch) -> bool:
    parts = _parts(source, file)
    return not batch.due.isdisjoint(parts) and all(part in batch.quiet or not part.exists() for part in parts)


def _mark(source: Input, file: str) -> str:
    """A file that was passed over for its name is read again once a sheet lists it."""
    return f"{stamp_of(source, file)} {file in source.sheet_facts}"


def _changed(batch: Batch, now: Mapping[Path, FileState]) -> frozenset[Path]:
    """The files that were written to, or went away, while they were read. If a sheet did, that is all of them."""
    changed = frozenset(path for path in {*batch.quiet, *now} if batch.quiet.get(path) != now.get(path))
    return changed | frozenset(batch.quiet) if any(map(is_sheet, changed)) else changed


def _whole_file(source: Input, problem: Problem) -> str:
    return problem.file if problem.file in source.paths else problem.file.rpartition("#")[0]


def _clear_rows(study: Study, draft: Draft, rows: list[Row]) -> dict[str, Row]:
    """By file, the images that need no reader."""
    visits = study.all_visits(withdrawn_too=True)
    pictures = {visit.pixels for visit in visits}
    exports = {(visit.file, visit.date) for visit in visits}
    contested = {row.arrival.unlike for row in rows if draft.vessels(row) is Vessels.UNLIKE}
    clear = {}
    for row in rows:
        facts = row.facts
        vessels = draft.vessels(row)
        is_named = row.origins.get("patient") != GUESSED and vessels is Vessels.NOTHING and row.file not in contested
        is_complete = facts.patient and facts.eye and facts.date and facts.modality
        is_repeat = row.arrival.image.hash in pictures or (row.file, facts.date) in exports
        if (is_named or vessels is Vessels.MATCH) and is_complete and not is_repeat and row.arrival.handled is None:
            clear[row.file] = row
            pictures.add(row.arrival.image.hash)
    return clear


def _learn(study: Study, found: Preview) -> None:
    """The bars of the images that wait count too."""
    learn_day_order(study, (arrival.image.day_first for arrival in found.arrivals))
