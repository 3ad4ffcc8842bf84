"""Outline a stack of images that is in no study, and map its classes again without running the method again."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fundus_viewer.arrays import Array, Mask, Pixels
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Modality
from fundus_viewer.progress import Progress, part, silent
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.frames import Frame
from fundus_viewer.study.records import Facts
from fundus_viewer.workflows.analysis import from_arrays, runs
from fundus_viewer.workflows.analysis.findings import Findings
from fundus_viewer.workflows.analysis.outlines import class_map
from fundus_viewer.workflows.analysis.pipeline import Task, analyse

TRAINING_SHARE = 0.8


@dataclass(frozen=True)
class OutlinedImage:
    lesion: Mask
    frame: Frame
    flags: tuple[Flag, ...]
    lesion_classes: tuple[int, ...] | None
    """None for a method that gives the lesion itself."""


@dataclass(frozen=True)
class OutlinedStack:
    task: Task
    """It holds all that has been computed."""
    images: list[OutlinedImage]
    """In the order of the stack."""
    classes: Array | None = None
    """For each image its `class_map`, if the method finds classes."""
    class_counts: tuple[int, ...] = ()

    def mapped(self, classes: Sequence[int], count: int, progress: Progress = silent) -> OutlinedStack:
        """With these of `count` classes as lesion.

        Where the images differ in their number of classes, they are counted from the end where lesion lies.
        """
        modality = self.task.records.series.modality
        mapping = tuple(number if modality is Modality.FAF else number - count for number in classes)
        task = replace(self.task, run=replace(self.task.run, mappings={modality: mapping}))
        return replace(self, task=task, images=_outlined(task, progress))


def outline_stack(
    pixels: Sequence[Pixels],
    dates: Sequence[datetime.date | None] | None,
    facts: Facts,
    name: str,
    values: Mapping[str, Any],
    model: Model | None,
    progress: Progress = silent,
) -> OutlinedStack:
    """The images are visits of one eye."""
    method = runs.method_for(name, model)
    share = TRAINING_SHARE if method.learns and not (model or method.shipped_model()) else 0
    task = from_arrays.task_of(pixels, dates, facts, name, values, model, part(progress, 0, share))
    stack = OutlinedStack(task, _outlined(task, part(progress, share, 1)))
    return stack if stack.images[0].lesion_classes is None else _with_classes(stack)


def _outlined(task: Task, progress: Progress) -> list[OutlinedImage]:
    analysis = analyse(task, progress)
    assert analysis.layout is not None
    images = []
    for visit, proposal in sorted(analysis.proposals.items()):
        placement = analysis.layout.placements[visit]
        flags = placement.flags + proposal.outline.flags
        images.append(OutlinedImage(proposal.mask.unpacked(), placement.frame, flags, proposal.outline.classes))
    return images


def _with_classes(stack: OutlinedStack) -> OutlinedStack:
    task = stack.task
    findings = Findings(task.records, task.derived, task.disc_run, task.images)
    frames = {visit: stack.images[visit - 1].frame for visit in task.records.visits}
    answers = sorted(findings.answers(task.run, frames).items())
    maps = [class_map(answer.unpacked(), findings.field(visit), findings.zone(visit)) for visit, answer in answers]
    return replace(stack, classes=np.stack(maps), class_counts=tuple(answer.value.planes for _, answer in answers))
