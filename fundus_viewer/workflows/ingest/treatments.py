"""Give each eye the injections that the input's sheets list."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from fundus_viewer.errors import UserError, explain
from fundus_viewer.importing.folders import Input, Problem, readable
from fundus_viewer.importing.treatment_sheet import Listed, read_treatments
from fundus_viewer.study import filing
from fundus_viewer.study.changes import Changing, changing
from fundus_viewer.study.patients import folded
from fundus_viewer.study.records import EyeRecord, Injection, Series, Treatment
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Eye

NO_EYE = "there are no images of that patient's eye, so {} left out; check the ID and the eye"
NAMESAKES = "several patients have that ID, so {} left out; enter the treatment in the window"


class Injected(NamedTuple):
    added: int
    known: int
    """The injections of the sheets that the study had met before."""
    problems: list[Problem]


def import_treatments(study: Study, source: Input, mirror: bool = False) -> Injected:
    """Add what no sheet has brought before, so that what a reader has deleted stays away.

    With `mirror`, what a sheet brought and no longer lists is taken back, unless one cannot be read.
    """
    if not (source.treatment_sheets or mirror):
        return Injected(0, 0, [])
    sheets, problems = _read(source)
    take_back = mirror and not problems
    with changing(study, "a sheet of treatments was imported", undoable=False) as change:
        eyes = _Eyes(study)
        wanted: dict[tuple[int, Eye | None], list[Injection]] = defaultdict(list)
        for file, rows in sheets.items():
            unmatched = defaultdict(list)
            for row in rows:
                series = eyes.series_of(row)
                if isinstance(series, Series):
                    wanted[series.patient, series.eye].append(row.injection)
                elif source.is_whole or series == NAMESAKES:
                    unmatched[folded(row.patient), row.eye, series].append(row.line)
            problems += [_problem(file, lines, why) for (_, _, why), lines in unmatched.items()]
        records = {(record.patient, record.eye): record for record in filing.eye_records(study)}
        for patient, eye in wanted.keys() - records.keys():
            records[patient, eye] = change.add(EyeRecord, patient=patient, eye=eye)
        added = sum(_follow(change, record, wanted.get(key, []), take_back) for key, record in records.items())
    return Injected(added, sum(map(len, wanted.values())) - added, problems)


def injections_in(path: Path, study: Study, series: Series) -> list[Injection]:
    """Those that a sheet lists for one eye. Nothing is stored."""
    code = folded(study.patient(series.patient).code)
    rows = [row for row in read_treatments(path) if (folded(row.patient), row.eye) == (code, series.eye)]
    if not rows:
        raise UserError(f"{path.name} lists no injection for this patient's eye; check the ID and the eye in it.")
    return [row.injection for row in rows]


def _read(source: Input) -> tuple[dict[str, list[Listed]], list[Problem]]:
    sheets = {}
    problems = []
    for path in source.treatment_sheets:
        try:
            sheets[source.name_of(path)] = read_treatments(path)
        except (UserError, OSError) as error:
            problems.append(
                Problem(source.name_of(path), f"{readable(explain(error))} No injection was taken from it.")
            )
    return sheets, problems


def _problem(file: str, lines: Sequence[int], why: str) -> Problem:
    """It names no patient."""
    if len(lines) == 1:
        return Problem(file, f"Line {lines[0]}: {why.format('the injection was')}.")
    return Problem(file, f"Line {lines[0]} and {len(lines) - 1:,} more: {why.format('the injections were')}.")


class _Eyes:
    """A study's eyes, by their patients' IDs."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._series = {(series.patient, series.eye): series for series in study.all_series()}
        present = {patient for patient, _ in self._series}
        self._by_code = _grouped((folded(one.code), one.id) for one in study.patients() if one.id in present)

    @cached_property
    def _by_imported_code(self) -> dict[str, set[int]]:
        """A reader may have corrected an ID that the input still has."""
        patients = {series.id: series.patient for series in self._study.all_series()}
        return _grouped((one.source.facts.patient or "", patients[one.series]) for one in self._study.all_visits())

    def series_of(self, row: Listed) -> Series | str:
        """Or why there is none."""
        patients = self._by_code.get(folded(row.patient))
        patients = patients or self._by_imported_code.get(self._study.code_for("id", row.patient), set())
        if len(patients) > 1:
            return NAMESAKES
        return self._series.get((min(patients), row.eye), NO_EYE) if patients else NO_EYE


def _grouped(pairs: Iterable[tuple[str, int]]) -> dict[str, set[int]]:
    groups = defaultdict(set)
    for key, number in pairs:
        groups[key].add(number)
    return groups


def _follow(change: Changing, eye: EyeRecord, listed: Sequence[Injection], take_back: bool) -> int:
    """How many injections were added."""
    treatment = eye.treatment or Treatment()
    gone = {one.key for one in eye.imported} - {one.key for one in listed} if take_back else set()
    kept = [one for one in treatment.injections if one.key not in gone]
    imported = [one for one in eye.imported if one.key not in gone]
    met = {one.key for one in (*kept, *imported)}
    treatment = treatment.replace(injections=[*kept, *(one for one in listed if one.key not in met)])
    new = [one for one in treatment.injections if one.key not in met]
    if new or gone:
        change.update(eye, treatment=treatment.or_none(), imported=[*imported, *new])
    return len(new)
