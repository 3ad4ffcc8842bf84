"""The one place that says which method, settings and model apply to a series."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Prompts, Request, Target
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.methods.registry import DEFAULT_METHOD, DISC_METHOD, find_method, parameters_of
from fundus_viewer.progress import Progress, silent
from fundus_viewer.study.records import Mappings, Run, Series
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import models

MOST_CLASSES = 254
NO_PROMPTS = Prompts()


@dataclass(frozen=True, repr=False)
class ReadyRun:
    """A run of an installed method, with its model and its mappings at hand."""

    run: Run
    model: Model | None
    mappings: Mappings

    @staticmethod
    def of(method: AnyMethod, values: Mapping[str, Any], model: Model | None) -> ReadyRun:
        return ReadyRun(run_of(method, values, model), model, model.card.mappings if model else {})

    @property
    def method(self) -> AnyMethod:
        return find_method(self.run.method)

    def ask(self, scans: Sequence[Scan], progress: Progress = silent, prompts: Prompts = NO_PROMPTS) -> list[Array]:
        """The method's probabilities as uint8. Whatever goes wrong inside it is reported under its name."""
        method = self.method
        request = Request(scans, parameters_of(method, self.run.parameters), self.model, prompts, progress)
        try:
            answers = [_as_bytes(planes) for planes in method.propose(request)]
            if len(answers) != len(scans):
                raise ValueError("it must give one answer for each scan")
        except UserError:
            raise
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise UserError(
                f"The method {method.name} failed ({type(error).__name__}: {cause}); try another."
            ) from error
        return answers


def _as_bytes(planes: Array) -> Array:
    planes = np.asarray_chkfinite(planes)
    if planes.ndim != 3 or not 0 < len(planes) <= MOST_CLASSES:
        raise ValueError("it must give (planes, rows, columns) for each scan")
    return np.asarray(np.rint(255 * planes.clip(0, 1)), np.uint8)


def method_for(name: str | None, model: Model | None, target: Target = Target.ATROPHY) -> AnyMethod:
    """The method that a name or a model means; with neither, the target's default."""
    if name and model and model.card.method != name:
        raise UserError(f"That model was made by {model.card.method}, not {name}; choose a {name} model.")
    default = DISC_METHOD if target is Target.DISC else DEFAULT_METHOD
    method = find_method(model.card.method if model else name or default)
    if method.target is not target:
        raise UserError(f"{method.name} outlines {method.target}, not {target}; see “fundus-viewer methods”.")
    return method


def run_of(method: AnyMethod, values: Mapping[str, Any], model: Model | None) -> Run:
    parameters = parameters_of(method, values).model_dump(mode="json")
    return Run(method=method.name, version=method.version, parameters=parameters, model=model.hash if model else None)


def run_for(study: Study, series: Series) -> ReadyRun:
    """The locked protocol's; else the one adopted for the series; else the default method's."""
    return ready(study, study.protocol.locked or series.adopted)


def disc_run_for(study: Study) -> ReadyRun:
    method = method_for(study.settings.disc_method, None, Target.DISC)
    return ReadyRun.of(method, {}, models.in_use(study, method.name))


def ready(study: Study, chosen: Run | None) -> ReadyRun:
    """A choice as it would run now: in the installed version and, unless it names a model, with the study's."""
    method = method_for(chosen and chosen.method, None)
    model = models.get(study, chosen.model) if chosen and chosen.model else models.in_use(study, method.name)
    known = {
        name: value
        for name, value in (chosen.parameters if chosen else {}).items()
        if name in method.parameters.model_fields
    }
    run = run_of(method, known, model)
    return ReadyRun(run, model, models.mappings(study.settings, run.mapping_key, model))
