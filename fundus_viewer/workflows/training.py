"""Train a model from a study's labels, and put it to the gate. Nothing here changes the model in use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fundus_viewer.errors import UserError
from fundus_viewer.imaging.basics import eight_bit
from fundus_viewer.importing.folders import Problem
from fundus_viewer.learning.model import Model
from fundus_viewer.learning.training import Training
from fundus_viewer.methods import Target
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.methods.registry import find_method, parameters_of
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.reports import words
from fundus_viewer.reports.tables import Row
from fundus_viewer.study.files import as_png, write_whole
from fundus_viewer.study.records import Facts
from fundus_viewer.study.store import Study
from fundus_viewer.workflows import choosing, lessons, models
from fundus_viewer.workflows.discs import any_grey
from fundus_viewer.workflows.exporting import mask_png
from fundus_viewer.workflows.gate import Verdict, judge
from fundus_viewer.workflows.intake import opened
from fundus_viewer.workflows.lessons import Lesson
from fundus_viewer.workflows.output import Output
from fundus_viewer.workflows.privacy import Pseudonyms


@dataclass(frozen=True)
class Trained:
    model: Model
    verdict: Verdict | None
    """None where there was no starting model to beat."""


@dataclass(frozen=True)
class Course:
    """What to train, and on what."""

    method: str | None
    target: Target
    start: Model | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
    labelled: bool = True
    masks: Path | None = None
    boxes: Path | None = None
    from_shipped: bool = False
    """Without `start`, begin from the method's shipped model instead of from nothing."""


def train_to_file(
    source: Path, out: Path, course: Course, typed: Facts, training: Training
) -> tuple[Trained, list[Problem]]:
    """The file is not written if the model fails to beat the one that it started from."""
    method = choosing.method_for(course.method, course.start, course.target)
    start = course.start or (method.shipped_model() if course.from_shipped else None)
    models.check_replaceable(out)
    with opened(
        source, any_grey(typed) if course.target is Target.DISC else typed, part(training.progress, 0, 0.03)
    ) as (study, problems):
        taught = lessons.collect(study, course.target, course.masks, course.boxes, problems) if course.labelled else []
        if problems and not (taught if course.labelled else study.all_series()):
            raise UserError(": ".join(problems[0]))
        if course.labelled:
            trained = train_on_labels(study, method, taught, start, course.values, training.part(0.03, 1))
        else:
            trained = train_without_labels(study, method, start, course.values, training.part(0.03, 1))
    if trained.verdict is None or trained.verdict.better:
        write_whole(out, trained.model.to_bytes())
    return trained, problems


def in_words(taught: Sequence[Lesson], target: Target) -> str:
    patients = words.counted(len({lesson.patient for lesson in taught}), "patient")
    exact = sum(lesson.exact for lesson in taught)
    if target is Target.ATROPHY:
        return f"{words.counted(exact, 'corrected visit')} of {patients}"
    return f"{words.counted(len(taught) - exact, 'box')} and {words.counted(exact, 'true outline')} of {patients}"


def train_on_labels(
    study: Study,
    method: AnyMethod,
    taught: Sequence[Lesson],
    start: Model | None,
    values: Mapping[str, Any],
    training: Training,
) -> Trained:
    if not taught:
        raise UserError("There are no labels to learn from; correct some outlines, or give masks or boxes.")
    split = lessons.split(study, method.target, taught, start) if start else None
    chosen = split.train if split else taught
    examples = lessons.examples(study, method, each(chosen, part(training.progress, 0, 0.04), "Reading labels"), values)
    model = method.train(examples, parameters_of(method, values), start, training.part(0.04, 0.92))
    seen = sorted({*(start.card.seen if start else ()), *(lesson.fingerprint for lesson in chosen)})
    model = model.described(parent=start and start.hash, data=in_words(chosen, method.target), seen=tuple(seen))
    if not (start and split):
        return Trained(model, None)
    verdict = judge(study, method, start, model, split, part(training.progress, 0.92, 1))
    return Trained(verdict.model, verdict)


def train_without_labels(
    study: Study, method: AnyMethod, start: Model | None, values: Mapping[str, Any], training: Training
) -> Trained:
    everything = study.all_series()
    if not everything:
        raise UserError("There are no images to learn from; choose another input.")
    examples = choosing.unlabelled(study, everything, part(training.progress, 0, 0.15))
    model = method.train(examples, parameters_of(method, values), start, training.part(0.15, 1))
    data = f"{words.counted(len(study.all_visits()), 'image')} without labels"
    return Trained(model.described(parent=start and start.hash, data=data), None)


def present_model(study: Study, method: AnyMethod, series: int | None = None) -> Model | None:
    """The model in use or, for a method that has none, the one that outlined the series."""
    model, number = models.in_use(study, method.name), series and study.series(series).run
    if model is None and number and study.run(number).method == method.name:
        model = models.of_run(study, study.run(number))
    return model and models.with_mappings(study, model)


def vet(study: Study, model: Model, progress: Progress = silent) -> Trained:
    """Put a model from elsewhere to the gate, if this study has labels and a model to compare it with."""
    method = find_method(model.card.method)
    present, taught = present_model(study, method), lessons.in_study(study, method.target)
    if not (present and taught):
        return Trained(model, None)
    either = present.described(seen=(*present.card.seen, *model.card.seen))
    verdict = judge(study, method, present, model, lessons.split(study, method.target, taught, either), progress)
    return Trained(verdict.model, verdict)


def export_job(study: Study, method: AnyMethod, folder: Path, progress: Progress = silent) -> str:
    """Write the training side's images and labels without identifiers, and give the command that trains on them.

    The held-out patients stay here, to judge the model when it comes back.
    """
    start, taught = present_model(study, method), lessons.in_study(study, method.target)
    if not (taught and start and method.shipped_model()):
        raise UserError("A training job needs corrections or disc labels, and the atrophy or disc network.")
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} holds other files, which may name patients; choose a new or empty folder.")
    chosen, names = lessons.split(study, method.target, taught, start).train, Pseudonyms(study)
    command = f"fundus-viewer train {method.target} . --masks masks --model start.safetensors --out trained.safetensors"
    with Output(folder, ()) as output:
        for lesson, example in zip(
            each(chosen, progress, "Exporting"), lessons.examples(study, method, chosen), strict=True
        ):
            assert example.outline is not None
            file, field = names.file(lesson.patient, lesson.visit), example.scan.field
            pixels = np.where(np.atleast_3d(field.mask), np.atleast_3d(eight_bit(example.scan.pixels)), 0)[field.box]
            files = {file: as_png(pixels.squeeze()), f"masks/{file}": mask_png(example.outline[field.box].copy())}
            row: Row = {
                "file": file,
                "patient": names.code("patient", lesson.patient),
                "modality": example.scan.modality,
            }
            output.write(file, files, {"visits.csv": [row]})
        # The card carries what the job holds, so that the model that comes back is never judged on it.
        seen = tuple(sorted({*start.card.seen, *(lesson.fingerprint for lesson in chosen)}))
        notes = f"Run this in this folder, then import trained.safetensors in the Train tab:\n\n{command}\n"
        output.write(
            "job", {"start.safetensors": start.described(seen=seen).to_bytes(), "README.txt": notes.encode()}, {}
        )
        output.finish({"visits.csv": ("file", "patient", "modality")})
    return command
