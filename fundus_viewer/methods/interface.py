"""What a method receives, and what it must give back."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.learning.model import Model
from fundus_viewer.learning.training import Training
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.study.records import Box
from fundus_viewer.study.terms import Preset, Target


class Parameters(BaseModel):
    """A method's settings. Their titles, limits and defaults make the form, `--set` and the provenance."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class PresetParameters(Parameters):
    preset: Preset = Field(default=Preset.QUICK, title="Recipe", description="Ours, or the published settings.")


class ClassParameters(PresetParameters):
    """For methods that find classes, which a reader then maps to lesion."""

    join_previous: bool = Field(
        default=False,
        title="Add the previous visit",
        description="Unite each outline with the previous visit's. It raises recall, and carries errors on.",
    )


class Click(NamedTuple):
    x: float
    y: float
    inside: bool
    """True for a click on lesion, False for one on living retina."""

    def moved(self, transform: Affine) -> Click:
        x, y, _ = transform @ (self.x, self.y, 1)
        return Click(float(x), float(y), self.inside)


@dataclass(frozen=True)
class Prompts:
    """What the reader has told the method about one image, in the file's coordinates."""

    clicks: tuple[Click, ...] = ()
    """All so far, the newest last."""
    outline: Mask | None = None
    """The lesion as it was outlined before the newest click."""
    box: Box | None = None
    """Around the disc: x0, y0, x1, y1."""
    keep: Mask | None = None
    """Strokes on the disc."""
    remove: Mask | None = None
    """Strokes off the disc."""

    @property
    def click(self) -> Click | None:
        """The newest."""
        return self.clicks[-1] if self.clicks else None


@dataclass(frozen=True)
class Request[P: Parameters]:
    """The visits of one series, in order."""

    scans: Sequence[Scan]
    parameters: P
    model: Model | None = None
    prompts: Prompts = Prompts()
    """Given only with a single scan."""
    progress: Progress = silent

    def each_scan(self) -> Iterator[Scan]:
        """The scans, with progress reported and Cancel heeded before each."""
        return each(self.scans, self.progress, "Outlining")


@dataclass(frozen=True)
class Example:
    """An image to learn from."""

    scan: Scan
    outline: Mask | None = None
    unsure: Mask | None = None
    """Pixels that training leaves out."""
    exact: bool = True
    """False for an outline that was computed from a box."""

    @property
    def labelled(self) -> Mask:
        return self.scan.field.mask if self.unsure is None else self.scan.field.mask & ~self.unsure

    def targets(self, shape: tuple[int, ...]) -> Array:
        """Two planes over a view of the field: each pixel's share of outline, and its weight."""
        assert self.outline is not None
        planes = [self.scan.field.view(m.astype(np.float32), shape) for m in (self.outline, self.labelled)]
        return np.stack(planes)


class Method[P: Parameters](ABC):
    """Subclass it, and name the class in the entry-point group `fundus_viewer.methods`.

    Keep the module quick to import: the window loads every method to list them, so import torch and
    its like inside `propose` and `train`.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    summary: ClassVar[str]
    version: ClassVar[str] = "1"
    target: ClassVar[Target] = Target.ATROPHY
    parameters: type[P]
    evens_light: ClassVar[bool] = True
    """Whether its scans should come with `light` set, for `lesion_contrast`."""
    takes_clicks: ClassVar[bool] = False
    whole_series: ClassVar[bool] = False
    """Whether one visit's answer depends on the others. If so, every request holds all visits of the series."""
    uses_facts: ClassVar[bool] = True
    """Whether it reads more of a scan than `pixels`, `modality` and `field`. If not, its stored answers outlast
    a corrected date, scale, alignment or disc."""

    @abstractmethod
    def propose(self, request: Request[P]) -> Iterable[Array]:
        """For each scan, probabilities as (planes, rows, columns) over its field's bounding box.

        Any resolution will do. For atrophy, one plane is the lesion itself; several are classes, ordered
        from the darkest. For the disc, the first plane is the disc and an optional second its crescent.
        """

    def shipped_model(self) -> Model | None:
        return None

    def train(self, examples: Iterable[Example], parameters: P, start: Model | None, training: Training) -> Model:
        """Learn from nothing, or go on from `start`."""
        raise UserError(f"{self.title} has nothing to train.")

    @property
    def learns(self) -> bool:
        return type(self).train is not Method.train


AnyMethod = Method[Any]
