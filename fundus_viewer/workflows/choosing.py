"""Settle which method, parameters and model a request means, training a model first if it needs one."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fundus_viewer.errors import UserError
from fundus_viewer.learning.model import Model
from fundus_viewer.learning.training import Training
from fundus_viewer.methods import Example, Target
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.methods.registry import DEFAULT_METHOD, find_method, parameters_of
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.study.records import Series
from fundus_viewer.study.store import Study
from fundus_viewer.workflows import models, preparing
from fundus_viewer.workflows.proposing import Choice, choice_of, run_of

MOST_SERIES = 24
"""A model that is trained on the way to an analysis sees no more of a cohort than this."""


def method_for(name: str | None, model: Model | None, target: Target = Target.ATROPHY) -> AnyMethod:
    if name and model and model.card.method != name:
        raise UserError(f"That model was made by {model.card.method}, not {name}; choose a {name} model.")
    method = find_method(model.card.method if model else name or DEFAULT_METHOD)
    if method.target is not target:
        raise UserError(f"{method.name} outlines {method.target}, not {target}; see “fundus-viewer methods”.")
    return method


def choose(
    study: Study,
    series: Sequence[Series],
    name: str | None = None,
    values: Mapping[str, Any] | None = None,
    model: Model | None = None,
    progress: Progress = silent,
) -> Choice:
    """With nothing named, the study's locked protocol or else the default method."""
    locked = study.protocol.locked
    if locked and not (name or values or model):
        return choice_of(study, locked)
    method, values = method_for(name, model), values or {}
    model = model or models.in_use(study, method.name)
    if locked:
        wanted = run_of(method, values, model).replace(id=locked.id, version=locked.version)
        if wanted != (locked if model else locked.replace(model=None)):
            raise UserError(f"The study's protocol is locked to {locked.method} with its settings; unlock it first.")
        return choice_of(study, locked)
    if model is None and method.learns:
        model = _trained_for(study, series[:: -(-len(series) // MOST_SERIES)], method, values, progress)
    run = study.add_run(run_of(method, values, model))
    if model:
        models.add(study, model)  # the shipped one too: a later release may ship another
    return Choice(run, model, models.mappings(study, run.mapping_key, model))


def unlabelled(study: Study, series: Sequence[Series], progress: Progress = silent) -> Iterator[Example]:
    for one in each(series, progress, "Preparing images"):
        yield from map(Example, preparing.prepared_scans(study, one, light=True).values())


def _trained_for(
    study: Study, series: Sequence[Series], method: AnyMethod, values: Mapping[str, Any], progress: Progress
) -> Model:
    """The same images and settings give the same model, so it is trained, and mapped, once."""
    parameters = parameters_of(method, values)
    images = sorted(visit.pixels for one in series for visit in study.visits(one.id))
    recipe = method.name, method.version, parameters.model_dump_json(exclude={"join_previous"}), images
    key = f"trained/{hashlib.sha256(repr(recipe).encode()).hexdigest()}"
    if name := study.setting(key):
        return models.get(study, name)
    training = Training(seed=getattr(parameters, "seed", 0), progress=part(progress, 0.15, 1))
    model = method.train(unlabelled(study, series, part(progress, 0, 0.15)), parameters, None, training)
    model = model.described(data=f"{len(images)} images without labels")
    models.add(study, model)
    study.set(key, model.hash)
    return model
