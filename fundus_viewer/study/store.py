"""A study: one folder with a database, the imported pixels and the models. `changes` is the way to alter it."""

import datetime
import getpass
import hmac
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.study.database import FORMAT_VERSION, Database
from fundus_viewer.study.derived import Derived, Entry, Purpose
from fundus_viewer.study.files import PixelFiles, VolumeFiles
from fundus_viewer.study.packing import PackedMask, unpack
from fundus_viewer.study.readings import Reading
from fundus_viewer.study.records import DiscLabel, EyeRecord, Notes, Patient, Protocol, Series, Settings, Visit
from fundus_viewer.study.series_records import SeriesRecords

DATABASE = "study.sqlite"
IN_SERIES = "SELECT id FROM visits WHERE series = ? AND present"
HAS_VISIT = "EXISTS (SELECT 1 FROM visits WHERE series = series.id AND present)"
LATEST_READINGS = "SELECT max(id) FROM readings WHERE visit IN ({}) GROUP BY visit, grader"


def is_study(folder: Path) -> bool:
    return (folder / DATABASE).is_file()


class Study:
    """An open study. Every change is on the disk when its call returns. Use it from one thread."""

    def __init__(self, folder: Path, reader: str | None = None, create: bool = False) -> None:
        if not is_study(folder):
            _make_folder(folder, create)
        self.folder = folder
        self.reader = reader or getpass.getuser()
        self.pixels = PixelFiles(folder / "pixels")
        self.volumes = VolumeFiles(folder / "volumes")
        self.may_reopen = False
        """Whether the reader has agreed that the change under way reopens signed visits."""
        self._database = Database(folder / DATABASE)
        self.transaction = self._database.transaction
        self.snapshot = self._database.snapshot
        try:
            self._bring_to_format()
            if self.notes.erasing:
                self.finish_erasing()
        except BaseException:
            self.close()
            raise

    def _bring_to_format(self) -> None:
        database = self._database
        if database.version > FORMAT_VERSION:
            raise UserError("This study was saved by a newer Fundus Viewer; update the program to open it.")
        if database.version == FORMAT_VERSION:
            return
        with self.transaction():  # another process may be doing the same; it is waited for
            if database.version == 0:
                if database.value("SELECT count(*) FROM sqlite_master"):
                    raise UserError(f"{database.path} is not a Fundus Viewer study; choose another folder.")
                database.create_tables()
                database.add(Settings)
                database.add(Notes, secret=secrets.token_hex(32))
            if database.version == 1:
                from fundus_viewer.study.format_1 import migrate

                migrate(self)

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def as_reader(self, name: str) -> Iterator[None]:
        usual = self.reader
        self.reader = name
        try:
            yield
        finally:
            self.reader = usual

    @contextmanager
    def reopening(self) -> Iterator[None]:
        """The reader has been asked, and lets changes reopen signed visits."""
        usual = self.may_reopen
        self.may_reopen = True
        try:
            yield
        finally:
            self.may_reopen = usual

    # The study as a whole

    @property
    def settings(self) -> Settings:
        return self._database.get(Settings, 1)

    @property
    def protocol(self) -> Protocol:
        return self.settings.protocol

    @property
    def grader(self) -> str | None:
        """The reader's name if they grade blind, so that they see only their own work."""
        return self.reader if self.reader in self.protocol.graders else None

    @property
    def notes(self) -> Notes:
        return self._database.get(Notes, 1)

    def note(self, **fields: Any) -> None:
        with self.transaction():
            self._database.save(self.notes.replace(**fields))

    def code_for(self, kind: str, text: str) -> str:
        """A digest that is the same throughout this study, and from which the text cannot be read."""
        digest = hmac.digest(bytes.fromhex(self.notes.secret), f"{kind} {text}".encode(), "sha256")
        return f"{kind}-{digest.hex()[:10]}"

    def model_path(self, name: str) -> Path:
        return self.folder / "models" / f"{name}.safetensors"

    def model_names(self) -> list[str]:
        return sorted(path.stem for path in (self.folder / "models").glob("*.safetensors"))

    def finish_erasing(self) -> None:
        """Remove the images and volumes that no visit names, and write the database anew without its free pages."""
        with self.transaction():
            self.pixels.keep_only({name for (name,) in self._database.rows("SELECT pixels FROM visits")})
            volumes = self._database.rows("SELECT json_extract(record, '$.oct.volume') FROM visits")
            self.volumes.keep_only({name for (name,) in volumes})
        self._database.rows("VACUUM")
        self.note(erasing=False)

    # Patients, series and visits

    def patient(self, number: int) -> Patient:
        return self._database.get(Patient, number)

    def patients(self) -> list[Patient]:
        """Those with an image, withdrawn or not."""
        return self._database.select(
            Patient, "id IN (SELECT patient FROM series WHERE id IN (SELECT series FROM visits))"
        )

    def revision(self, patient: int) -> int | None:
        """It rises whenever anything changes that the patient's results rest on. None once they are deleted."""
        number: int | None = self._database.value("SELECT revision FROM patients WHERE id = ?", patient)
        return number

    def eye_record(self, series: Series) -> EyeRecord | None:
        return self._database.first(EyeRecord, "patient = ? AND eye IS ?", series.patient, series.eye)

    def series(self, number: int) -> Series:
        return self._database.get(Series, number)

    def all_series(self, patient: int | None = None) -> list[Series]:
        """Those with a visit, in the order of their patients' IDs."""
        if patient is not None:
            return self._database.select(Series, f"patient = ? AND {HAS_VISIT} ORDER BY id", patient)
        code = "(SELECT json_extract(record, '$.code') FROM patients WHERE id = patient)"
        return self._database.select(Series, f"{HAS_VISIT} ORDER BY {code}, patient, id")

    def visit(self, number: int) -> Visit:
        return self._database.get(Visit, number)

    def find_visit(self, number: int | None) -> Visit | None:
        """None if it has been deleted or withdrawn."""
        return self._database.first(Visit, "id = ? AND present", number)

    def visits(self, series: int) -> list[Visit]:
        """By date; those without one follow in the order of import."""
        visits = self._database.select(Visit, "series = ? AND present", series)
        return sorted(visits, key=lambda visit: (visit.date or datetime.date.max, visit.id))

    def all_visits(self, withdrawn_too: bool = False) -> list[Visit]:
        return self._database.select(Visit, "present OR ? ORDER BY id", withdrawn_too)

    def visits_of(self, patient: int) -> list[Visit]:
        """Withdrawn ones too."""
        return self._database.select(Visit, "series IN (SELECT id FROM series WHERE patient = ?) ORDER BY id", patient)

    def visits_with(self, pixels: str) -> list[Visit]:
        return self._database.select(Visit, "pixels = ? ORDER BY id", pixels)

    def has_lost(self, pixels: str) -> bool:
        """Whether a visit names an image whose file is gone."""
        return not self.pixels.path(pixels).exists() and bool(self.visits_with(pixels))

    def siblings(self, series: Series) -> list[Series]:
        """The same eye in its other modalities. An unknown eye has none."""
        same_eye = "patient = ? AND id != ? AND json_extract(record, '$.eye') = ?"
        return self._database.select(
            Series, f"{same_eye} AND {HAS_VISIT} ORDER BY id", series.patient, series.id, series.eye
        )

    def records(self, number: int) -> SeriesRecords:
        with self.snapshot():
            own = self._own_records(number)
            siblings = tuple(self._own_records(one.id) for one in self.siblings(own.series))
        return replace(own, siblings=siblings) if siblings else own

    def _own_records(self, number: int) -> SeriesRecords:
        database = self._database
        with self.snapshot():
            series = self.series(number)
            visits = {visit.id: visit for visit in self.visits(number)}
            eye = self.eye_record(series)
            readings = database.select(Reading, f"id IN ({LATEST_READINGS.format(IN_SERIES)})", number)
            labels = database.select(DiscLabel, "id IN (SELECT disc FROM visits WHERE series = ? AND present)", number)
            digests = [(reading.visit, reading.outline.mask) for reading in readings]
            digests += [(label.visit, label.mask) for label in labels]
            return SeriesRecords(
                series=series,
                patient=self.patient(series.patient),
                revision=self.revision(series.patient) or 0,
                settings=self.settings,
                visits=visits,
                treatment=eye and eye.treatment,
                readings={(reading.visit, reading.grader): reading for reading in readings},
                discs={label.visit: label for label in labels},
                masks={(visit, digest): self.mask(visits[visit], digest) for visit, digest in digests},
            )

    # Readings and disc labels

    def reading(self, number: int) -> Reading:
        return self._database.get(Reading, number)

    def latest_reading(self, visit: int, grader: str | None) -> Reading | None:
        return self._database.first(Reading, "visit = ? AND grader IS ? ORDER BY id DESC", visit, grader)

    def all_readings(self, visit: Visit) -> list[Reading]:
        return self._database.select(Reading, "visit = ? ORDER BY id", visit.id)

    def history(self, visit: Visit) -> list[Reading]:
        """Every version that this reader may see, oldest first."""
        grader = self.grader
        return [reading for reading in self.all_readings(visit) if grader in (None, reading.grader)]

    def reviewed_series(self) -> list[int]:
        """The series in which a reader has worked on an outline."""
        sql = "SELECT DISTINCT series FROM visits WHERE present AND id IN (SELECT visit FROM readings) ORDER BY series"
        return [series for (series,) in self._database.rows(sql)]

    def disc_label(self, visit: Visit) -> DiscLabel | None:
        return self._database.first(DiscLabel, "id = (SELECT disc FROM visits WHERE id = ?)", visit.id)

    def mask(self, visit: Visit, digest: str) -> PackedMask:
        blob = self._database.value("SELECT mask FROM masks WHERE visit = ? AND digest = ?", visit.id, digest)
        if blob is None:
            raise UserError(f"An outline of {visit.file} is missing from the study; restore it from a backup.")
        return PackedMask(blob, visit.shape[1])

    def add_mask(self, visit: int, mask: PackedMask) -> str:
        self._database.rows("INSERT OR IGNORE INTO masks VALUES (?, ?, ?)", visit, mask.digest, mask.blob)
        return mask.digest

    # What is known of files

    def recall_file(self, stamp: str) -> str | None:
        record: str | None = self._database.value("SELECT record FROM files WHERE stamp = ?", stamp)
        return record

    def remember_files(self, records: Mapping[str, str]) -> None:
        """By stamp. Those that no visit names any more are forgotten."""
        with self.transaction():
            for stamp, record in records.items():
                self._database.rows("INSERT OR IGNORE INTO files VALUES (?, ?)", stamp, record)
            self._database.rows("DELETE FROM files WHERE stamp NOT IN (SELECT stamp FROM visits WHERE stamp NOT NULL)")

    def forget_files(self, visits: Iterable[Visit]) -> None:
        """What was learned from a file includes whose it is."""
        for visit in visits:
            self._database.rows("DELETE FROM files WHERE stamp = ?", visit.source.stamp)

    # What is derived

    def derived(self, records: SeriesRecords, to_compute: bool) -> Derived:
        """Of a series and its siblings. Planes of probabilities are large, and are loaded only to compute with."""
        sql = f"SELECT visit, key, kind, record, mask, {'planes' if to_compute else 'NULL'} FROM derived"
        derived = Derived(may_compute=to_compute, revisions={records.patient.id: records.revision})
        for one in (records, *records.siblings):
            rows = self._database.rows(f"{sql} WHERE visit IN ({IN_SERIES})", one.series.id)
            for visit, key, kind, record, blob, planes in rows:
                if visit in one.visits:
                    mask = None if blob is None else PackedMask(blob, one.visits[visit].shape[1])
                    derived.entries[visit, key] = Entry(kind, record, mask, planes)
        return derived

    def derived_for(self, purpose: Purpose) -> Derived:
        """Every visit's results of one purpose, which must be small and have no mask."""
        rows = self._database.rows("SELECT visit, key, kind, record, planes FROM derived WHERE purpose = ?", purpose)
        return Derived({(visit, key): Entry(kind, record, None, planes) for visit, key, kind, record, planes in rows})

    def planes(self, visit: int, key: str) -> Array | None:
        blob = self._database.value("SELECT planes FROM derived WHERE visit = ? AND key = ?", visit, key)
        return None if blob is None else unpack(blob)

    def keep_derived(self, derived: Derived, purpose: Purpose) -> None:
        """Store what a computation used, in place of what the last one of that purpose did.

        Each result is found only by its own inputs, so adding one is safe whatever has changed meanwhile.
        But a computation that a change has overtaken removes nothing: a later one may have stored its results.
        """
        database = self._database
        with self.transaction():
            overtaken = any(self.revision(patient) != number for patient, number in derived.revisions.items())
            for visit in {visit for visit, _ in derived.used}:
                used = {key for owner, key in derived.used if owner == visit}
                kept = dict(database.rows("SELECT key, purpose FROM derived WHERE visit = ?", visit))
                for key, kept_for in kept.items():
                    if key not in used and kept_for == purpose and not overtaken:
                        database.rows("DELETE FROM derived WHERE visit = ? AND key = ?", visit, key)
                    elif key in used and kept_for == Purpose.LOOK and purpose is Purpose.RESULT:
                        database.rows("UPDATE derived SET purpose = ? WHERE visit = ? AND key = ?", purpose, visit, key)
                for key in used - kept.keys():
                    kind, record, mask, planes = derived.entries[visit, key]
                    sql = "INSERT INTO derived SELECT id, ?, ?, ?, ?, ?, ? FROM visits WHERE id = ?"
                    database.rows(sql, key, kind, purpose, record, mask and mask.blob, planes, visit)
            for patient in derived.revisions if derived.new else ():
                database.rows("UPDATE patients SET derived_revision = derived_revision + 1 WHERE id = ?", patient)


def _make_folder(folder: Path, create: bool) -> None:
    if not create:
        raise UserError(f"{folder} is not a study; choose a folder that holds {DATABASE}.")
    folder.mkdir(parents=True, exist_ok=True)
    holds_files = any(not entry.name.startswith(".") for entry in folder.iterdir())
    if holds_files and not is_study(folder):  # another process may just have made it
        raise UserError(f"{folder} holds other files; choose a new or empty folder for the study.")
