"""What a reader makes of a preview: the images to take, and their facts. It needs no display."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from fundus_viewer.errors import UserError
from fundus_viewer.importing.reading import find_input
from fundus_viewer.progress import Progress, silent
from fundus_viewer.study import handled
from fundus_viewer.study.handled import Handled
from fundus_viewer.study.patients import folded
from fundus_viewer.study.records import Facts
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.ingest.importer import GUESSED, PATIENT_DETAILS, Imported, import_input
from fundus_viewer.workflows.ingest.matching import KnownEye, is_patient
from fundus_viewer.workflows.ingest.preview import Arrival, Preview


class Vessels(Enum):
    """What an image's vessels say about the eye that it is filed under."""

    NOTHING = auto()
    MATCH = auto()
    OFFER = auto()
    """They match another eye of the study, and the reader has not answered."""
    MISMATCH = auto()
    """The study has that eye, and they were not matched to it."""
    UNLIKE = auto()
    """They do not match another new image of that eye."""


TO_CHECK = (Vessels.OFFER, Vessels.MISMATCH, Vessels.UNLIKE)
"""The most pressing is first."""


@dataclass
class Row:
    arrival: Arrival
    facts: Facts
    origins: dict[str, str]
    included: bool
    offer_refused: bool = False

    @property
    def file(self) -> str:
        return self.arrival.image.file


@dataclass(frozen=True)
class Decision:
    facts: dict[str, Facts]
    """Of the images to take, by file."""
    hashes: dict[str, str]
    """Of every image that the reader saw."""
    day_first: bool | None = None
    """The reader's answer, if they gave one."""
    for_good: bool = False
    """Whether a watched folder is to stop offering the images that are left out."""


class Draft:
    def __init__(self, preview: Preview, watched: Path | None = None) -> None:
        """`watched` is the watched folder that the images wait in. Its name is no patient's."""
        self.preview = preview
        self.watched = watched
        self.rows = [self._row(arrival) for arrival in preview.arrivals]
        self._by_file = {row.file: row for row in self.rows}
        self._eyes: dict[str, list[KnownEye]] = defaultdict(list)
        for known in preview.eyes:
            self._eyes[folded(known.patient.code)].append(known)
        images = [*preview.known, *(arrival.image for arrival in preview.arrivals)]
        is_proven = any(image.day_first is not None for image in images)
        self.open_dates = [row for row in self.rows if _is_open(row, is_proven)]
        """The rows whose date depends on an order of day and month that this import does not prove."""
        self.day_first = None if is_proven else preview.day_first
        self._answered = False

    def _row(self, arrival: Arrival) -> Row:
        image = arrival.image
        included = arrival.handled is None or self.watched is not None
        row = Row(arrival, image.facts, dict(image.origins), included)
        if self.watched and image.origins["patient"] == GUESSED and image.facts.patient == self.watched.name:
            row.facts = row.facts.replace(patient=None)
            del row.origins["patient"]
        return row

    def edit(self, rows: Iterable[Row], changes: Mapping[str, Any]) -> None:
        for row in rows:
            if changes.get("patient", row.facts.patient) != row.facts.patient:
                own = row.arrival.image.facts
                details = own if changes["patient"] == own.patient else Facts()
                row.facts = row.facts.replace(**details.model_dump(include=set(PATIENT_DETAILS)))
            row.facts = row.facts.replace(**changes)
            row.origins |= dict.fromkeys(changes, "typed")

    # Day or month first

    def example_date(self, day_first: bool) -> datetime.date | None:
        bars = (row.arrival.image.bar for row in self.open_dates)
        return next((bar.date(day_first) for bar in bars if bar), None)

    def answer_order(self, day_first: bool) -> None:
        self.day_first = day_first
        self._answered = True
        for row in self.open_dates:
            if row.arrival.image.bar and row.origins.get("date") != "typed":
                row.facts = row.facts.replace(date=row.arrival.image.bar.date(day_first))
                row.origins["date"] = "bar"

    # Whose eye

    def vessels(self, row: Row) -> Vessels:
        facts = row.facts
        if match := row.arrival.match:
            if is_patient(match.known.patient, facts) and match.known.series.eye in (None, facts.eye):
                return Vessels.MATCH
            if not row.offer_refused:
                return Vessels.OFFER
        if facts.patient is None or facts.eye is None:
            return Vessels.NOTHING
        for known in self._eyes.get(folded(facts.patient), ()):
            is_comparable = (known.series.eye, known.series.modality) == (facts.eye, facts.modality)
            if is_comparable and is_patient(known.patient, facts):
                return Vessels.MISMATCH
        return Vessels.UNLIKE if self.unlike(row) else Vessels.NOTHING

    def unlike(self, row: Row) -> Row | None:
        """The other new image of its eye that it does not match."""
        other = self._by_file.get(row.arrival.unlike or "")
        if other and other.included and _eye_of(other.facts) == _eye_of(row.facts):
            return other
        return None

    @property
    def is_of_one_patient(self) -> bool:
        """Whether nothing suggests otherwise, so that what is typed may hold for all rows."""
        patients = {row.facts.patient for row in self.rows}
        matched = {row.arrival.match and row.arrival.match.known.patient.id for row in self.rows}
        is_mixed = any(self.vessels(row) is Vessels.UNLIKE for row in self.rows)
        return len(patients) == len(matched) == 1 and None not in patients and not is_mixed

    def most_pressing(self, rows: Sequence[Row]) -> Row:
        included = [row for row in rows if row.included] or rows
        return next((row for state in TO_CHECK for row in included if self.vessels(row) is state), included[0])

    def same_offer(self, row: Row, among: Iterable[Row]) -> list[Row]:
        """Those that are offered to the same eye as this one. There are none unless it is offered itself."""

        def offered_eye(one: Row) -> object:
            match = one.arrival.match
            return match and (match.known.patient.id, match.known.series.eye)

        if self.vessels(row) is not Vessels.OFFER:
            return []
        return [one for one in among if self.vessels(one) is Vessels.OFFER and offered_eye(one) == offered_eye(row)]

    def accept_offer(self, rows: Iterable[Row]) -> None:
        for row in rows:
            assert row.arrival.match
            patient, series, _ = row.arrival.match.known
            details = patient.model_dump(include=set(PATIENT_DETAILS))
            row.facts = row.facts.replace(patient=patient.code, **details)
            row.origins["patient"] = "vessels"
            if series.eye not in (None, row.facts.eye):
                row.facts = row.facts.replace(eye=series.eye)
                row.origins["eye"] = "vessels"

    def refuse_offer(self, rows: Iterable[Row]) -> None:
        for row in rows:
            row.offer_refused = True

    # Deciding

    def decide(self, for_good: bool = False) -> Decision:
        """It refuses while a question is open. In a watched folder, an image without a patient goes on waiting."""
        included = [row for row in self.rows if row.included]
        taken = [row for row in included if row.facts.patient] if self.watched else included
        self._check(taken)
        left_out = [row for row in self.rows if not row.included]
        if not (taken or (self.preview.known and not self.watched) or (for_good and left_out)):
            raise UserError("There is nothing to import; tick an image, and give it a patient.")
        hashes = {row.file: row.arrival.image.hash for row in (*taken, *left_out)}
        answer = self.day_first if self._answered else None
        return Decision({row.file: row.facts for row in taken}, hashes, answer, for_good)

    def _check(self, rows: Sequence[Row]) -> None:
        undated = [row for row in self.open_dates if row.facts.date is None and row.origins.get("date") is None]
        if {row.file for row in undated} & {row.file for row in rows}:
            raise UserError("Say whether the day or the month comes first in these dates.")
        if offered := [row for row in rows if self.vessels(row) is Vessels.OFFER]:
            raise UserError(f"{offered[0].file} matches an eye in the study; select it, and say if it is the same eye.")
        if lacking := [row for row in rows if not (row.facts.patient and row.facts.modality)]:
            others = f", as do {len(lacking) - 1:,} more" if lacking[1:] else ""
            raise UserError(
                f"{lacking[0].file} lacks a patient or a kind of image{others}; select it and fill that in."
            )


def _is_open(row: Row, is_proven: bool) -> bool:
    image = row.arrival.image
    by_what_was_learned = not is_proven and image.origins.get("date") == "bar"
    return bool(image.date_choices or (by_what_was_learned and image.bar and len(image.bar.readings) > 1))


def _eye_of(facts: Facts) -> object:
    return folded(facts.patient or ""), facts.eye


def carry_out(
    study: Study, path: Path, decision: Decision, only: Sequence[str] | None = None, progress: Progress = silent
) -> Imported:
    """`only` names the files that were previewed, if not all were."""
    source = find_input(path).narrowed(only)
    imported = import_input(study, source, confirmed=decision.facts, hashes=decision.hashes, progress=progress)
    left_out = [name for file, name in decision.hashes.items() if file not in decision.facts]
    with study.transaction():
        handled.record(study, Handled.DECLINED if decision.for_good else Handled.LEFT_OUT, left_out)
        if decision.day_first is not None and not study.notes.both_orders:
            study.note(day_first=decision.day_first)
    return imported
