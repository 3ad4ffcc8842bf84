"""Choose a method for some series, training a model first if it needs one; then adopt it, or only look."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fundus_viewer.errors import UserError
from fundus_viewer.learning.model import Model
from fundus_viewer.learning.training import Training
from fundus_viewer.methods import Example
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.methods.registry import DEFAULT_METHOD, parameters_of
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.study.changes import Changing, changing, set_protocol
from fundus_viewer.study.packing import digest_of
from fundus_viewer.study.records import Run, Series
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import models, renew, runs

MOST_SERIES = 24
"""A model that is trained on the way to an analysis sees no more of a cohort than this."""

PREPARING_SHARE = 0.15


def choose(
    study: Study,
    series: Sequence[Series],
    name: str | None = None,
    values: Mapping[str, Any] | None = None,
    model: Model | None = None,
    progress: Progress = silent,
) -> Run:
    """The run that a request means. It names a model only if that is not the study's own for the method."""
    locked = study.protocol.locked
    if locked and not (name or values or model):
        return locked
    method = runs.method_for(name, model)
    values = values or {}
    if locked:
        _check_is_locked_run(study, locked, runs.run_of(method, values, model))
        return locked
    if model is None and method.learns and models.in_use(study, method.name) is None:
        every_nth = -(-len(series) // MOST_SERIES)
        model = _trained_for(study, series[::every_nth], method, values, progress)
    if model:
        models.add(study, model)
    return runs.run_of(method, values, model)


def _check_is_locked_run(study: Study, locked: Run, wanted: Run) -> None:
    present = runs.ready(study, locked).run
    if wanted.replace(model=wanted.model or present.model) != present:
        raise UserError(f"The study's protocol is locked to {locked.method} with its settings; unlock it first.")


def adopt(study: Study, series: Sequence[Series], run: Run) -> None:
    """From now on these series' proposals come from this run. Reviewed visits stay as they are."""
    with changing(study, "another method was adopted") as change:
        adopt_in(change, series, run)


def adopt_in(change: Changing, series: Sequence[Series], run: Run) -> None:
    """As part of a larger change."""
    study = change.study
    if study.protocol.locked:
        _check_is_locked_run(study, study.protocol.locked, runs.ready(study, run).run)
        return
    is_default = run == runs.run_of(runs.method_for(DEFAULT_METHOD, None), {}, None)
    for one in series:
        change.update(one, adopted=None if is_default else run)


def restore(study: Study, series: Sequence[Series]) -> None:
    """Give series back the runs that they had in these records."""
    with changing(study, "a method failed", undoable=False) as change:
        for one in series:
            change.update(one, adopted=one.adopted)


def lock(study: Study, series: Series, **other_fields: Any) -> None:
    """Fix a series' method and model for the whole study. The model is kept, since a later release may ship another."""
    present = runs.run_for(study, series)
    if present.model:
        models.add(study, present.model)
    set_protocol(study, locked=study.protocol.locked or present.run, **other_fields)


def look(study: Study, series: Series, name: str, values: Mapping[str, Any], progress: Progress = silent) -> Run:
    """Run a method on a series without changing any result."""
    method = runs.method_for(name, None)
    training_share = 0.8 if method.learns and models.in_use(study, name) is None else 0
    run = choose(study, [series], name, values, progress=part(progress, 0, training_share))
    renew.renew(study, series.id, part(progress, training_share, 1), look=run)
    return run


def unlabelled(study: Study, series: Sequence[Series], progress: Progress = silent) -> Iterator[Example]:
    for one in each(series, progress, "Preparing images"):
        yield from map(Example, renew.prepared_scans(study, one.id).values())


def _trained_for(
    study: Study, series: Sequence[Series], method: AnyMethod, values: Mapping[str, Any], progress: Progress
) -> Model:
    """The same images and settings give the same model, so it is trained, and mapped, once."""
    parameters = parameters_of(method, values)
    images = sorted(visit.pixels for one in series for visit in study.visits(one.id))
    key = digest_of(method.name, method.version, parameters.model_dump(exclude={"join_previous"}), images)
    if key in study.notes.trained:
        return models.get(study, study.notes.trained[key])
    training = Training(seed=getattr(parameters, "seed", 0), progress=part(progress, PREPARING_SHARE, 1))
    examples = unlabelled(study, series, part(progress, 0, PREPARING_SHARE))
    model = method.train(examples, parameters, None, training).described(data=f"{len(images)} images without labels")
    models.add(study, model)
    study.note(trained=study.notes.trained | {key: model.hash})
    return model
