"""A study's models: their files, which is in use, and their mappings."""

from functools import lru_cache
from pathlib import Path

from fundus_viewer.errors import UserError
from fundus_viewer.learning.model import Model
from fundus_viewer.methods.registry import find_method
from fundus_viewer.study.files import write_whole
from fundus_viewer.study.records import Run
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Modality

Mappings = dict[Modality, tuple[int, ...]]


def path_of(study: Study, name: str) -> Path:
    return study.folder / "models" / f"{name}.safetensors"


def add(study: Study, model: Model) -> None:
    if not path_of(study, model.hash).exists():
        write_whole(path_of(study, model.hash), model.to_bytes())


@lru_cache(maxsize=4)
def _load(path: Path) -> Model:
    return Model.load(path)


def get(study: Study, name: str) -> Model:
    return _load(path_of(study, name))


def all_of(study: Study, method: str) -> list[Model]:
    """Newest first."""
    found = (get(study, path.stem) for path in (study.folder / "models").glob("*.safetensors"))
    return sorted((model for model in found if model.card.method == method), key=lambda m: m.card.created, reverse=True)


def adopted(study: Study, method: str) -> Model | None:
    """The model that a reader has put in place of the shipped one."""
    name = study.setting(f"model/{method}")
    return get(study, name) if name else None


def in_use(study: Study, method: str) -> Model | None:
    return adopted(study, method) or find_method(method).shipped_model()


def adopt(study: Study, method: str, model: Model | None) -> None:
    """Use this model from now on; None goes back to the shipped one. No outline changes yet."""
    locked = study.protocol.locked
    if locked and locked.method == method:
        raise UserError("The study's protocol is locked to its present model; unlock it to use another.")
    if model:
        add(study, model)
    study.set(f"model/{method}", model.hash if model else "")


def of_run(study: Study, run: Run) -> Model | None:
    if run.model is None or path_of(study, run.model).exists():
        return get(study, run.model) if run.model else None
    shipped = find_method(run.method).shipped_model()
    if shipped is None or shipped.hash != run.model:
        raise UserError("The model that outlined this eye is no longer here; run a method again.")
    return shipped


def mappings(study: Study, key: str, model: Model | None) -> Mappings:
    """Those saved in the model; over them this study's readers'; and over all the last `--map`."""
    made = study.setting(f"mapping/{key}", {}) | study.setting(f"typed-mapping/{key}", {})
    return (model.card.mappings if model else {}) | {Modality(name): tuple(classes) for name, classes in made.items()}


def set_mapping(study: Study, key: str, modality: Modality, classes: tuple[int, ...]) -> None:
    with study.transaction():
        set_typed_mapping(study, key, None)
        study.set(f"mapping/{key}", study.setting(f"mapping/{key}", {}) | {modality: classes})


def set_typed_mapping(study: Study, key: str, classes: tuple[int, ...] | None) -> None:
    """It holds for every modality, until the next analysis or a reader's own mapping."""
    study.set(f"typed-mapping/{key}", dict.fromkeys(Modality, classes) if classes else {})


def with_mappings(study: Study, model: Model) -> Model:
    """The model as it should leave the study."""
    return model.described(mappings=mappings(study, model.hash, model))


def check_replaceable(path: Path) -> None:
    """A model may be written over an older model, but over nothing else."""
    try:
        if path.exists():
            Model.load(path)
    except UserError:
        raise UserError(f"{path} exists and is no model; choose another name.") from None
