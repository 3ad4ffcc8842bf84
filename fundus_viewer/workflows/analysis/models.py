"""A study's models: their files, which is in use, and their mappings."""

from functools import lru_cache
from pathlib import Path

from fundus_viewer.errors import UserError
from fundus_viewer.learning.model import Model
from fundus_viewer.methods.registry import find_method
from fundus_viewer.study.changes import changing
from fundus_viewer.study.files import write_whole
from fundus_viewer.study.records import Mappings, Settings
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Modality


def add(study: Study, model: Model) -> None:
    """Call it before any record names the model."""
    if not study.model_path(model.hash).exists():
        write_whole(study.model_path(model.hash), model.to_bytes())


@lru_cache(maxsize=4)
def _load(path: Path) -> Model:
    return Model.load(path)


def get(study: Study, name: str) -> Model:
    return _load(study.model_path(name))


def hash_of_file(path: Path) -> str:
    return Model.load(path).hash


def all_of(study: Study, method: str) -> list[Model]:
    """Newest first."""
    everything = [get(study, name) for name in study.model_names()]
    own = [model for model in everything if model.card.method == method]
    return sorted(own, key=lambda model: model.card.created, reverse=True)


def adopted(study: Study, method: str) -> Model | None:
    """The model that a reader has put in place of the shipped one."""
    name = study.settings.models.get(method)
    return get(study, name) if name else None


def in_use(study: Study, method: str) -> Model | None:
    return adopted(study, method) or find_method(method).shipped_model()


def adopt(study: Study, method: str, model: Model | None) -> None:
    """Use this model wherever the method is used; None goes back to the shipped one."""
    locked = study.protocol.locked
    if locked and locked.method == method:
        raise UserError("The study's protocol is locked to its present model; unlock it to use another.")
    if model:
        add(study, model)
    with changing(study, "another model was adopted") as change:
        others = {name: used for name, used in study.settings.models.items() if name != method}
        change.update(study.settings, models=others | {method: model.hash} if model else others)
        for series in study.all_series():
            own = series.adopted
            if own and own.method == method and (model or find_method(method).shipped_model()):
                change.update(series, adopted=own.replace(model=None))


def mappings(settings: Settings, key: str, model: Model | None) -> Mappings:
    """Those saved in the model; over them this study's readers'; and over all the last `--map`."""
    if key in settings.typed_mappings:
        return dict.fromkeys(Modality, settings.typed_mappings[key])
    return (model.card.mappings if model else {}) | settings.mappings.get(key, {})


def with_mappings(study: Study, model: Model) -> Model:
    """The model as it should leave the study."""
    return model.described(mappings=mappings(study.settings, model.hash, model))


def check_replaceable(path: Path) -> None:
    """A model may be written over an older model, but over nothing else."""
    try:
        if path.exists():
            Model.load(path)
    except UserError:
        raise UserError(f"{path} exists and is no model; choose another name.") from None
