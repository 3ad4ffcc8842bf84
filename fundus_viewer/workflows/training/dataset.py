"""What there is to learn from: readers' outlines and disc labels, or masks and boxes from files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from fundus_viewer.errors import UserError
from fundus_viewer.importing.folders import Problem
from fundus_viewer.importing.mask_folders import MaskFolder
from fundus_viewer.methods import Example, Prompts, Scan, Target
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.reports import words
from fundus_viewer.study.consensus import counting_readings
from fundus_viewer.study.packing import PackedMask
from fundus_viewer.study.records import Box, Series, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import DiscStatus
from fundus_viewer.workflows.analysis import renew, results
from fundus_viewer.workflows.review import disc_labels
from fundus_viewer.workflows.review.corrections import plain_scan

FINGERPRINT_LENGTH = 16


@dataclass(frozen=True)
class LabelledImage:
    """Its label is in the study, in a folder of masks, or to be made from a box."""

    visit: Visit
    series: Series
    label: PackedMask | MaskFolder | Box
    exact: bool = True
    """False for an outline that was computed from a box."""
    changed: bool = True
    """False for a method's outline that a reader has only signed."""

    @property
    def fingerprint(self) -> str:
        """Of the image. A model's card lists those that it has learned from."""
        return self.visit.pixels[:FINGERPRINT_LENGTH]


def labelled_images(study: Study, target: Target) -> list[LabelledImage]:
    """Corrected and signed visits, with or without lesion; or the readers' disc labels."""
    if target is Target.DISC:
        return [
            LabelledImage(
                visit, study.series(visit.series), study.mask(visit, label.mask), label.status is not DiscStatus.WEAK
            )
            for visit, label in disc_labels.labels_of(study)
        ]
    found = []
    for records in map(study.records, study.reviewed_series()):
        readings = counting_readings(records, study.derived(records, to_compute=False), None)
        for visit in records.visits.values():
            if (reading := readings.get(visit.id)) and not visit.ungradable:
                found.append(
                    LabelledImage(visit, records.series, records.mask_of(reading), changed=reading.outline.drawn)
                )
    return found


def collect(
    study: Study, target: Target, masks: Path | None, boxes: Path | None, problems: list[Problem]
) -> list[LabelledImage]:
    """Masks win over boxes, and those over the study's own labels. What cannot be used joins `problems`."""
    found = {one.visit.id: one for one in labelled_images(study, target)}
    by_file, unknown = disc_labels.boxes_for(study, boxes, problems)
    problems += unknown
    folder = masks and MaskFolder(masks)
    for visit in study.all_visits() if folder or by_file else []:
        series = study.series(visit.series)
        try:
            if folder and folder.read(visit.file, visit.shape):
                found[visit.id] = LabelledImage(visit, series, folder)
            elif (box := by_file.get(visit.file)) and not (visit.id in found and found[visit.id].exact):
                disc_labels.outline_disc(plain_scan(study, visit), Prompts(box=box))  # it refuses a bad box
                found[visit.id] = LabelledImage(visit, series, box, exact=False)
        except UserError as error:
            problems.append(Problem(visit.file, str(error)))
    return list(found.values())


def examples(
    study: Study, method: AnyMethod, labelled: Iterable[LabelledImage], box_values: Mapping[str, Any] | None = None
) -> Iterator[Example]:
    """In the given order, read only as they are asked for."""
    for series, group in groupby(labelled, key=lambda one: one.series.id):
        scans = renew.prepared_scans(study, series) if method.evens_light else {}
        for one in group:
            yield example_of(
                study, method.target, one, scans.get(one.visit.id) or plain_scan(study, one.visit), box_values
            )


def example_of(
    study: Study, target: Target, one: LabelledImage, scan: Scan, box_values: Mapping[str, Any] | None = None
) -> Example:
    if isinstance(one.label, MaskFolder):
        truth = one.label.read(one.visit.file)
        assert truth is not None
        return Example(scan, truth.outline, truth.unsure)
    if isinstance(one.label, tuple):
        return Example(scan, disc_labels.outline_disc(scan, Prompts(box=one.label), box_values)[0], exact=False)
    outline = one.label.unpacked()
    if target is Target.ATROPHY and any(visit.divider for visit in study.visits(one.series.id)):
        frame = results.measure(results.renewed_state(study, one.series.id, None)).of(one.visit.id).frame
        outline = frame.counted(outline) if frame else outline
    return Example(scan, outline, exact=one.exact)


def name_of(study: Study, one: LabelledImage) -> str:
    """The patient and the day or, without a day, the file."""
    if one.visit.date is None:
        return Path(one.visit.file).name
    return f"{study.patient(one.series.patient).code} · {words.day(one.visit.date)}"


def in_words(labelled: Sequence[LabelledImage], target: Target) -> str:
    patients = words.quantity(len({one.series.patient for one in labelled}), "patient")
    exact = sum(one.exact for one in labelled)
    if target is Target.ATROPHY:
        return f"{words.quantity(exact, 'corrected visit')} of {patients}"
    return f"{words.quantity(len(labelled) - exact, 'box')} and {words.quantity(exact, 'true outline')} of {patients}"
