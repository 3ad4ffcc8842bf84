"""Bring a study of format 1, which release 0.1.0 wrote, to format 2. It runs inside one transaction."""

import json
import secrets
from collections import defaultdict
from typing import Any

import numpy as np

from fundus_viewer.measures.lesion import measure_lesion, peripapillary_mm2
from fundus_viewer.study.derived import Computed, Derived, Purpose
from fundus_viewer.study.frames import Basis, Fovea, Frame
from fundus_viewer.study.inherited import Inherited, inherited_inputs
from fundus_viewer.study.packing import PackedMask, unpack
from fundus_viewer.study.patients import LEAST_SHIFT_DAYS, SHIFT_RANGE_DAYS
from fundus_viewer.study.readings import Outline, Reading, Seal
from fundus_viewer.study.records import (
    FACTS,
    Alignment,
    Change,
    DiscLabel,
    Edit,
    EyeRecord,
    Facts,
    Notes,
    Patient,
    Protocol,
    Run,
    Series,
    Settings,
    Source,
    Visit,
)
from fundus_viewer.study.seals import premises_of
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import FoveaSource, Presence, Status, Target

type Old = dict[str, Any]
"""A record of format 1, with its `id`."""

OLD_TABLES = ("settings", "runs", "series", "visits", "readings", "discs", "evidence", "changes")
OLD_INDEXES = (
    "series_by_patient",
    "visits_by_series",
    "visits_by_file",
    "visits_by_pixels",
    "readings_by_visit",
    "discs_by_visit",
)
NAMING_FIELDS = {"patient", "file", "imported", "header"}
FINGERPRINT_LENGTH = 16


def migrate(study: Study) -> None:
    database = study._database
    for table in OLD_TABLES:
        database.rows(f"ALTER TABLE {table} RENAME TO old_{table}")
    for table in ("readings", "discs"):
        database.rows(f"CREATE INDEX old_{table}_by_visit ON old_{table} (visit)")
    for index in OLD_INDEXES:
        database.rows(f"DROP INDEX {index}")
    database.create_tables()
    _Migration(study).run()
    for table in OLD_TABLES:
        database.rows(f"DROP TABLE old_{table}")


class _Migration:
    """Series, visits, readings and disc labels keep their numbers."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.database = study._database
        self.settings = {key: json.loads(value) for key, value in self.database.rows("SELECT * FROM old_settings")}
        self.runs = {old["id"]: _run(old) for old in self._old("runs")}
        self.series = {old["id"]: old for old in self._old("series")}
        self.patients: dict[str, Patient] = {}

    def _old(self, table: str, where: str = "1", *values: Any) -> list[Old]:
        rows = self.database.rows(f"SELECT id, record FROM old_{table} WHERE {where} ORDER BY id", *values)
        return [json.loads(record) | {"id": number} for number, record in rows]

    def _under(self, prefix: str) -> dict[str, Any]:
        """The settings whose keys begin with a prefix, by the rest of the key."""
        return {key.removeprefix(prefix): value for key, value in self.settings.items() if key.startswith(prefix)}

    def run(self) -> None:
        self._settings()
        self._log()
        self.change = self.database.add(Change, reader=self.study.reader, reason="of a new format", undoable=False)
        by_series = defaultdict(list)
        for old in self._old("visits"):
            by_series[old["series"]].append(old)
        withdrawn = by_series.pop(0, [])
        references = {number: self._series(self.series[number], visits) for number, visits in sorted(by_series.items())}
        for number, reference in references.items():  # a signature rests on the eye's other series too
            self._outlines(self.study.series(number), by_series[number], reference)
        for old in withdrawn:
            self._withdrawn(old)

    def _settings(self) -> None:
        old = self.settings.get("protocol", {})
        protocol = Protocol(
            min_focus_um=max(old.get("min_focus_um", Protocol().min_focus_um), 0),
            whole_series=old.get("whole_series", True),
            locked=_run(old["locked"]) if old.get("locked") else None,
            graders=old.get("graders", ()),
        )
        typed = self._under("typed-mapping/")
        self.database.add(
            Settings,
            protocol=protocol,
            models={method: name for method, name in self._under("model/").items() if name},
            mappings=self._under("mapping/"),
            typed_mappings={key: classes["NIR"] for key, classes in typed.items() if classes},
        )
        self.database.add(
            Notes,
            secret=self.settings.get("secret") or secrets.token_hex(32),
            place=self.settings.get("place"),
            trained=self._under("trained/"),
            training_seconds=self._under("seconds/"),
            erasing=True,  # format 1 left replaced names in its free pages
        )

    def _log(self) -> None:
        """What was there before each change, less the fields that name a patient."""
        for _, time, reader, subject, before in self.database.rows("SELECT * FROM old_changes ORDER BY id"):
            table, _, number = subject.partition(" ")
            if table in ("series", "visits"):
                fields = {name: value for name, value in json.loads(before).items() if name not in NAMING_FIELDS}
            elif subject == "protocol" or subject.startswith(("model/", "mapping/")):
                table = "settings"
                number = 1
                fields = {subject: json.loads(before)}
            else:
                continue
            change = self.database.add(Change, reader=reader, time=time, reason="of a change in 0.1.0", undoable=False)
            self.database.add(Edit, change=change.id, table=table, subject=int(number), before=fields, after={})

    def _held_out(self, kind: str, name: str) -> dict[Target, bool]:
        sides = {target: self.settings.get(f"split/{target}/{kind}", {}) for target in Target}
        return {target: side[name] for target, side in sides.items() if name in side}

    def _patient(self, code: str) -> Patient:
        """With the pseudonym and the shift that earlier exports gave them."""
        if code not in self.patients:
            shift = int(self.study.code_for("shift", code).removeprefix("shift-"), 16)
            self.patients[code] = self.database.add(
                Patient,
                code=code,
                pseudonym=self.study.code_for("patient", code),
                shift_days=LEAST_SHIFT_DAYS + shift % SHIFT_RANGE_DAYS,
                held_out=self._held_out("patients", code),
            )
        return self.patients[code]

    def _adopted(self, number: int | None) -> Run | None:
        """A model that the study had adopted overruled the series' own."""
        run = self.runs[number] if number else None
        if (
            run
            and run.model
            and (self.settings.get(f"model/{run.method}") or run.model not in self.study.model_names())
        ):
            return run.replace(model=None)
        return run

    def _series(self, old: Old, visits: list[Old]) -> int:
        """It gives the reference."""
        patient = self._patient(old["patient"])
        adopted = self._adopted(old["run"])
        series = Series(id=old["id"], patient=patient.id, eye=old["eye"], modality=old["modality"], adopted=adopted)
        self.database.insert(series)
        if old["treatment"] and self.study.eye_record(series) is None:
            treatment = {"stated": [old["treatment"]]}
            self.database.add(EyeRecord, patient=patient.id, eye=series.eye, treatment=treatment)
        earliest = min(visits, key=lambda visit: (visit["date"] or "9999", visit["id"]))
        reference = old["reference"] or earliest["id"]
        for visit in visits:
            decisions = self._landmarks(old, visit, visit is not earliest) if visit["id"] == reference else {}
            if visit["alignment"] and visit["alignment"]["by_hand"] and visit["id"] != reference:
                decisions["by_hand"] = {"other": reference, "matrix": visit["alignment"]["matrix"]}
            self._visit(visit, series, old | visit, decisions)
        return int(reference)

    def _outlines(self, series: Series, visits: list[Old], reference: int) -> None:
        for visit in visits:
            self._readings(visit, series, reference)
        if all(visit["alignment"] for visit in visits):
            self._inherit(series, {visit["id"]: visit for visit in visits}, reference)

    def _landmarks(self, series: Old, reference: Old, pinned: bool) -> dict[str, Any]:
        """Format 1 kept all that held for a series in its reference's pixels."""
        change = self.change.id
        return {
            "fovea": {"change": change, "point": series["fovea"]} if series["fovea_by_hand"] else None,
            "divider": series["divider"] and {"change": change, "line": series["divider"]},
            "pinned": change if pinned else None,
            "calibrated": change if reference["scale"] != reference["imported"]["scale"] else None,
        }

    def _withdrawn(self, old: Old) -> None:
        facts = old["imported"]
        patient = self._patient(facts["patient"])
        series = self.database.add(Series, patient=patient.id, eye=facts["eye"], modality=facts["modality"] or "NIR")
        self._visit(old, series, facts, {"presence": Presence.WITHDRAWN})
        self._readings(old, series, old["id"])

    def _visit(self, old: Old, series: Series, present_facts: Old, decisions: dict[str, Any]) -> None:
        imported = old["imported"]
        source = Source(
            file=old["file"],
            facts=Facts(**imported | {"patient": self.study.code_for("id", imported["patient"] or "")}),
            header_scale=old["header"]["scale"],
            mark_scale=old["seen"]["scale"],
            flags=old["flags"],
        )
        visit = Visit(
            **{
                name: old[name]
                for name in ("id", "pixels", "shape", "date", "scale", "ungradable", "preferred", "comment")
            },
            series=series.id,
            source=source,
            corrected=tuple(fact for fact in FACTS if present_facts[fact] != imported[fact]),
            held_out=self._held_out("images", old["pixels"][:FINGERPRINT_LENGTH]),
            **decisions,
        )
        self.database.insert(visit)
        for label in self._old("discs", "visit = ? AND status != 'proposed'", visit.id):
            disc = PackedMask.of(self._mask("discs", label, visit).unpacked()[0])
            kept = {name: label[name] for name in ("id", "visit", "reader", "time", "status", "box", "circle")}
            self.database.insert(DiscLabel(**kept, mask=self.study.add_mask(visit.id, disc)))
            self.database.save(visit.replace(disc=label["id"]))

    def _mask(self, table: str, old: Old, visit: Visit) -> PackedMask:
        return PackedMask(self.database.value(f"SELECT mask FROM old_{table} WHERE id = ?", old["id"]), visit.shape[1])

    def _disc_in_force(self, visit: Visit) -> Old | None:
        labels = self._old("discs", "visit = ?", visit.id)
        return max(labels, key=lambda label: (label["status"] != "proposed", label["id"]), default=None)

    def _frame(self, reading: Old, series: Series) -> Frame:
        old = reading["frame"]
        by_hand = self.series.get(series.id, {}).get("fovea_by_hand")
        source = FoveaSource.READER if by_hand else FoveaSource.ESTIMATED
        return Frame(**old | {"fovea": old["fovea"] and Fovea(point=old["fovea"], source=source)})

    def _outline(self, reading: Old, visit: Visit) -> Outline:
        mask = self._mask("readings", reading, visit)
        return Outline(
            mask=self.study.add_mask(visit.id, mask),
            area_px=int(np.count_nonzero(mask.unpacked())),
            run=self.runs.get(reading["run"]),
            min_focus_um=self.study.protocol.min_focus_um if reading["run"] else None,
            classes=reading["classes"],
            flags=reading["flags"],
            doubt=reading["doubt"],
            drawn=bool(reading["drawn"]),
        )

    def _readings(self, old_visit: Old, series: Series, reference: int) -> None:
        visit = self.study.visit(old_visit["id"])
        readings = self._old("readings", "visit = ?", visit.id)
        latest = {old["grader"]: old["id"] for old in readings}
        first_reader = next((old["reader"] for old in readings if old["action"] == "agreed"), None)
        agreed = False
        for old in readings:
            if not old["grader"]:  # a consensus was stored, and then measured again; now it is derived
                agreed = old["action"] == "agreed" or (agreed and old["action"] == "remeasure")
            status = Status.PROPOSED if agreed and not old["grader"] else Status(old["status"])
            outline = self._outline(old, visit)
            seal = None
            if status is Status.SIGNED:
                seal = self._seal(old, visit, series, reference, first_reader)
                seal = seal.replace(
                    alignment=Alignment(**(old_visit["alignment"] or {}) | {"matrix": seal.frame.matrix})
                )
            if seal and latest[old["grader"]] == old["id"] and visit.presence is Presence.PRESENT:
                disc = self._disc_in_force(visit)
                digest = disc and PackedMask.of(self._mask("discs", disc, visit).unpacked()[0]).digest
                records = self.study.records(series.id)
                seal = seal.replace(premises=premises_of(records, visit, outline, seal.basis, digest or None))
            kept = {name: old[name] for name in ("id", "visit", "reader", "time", "action", "undo", "redo")}
            fields = kept | {"grader": old["grader"] or None, "status": status, "outline": outline, "seal": seal}
            self.database.insert(Reading.model_validate(fields))

    def _seal(self, old: Old, visit: Visit, series: Series, reference: int, first_reader: str | None) -> Seal:
        frame = self._frame(old, series)
        outline = self._mask("readings", old, visit).unpacked()
        measures = measure_lesion(frame.counted(outline), frame, series.eye)
        disc = self._disc_in_force(visit)
        crescent_px = disc["crescent_px"] if disc and (disc["circle"] or frame.divider) else None
        graders = self.study.protocol.graders
        first = graders[0] if old["grader"] in graders and graders else first_reader
        return Seal(
            reader=old["reader"],
            time=old["time"],
            seat=(0 if old["grader"] == first else 1) if old["grader"] else None,
            measures=measures,
            peripapillary_mm2=peripapillary_mm2(frame, crescent_px, int(np.count_nonzero(outline)) - measures.area_px),
            alignment=Alignment(matrix=frame.matrix),
            frame=frame,
            basis=frame.matrix and Basis(reference=reference, scale=frame.scale, scale_from=None, estimate=None),
            premises=None,
        )

    def _inherit(self, series: Series, visits: dict[int, Old], reference: int) -> None:
        records = self.study.records(series.id)
        readings = {number: self._old("readings", "visit = ?", number) for number in visits}
        if not all(readings.values()):
            return

        def inherited(visit: Visit) -> Computed[Inherited]:
            proposals = self.database.select(
                Reading, "visit = ? AND grader IS NULL AND status = 'proposed' ORDER BY id", visit.id
            )
            disc = self._disc_in_force(visit)
            answers = self.database.rows("SELECT run, planes FROM old_evidence WHERE visit = ?", visit.id)
            run, planes = answers[0] if answers else (None, None)
            value = Inherited(
                reference=reference,
                alignment=visits[visit.id]["alignment"],
                frame=self._frame(readings[visit.id][-1], series),
                proposal=proposals[-1].outline if proposals else None,
                answered_by=self.runs.get(run),
                circle=disc["circle"] if disc else None,
                side=disc["side"] if disc else 0,
                crescent_px=disc["crescent_px"] if disc else 0,
            )
            return Computed(value, self._mask("discs", disc, visit) if disc else None, planes and unpack(planes))

        derived = Derived()
        derived.each(Inherited, inherited_inputs(records), lambda _: map(inherited, records.visits.values()))
        self.study.keep_derived(derived, Purpose.RESULT)


def _run(old: Old) -> Run:
    return Run(method=old["method"], version=old["version"], parameters=old["parameters"], model=old["model"])
