"""Which labelled images a model learns from, and which judge it."""

from collections import Counter
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from fundus_viewer.study.changes import changing
from fundus_viewer.study.packing import digest_of
from fundus_viewer.study.records import Patient, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Target
from fundus_viewer.workflows.training.dataset import LabelledImage

HELD_SHARE = 4
"""One in so many patients is held out."""


class Scope(StrEnum):
    """How far a verdict holds."""

    PATIENTS = "on patients that neither model has learned from"
    VISITS = "on this patient's other visits, so the result holds for this eye alone"
    PREVIEW = "on the very images that it learned from, so this is only a preview"


class Split(NamedTuple):
    train: list[LabelledImage]
    test: list[LabelledImage]
    scope: Scope


def split(
    study: Study,
    target: Target,
    labelled: Sequence[LabelledImage],
    judges: Sequence[LabelledImage],
    seen: Collection[str],
) -> Split:
    """Only `judges` are tested on, and only in a modality that others of them teach.

    Each patient's side is stored when first seen and never drawn again. A patient of whom the starting model
    has `seen` an image is never tested on. With one patient, visits are held out in the same way; with one
    visit, nothing is.
    """
    known = {one.series.patient for one in labelled if one.fingerprint in seen}
    sizes = Counter(one.series.patient for one in judges)
    patients = _held_out(study, target, [study.patient(number) for number in sizes], study.patients(), sizes, known)
    by_patient = {one.visit.id for one in labelled if one.series.patient in patients}
    if found := _split_off(by_patient, labelled, judges, Scope.PATIENTS):
        return found
    known = {one.visit.id for one in labelled if one.fingerprint in seen}
    modalities = Counter(one.series.modality for one in judges)
    visits = [study.visit(one.visit.id) for one in judges if modalities[one.series.modality] > 1]
    by_visit = _held_out(study, target, visits, study.all_visits(), Counter(), known)
    return _split_off(by_visit, labelled, judges, Scope.VISITS) or Split(list(labelled), list(judges), Scope.PREVIEW)


def _split_off(
    held: set[int], labelled: Sequence[LabelledImage], judges: Sequence[LabelledImage], scope: Scope
) -> Split | None:
    taught = {one.series.modality for one in judges if one.visit.id not in held}
    test = [one for one in judges if one.visit.id in held and one.series.modality in taught]
    return Split([one for one in labelled if one.visit.id not in held], test, scope) if test else None


def _held_out[Holder: (Patient, Visit)](
    study: Study, target: Target, holders: list[Holder], everyone: list[Holder], sizes: Counter[int], known: set[int]
) -> set[int]:
    """Newcomers are dealt from the largest, so that both sides get some of each size."""
    sides = {one.id: one.held_out[target] for one in everyone if target in one.held_out}
    newcomers = [one for one in holders if one.id not in sides]
    with changing(study, "images were held out from training", undoable=False) as change:
        for one in sorted(newcomers, key=lambda one: (one.id not in known, -sizes[one.id], _shuffled(one))):
            sides[one.id] = one.id not in known and len(sides) > HELD_SHARE * sum(sides.values())
            change.update(one, held_out=one.held_out | {target: sides[one.id]})
    return {number for number, held in sides.items() if held} - known


def _shuffled(holder: Patient | Visit) -> str:
    """An order that is the same whenever the same images are given."""
    return holder.pixels if isinstance(holder, Visit) else digest_of(holder.code)
