"""What there is to learn from, and which part of it is held out to judge a model."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from fundus_viewer.errors import UserError
from fundus_viewer.importing.folders import Problem
from fundus_viewer.learning.model import Model
from fundus_viewer.measures.lesion import counted
from fundus_viewer.methods import Example, Prompts, Scan, Target
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.study.records import Box, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import DiscStatus, Status
from fundus_viewer.workflows import discs, preparing
from fundus_viewer.workflows.masks import MaskFolder

HELD_SHARE = 4
"""One in so many patients is held out."""


@dataclass(frozen=True)
class Lesson:
    """A labelled image. Without `masks` or `box`, the label is the study's own."""

    visit: Visit
    patient: str
    exact: bool = True
    masks: MaskFolder | None = None
    box: Box | None = None

    @property
    def fingerprint(self) -> str:
        """Of the image. A model's card lists those that it has learned from."""
        return self.visit.pixels[:16]


class Scope(StrEnum):
    """How far a verdict holds."""

    PATIENTS = "on patients that neither model has learned from"
    VISITS = "on this patient's other visits, so the result holds for this eye alone"
    PREVIEW = "on the very images that it learned from, so this is only a preview"


class Split(NamedTuple):
    train: list[Lesson]
    test: list[Lesson]
    scope: Scope


def in_study(study: Study, target: Target) -> list[Lesson]:
    """Corrected and signed visits, with or without lesion; or the readers' disc labels."""
    patients = {series.id: series.patient for series in study.all_series()}
    if target is Target.DISC:
        latest = "SELECT visit, status, max(id) FROM discs WHERE status != 'proposed' GROUP BY visit"
    else:
        latest = "SELECT visit, status, max(id) FROM readings WHERE grader = '' GROUP BY visit"
    labelled = [
        (study.visit(number), status) for number, status, _ in study.database.rows(latest) if status != Status.PROPOSED
    ]
    return [
        Lesson(visit, patients[visit.series], status != DiscStatus.WEAK)
        for visit, status in labelled
        if visit.series and not (visit.ungradable and target is Target.ATROPHY)
    ]


def collect(
    study: Study, target: Target, masks: Path | None, boxes: Path | None, problems: list[Problem]
) -> list[Lesson]:
    """Masks win over boxes, and those over the study's own labels. What cannot be used joins `problems`."""
    lessons = {lesson.visit.id: lesson for lesson in in_study(study, target)}
    by_file, unknown = discs.boxes_for(study, boxes, problems) if boxes else ({}, [])
    folder, problems[:] = masks and MaskFolder(masks), problems + unknown
    for visit in study.all_visits() if folder or by_file else []:
        patient = study.series(visit.series).patient
        try:
            if folder and folder.read(visit.file, visit.shape):
                lessons[visit.id] = Lesson(visit, patient, masks=folder)
            elif (box := by_file.get(visit.file)) and not (visit.id in lessons and lessons[visit.id].exact):
                discs.outline_disc(discs.plain_scan(study, visit), Prompts(box=box))
                lessons[visit.id] = Lesson(visit, patient, exact=False, box=box)
        except UserError as error:
            problems.append(Problem(visit.file, str(error)))
    return list(lessons.values())


def examples(
    study: Study, method: AnyMethod, lessons: Iterable[Lesson], box_values: Mapping[str, Any] | None = None
) -> Iterator[Example]:
    """In the lessons' order, read only as they are asked for."""
    for series, group in groupby(lessons, key=lambda lesson: lesson.visit.series):
        scans = preparing.prepared_scans(study, study.series(series), light=True) if method.evens_light else {}
        for lesson in group:
            scan = scans.get(lesson.visit.id) or discs.plain_scan(study, lesson.visit)
            yield example_of(study, method.target, lesson, scan, box_values)


def example_of(
    study: Study, target: Target, lesson: Lesson, scan: Scan, box_values: Mapping[str, Any] | None = None
) -> Example:
    visit = lesson.visit
    if lesson.masks and (truth := lesson.masks.read(visit.file)):
        return Example(scan, truth.outline, truth.unsure)
    if lesson.box:
        return Example(scan, discs.outline_disc(scan, Prompts(box=lesson.box), box_values)[0], exact=False)
    if target is Target.DISC and (label := study.disc(visit)):
        return Example(scan, study.disc_masks(label, visit)[0], exact=lesson.exact)
    reading = study.reading(visit, "")
    assert reading is not None
    return Example(scan, counted(study.outline(reading, visit), reading.frame))


def split(study: Study, target: Target, lessons: Sequence[Lesson], start: Model) -> Split:
    """Each patient's side is stored when first seen and never drawn again.

    A patient that the starting model has learned from is never tested on. With one patient, visits are
    held out in the same way; with one visit, nothing is.
    """
    seen = set(start.card.seen)
    known = {lesson.patient for lesson in lessons if lesson.fingerprint in seen}
    sides = _sides(study, f"split/{target}/patients", Counter(lesson.patient for lesson in lessons), known)
    held, scope = ([sides[lesson.patient] and lesson.patient not in known for lesson in lessons], Scope.PATIENTS)
    if not any(held) or all(held):
        images = [lesson.fingerprint for lesson in lessons]
        sides = _sides(study, f"split/{target}/images", Counter(images), seen)
        held, scope = [sides[image] and image not in seen for image in images], Scope.VISITS
    if not any(held) or all(held):
        return Split(list(lessons), list(lessons), Scope.PREVIEW)
    train, test = ([lesson for lesson, out in zip(lessons, held, strict=True) if out is side] for side in (False, True))
    return Split(train, test, scope)


def _sides(study: Study, key: str, sizes: Counter[str], known: set[str]) -> dict[str, bool]:
    """Whether each name is held out. Newcomers are dealt from the largest, so both sides get some of each size."""
    with study.transaction():
        sides: dict[str, bool] = study.setting(key, {})
        for name in sorted(
            sizes.keys() - sides.keys(),
            key=lambda name: (name not in known, -sizes[name], hashlib.sha256(name.encode()).digest()),
        ):
            sides[name] = name not in known and len(sides) > HELD_SHARE * sum(sides.values())
        if sides != study.setting(key):
            study.set(key, sides)
    return sides
