"""Who an image belongs to: find, add, rename and merge patients."""

import re
import secrets
from collections import defaultdict
from typing import Any
from unicodedata import normalize

from fundus_viewer.study.changes import Changing
from fundus_viewer.study.records import Facts, Patient

LEAST_SHIFT_DAYS = 366
SHIFT_RANGE_DAYS = 3287
"""A pseudonymised export moves a patient's dates back by one to ten years."""


def folded(text: str) -> str:
    """An ID in any letter case is the same ID."""
    return normalize("NFKC", text).casefold().strip()


def _name_parts(name: str) -> frozenset[str]:
    """The same whatever the order, the letter case, the accents and the separators."""
    return frozenset(re.findall(r"\w+", re.sub(r"[\u0300-\u036f]", "", normalize("NFKD", name.casefold()))))


def may_be(patient: Patient, facts: Facts) -> bool:
    """One ID under two issuers, names or birth dates is two people. What is unknown contradicts nothing."""
    if patient.issuer and facts.issuer and folded(patient.issuer) != folded(facts.issuer):
        return False
    if patient.birth_date and facts.birth_date and patient.birth_date != facts.birth_date:
        return False
    if patient.name and facts.name:
        shorter, longer = sorted(map(_name_parts, (patient.name, facts.name)), key=len)
        return shorter <= longer
    return True


def _details(facts: Facts) -> dict[str, Any]:
    return {"issuer": facts.issuer, "name": facts.name, "birth_date": facts.birth_date}


class PatientIndex:
    """The study's patients by ID, for one change."""

    def __init__(self, change: Changing) -> None:
        self._change = change
        self._by_code: dict[str, dict[int, Patient]] = defaultdict(dict)
        for patient in change.study.patients():
            self._enter(patient)

    def _enter(self, patient: Patient) -> Patient:
        self._by_code[folded(patient.code)][patient.id] = patient
        return patient

    def find(self, facts: Facts) -> Patient | None:
        """Where the facts fit several patients, only one with no further details is taken."""
        assert facts.patient
        fitting = [patient for patient in self._by_code[folded(facts.patient)].values() if may_be(patient, facts)]
        if len(fitting) > 1:
            fitting = [one for one in fitting if all(getattr(one, k) == v for k, v in _details(facts).items())]
        return min(fitting, key=lambda patient: patient.code != facts.patient, default=None)

    def find_or_add(self, facts: Facts) -> Patient:
        patient = self.find(facts)
        if patient is None:
            pseudonym = f"patient-{secrets.token_hex(5)}"
            shift = LEAST_SHIFT_DAYS + secrets.randbelow(SHIFT_RANGE_DAYS)
            fields = {"code": facts.patient, "pseudonym": pseudonym, "shift_days": shift, **_details(facts)}
            return self._enter(self._change.add(Patient, **fields))
        news = {name: value for name, value in _details(facts).items() if value and not getattr(patient, name)}
        return self._enter(self._change.update(patient, **news)) if news else patient

    def rename(self, patient: Patient, **details: Any) -> Patient:
        """The old ID and name stay nowhere in the database."""
        study = self._change.study
        self._by_code[folded(patient.code)].pop(patient.id, None)
        study.forget_files(study.visits_of(patient.id))
        return self._enter(self._change.update(patient, **details))
