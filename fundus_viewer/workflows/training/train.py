"""Train a model from a study's labels, and put it to the gate. Nothing here changes the model in use."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from fundus_viewer.errors import UserError
from fundus_viewer.importing.folders import Problem
from fundus_viewer.learning.model import Model
from fundus_viewer.learning.training import Training
from fundus_viewer.methods import Example, Target
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.methods.registry import find_method, parameters_of
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.reports import words
from fundus_viewer.study.files import write_whole
from fundus_viewer.study.records import Facts
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import choosing, models, runs
from fundus_viewer.workflows.ingest.importer import opened
from fundus_viewer.workflows.review.disc_labels import any_grey
from fundus_viewer.workflows.training import dataset
from fundus_viewer.workflows.training.acceptance import Verdict, judge, split_for
from fundus_viewer.workflows.training.dataset import LabelledImage
from fundus_viewer.workflows.training.time_left import WithTimeLeft


@dataclass(frozen=True)
class Trained:
    model: Model
    verdict: Verdict | None
    """None where there was no starting model to beat."""
    note: str = ""
    """A sentence, if the processor had to take over from a card."""


@dataclass(frozen=True)
class TrainingPlan:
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
    source: Path, out: Path, plan: TrainingPlan, typed: Facts, training: Training
) -> tuple[Trained, list[Problem]]:
    """The file is not written if the model fails to beat the one that it started from."""
    method = runs.method_for(plan.method, plan.start, plan.target)
    start = plan.start or (method.shipped_model() if plan.from_shipped else None)
    models.check_replaceable(out)
    typed = any_grey(typed) if plan.target is Target.DISC else typed
    with opened(source, typed, part(training.progress, 0, 0.03)) as (study, problems):
        labelled = dataset.collect(study, plan.target, plan.masks, plan.boxes, problems) if plan.labelled else []
        if problems and not (labelled if plan.labelled else study.all_series()):
            raise UserError(": ".join(problems[0]))
        if plan.labelled:
            trained = train_on_labels(study, method, labelled, start, plan.values, training.part(0.03, 1))
        else:
            trained = train_without_labels(study, method, start, plan.values, training.part(0.03, 1))
    if trained.verdict is None or trained.verdict.better:
        write_whole(out, trained.model.to_bytes())
    return trained, problems


def train_on_labels(
    study: Study,
    method: AnyMethod,
    labelled: Sequence[LabelledImage],
    start: Model | None,
    values: Mapping[str, Any],
    training: Training,
) -> Trained:
    if not labelled:
        raise UserError("There are no labels to learn from; correct some outlines, or give masks or boxes.")
    training.progress(0, "Reading labels")
    split = split_for(study, method, start, labelled, start.card.seen) if start else None
    chosen = split.train if split else labelled

    def examples() -> Iterable[Example]:
        return dataset.examples(study, method, each(chosen, part(training.progress, 0, 0.04), "Reading labels"), values)

    model, note = _train(method, examples, values, start, training.part(0.04, 0.92))
    seen = sorted({*(start.card.seen if start else ()), *(one.fingerprint for one in chosen)})
    model = model.described(parent=start and start.hash, data=dataset.in_words(chosen, method.target), seen=tuple(seen))
    if not (start and split):
        return Trained(model, None, note)
    verdict = judge(study, method, start, model, split, part(training.progress, 0.92, 1))
    return Trained(verdict.model, verdict, note)


def train_without_labels(
    study: Study, method: AnyMethod, start: Model | None, values: Mapping[str, Any], training: Training
) -> Trained:
    everything = study.all_series()
    if not everything:
        raise UserError("There are no images to learn from; choose another input.")
    examples = partial(choosing.unlabelled, study, everything, part(training.progress, 0, choosing.PREPARING_SHARE))
    model, note = _train(method, examples, values, start, training.part(choosing.PREPARING_SHARE, 1))
    data = f"{words.quantity(len(study.all_visits()), 'image')} without labels"
    return Trained(model.described(parent=start and start.hash, data=data), None, note)


def _train(
    method: AnyMethod,
    examples: Callable[[], Iterable[Example]],
    values: Mapping[str, Any],
    start: Model | None,
    training: Training,
) -> tuple[Model, str]:
    """With the `note` of a `Trained`. The examples are read again if the processor has to start afresh."""
    from fundus_viewer.learning import devices  # imports torch

    parameters = parameters_of(method, values)
    model = devices.with_processor_in_reserve(
        lambda: method.train(examples(), parameters, start, training), training.device
    )
    return model, devices.failures()


def present_model(study: Study, method: AnyMethod, series: int | None = None) -> Model | None:
    """The model that outlines the series, if that is by this method; else the study's."""
    own = runs.run_for(study, study.series(series)) if series else None
    model = own.model if own and own.run.method == method.name else models.in_use(study, method.name)
    return model and models.with_mappings(study, model)


def fine_tune(study: Study, name: str, series: int | None, progress: Progress) -> Trained:
    """The present model, on the study's labels."""
    method = find_method(name)
    start = present_model(study, method, series)
    if start is None:
        raise UserError(f"There is no {method.title} to fine-tune yet; run it on an eye first.")
    labelled = dataset.labelled_images(study, method.target)
    return train_on_labels(study, method, labelled, start, {}, Training(progress=WithTimeLeft(progress)))


def train_on_study(study: Study, name: str, progress: Progress) -> Trained:
    return train_without_labels(study, find_method(name), None, {}, Training(progress=WithTimeLeft(progress)))


def vet(study: Study, model: Model, progress: Progress = silent) -> Trained:
    """Put a model from elsewhere to the gate, if this study has labels and a model to compare it with."""
    method = find_method(model.card.method)
    present = present_model(study, method)
    labelled = dataset.labelled_images(study, method.target)
    if not (present and labelled):
        return Trained(model, None)
    split = split_for(study, method, present, labelled, {*present.card.seen, *model.card.seen})
    verdict = judge(study, method, present, model, split, progress)
    return Trained(verdict.model, verdict)


def vet_file(study: Study, path: Path, progress: Progress = silent) -> Trained:
    model = Model.load(path)
    method = find_method(model.card.method)
    if not method.learns:
        raise UserError(f"{path.name} is for {method.title}, which uses no model; choose a file made by training.")
    return vet(study, model, progress)
