"""A trained model and its file: safetensors, with one JSON card in the header."""

import hashlib
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.study.terms import Modality

CARD_KEY = "fundus_viewer"


class Card(BaseModel):
    """What a model is and where it came from. It names no patient."""

    model_config = ConfigDict(frozen=True)

    method: str
    settings: dict[str, Any] = {}
    """What the method needs to rebuild its network."""
    mappings: dict[Modality, tuple[int, ...]] = {}
    """The classes that a reader mapped to lesion."""
    parent: str | None = None
    data: str = ""
    seen: tuple[str, ...] = ()
    """Hashes of the images that it or an ancestor learned from."""
    scores: dict[str, float] = {}
    created: datetime = Field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))


@dataclass(frozen=True, eq=False)
class Model:
    card: Card
    weights: dict[str, Array] = field(repr=False)

    @cached_property
    def hash(self) -> str:
        """The SHA-256 of the weights alone, so that mapping or scoring a model does not rename it."""
        return hashlib.sha256(safetensors.numpy.save(self.weights)).hexdigest()

    def described(self, **changes: Any) -> Model:
        return Model(self.card.model_copy(update=changes), self.weights)

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save(self.weights, {CARD_KEY: self.card.model_dump_json()})

    @staticmethod
    def load(path: Path) -> Model:
        try:
            with safetensors.safe_open(path, "numpy") as file:
                card = Card.model_validate_json((file.metadata() or {}).get(CARD_KEY, ""))
                return Model(card, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
        except FileNotFoundError:
            raise UserError(f"There is no model at {path}; check the path.") from None
        except safetensors.SafetensorError, ValidationError, OSError:
            raise UserError(f"{path.name} is not a Fundus Viewer model; choose a file made by training.") from None
