"""Lets a stock napari open a study: each series as a stack of aligned images and one of outlines."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
from dask.delayed import delayed

from fundus_viewer import api
from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import eight_bit, grey, sample, sample_mask
from fundus_viewer.imaging.display import as_rgb
from fundus_viewer.study.store import DATABASE, is_study
from fundus_viewer.study.terms import Modality

Layer = tuple[Any, dict[str, Any], str]
MOST_SERIES = 20


def _folder(path: str) -> Path:
    return Path(path).parent if Path(path).name == DATABASE else Path(path)


def reader_for(path: str | list[str]) -> Callable[[str], list[Layer]] | None:
    return read_study if isinstance(path, str) and is_study(_folder(path)) else None


def read_study(path: str) -> list[Layer]:
    """A visit is read when it is first shown. One that is not aligned keeps its own frame."""
    folder = _folder(path)
    layers = []
    with api.open_study(folder) as study:
        everything = study.all_series()
        if len(everything) > MOST_SERIES:
            raise api.UserError(
                f"This study has {len(everything):,} series, over the {MOST_SERIES} that fit as layers; "
                "open it in Fundus Viewer."
            )
        results = api.results(study)
    for result in results:
        colour = result.series.modality is Modality.CFP
        shape = result.reference.visit.shape
        scale = result.reference.measured_scale
        options: dict[str, Any] = {
            "scale": (1, scale.y, scale.x) if scale else (1, 1, 1),
            "units": ("pixel", "µm", "µm") if scale else None,
            "visible": result is results[0],
        }
        options["metadata"] = {"dates": [one.visit.date for one in result.visits], "modality": result.series.modality}
        for kind, size in (("image", (*shape, 3) if colour else shape), ("labels", shape)):
            planes = [
                dask.array.from_delayed(delayed(partial(_plane, folder, one, kind, size))(), size, np.uint8)
                for one in result.visits
            ]
            name = result.title if kind == "image" else f"{result.title} · lesion"
            own = {"rgb": colour, "contrast_limits": (0, 255)} if kind == "image" else {}
            layers.append((dask.array.stack(planes), options | own | {"name": name}, kind))
    return layers


def _plane(folder: Path, one: api.VisitResult, kind: str, shape: tuple[int, ...]) -> Array:
    transform = np.eye(3) if one.transform is None else one.transform
    if kind == "labels":
        return sample_mask(one.counted(), transform, shape).view(np.uint8)
    with api.open_study(folder) as study:
        image = api.image_of(study, one)
    return sample(as_rgb(image) if len(shape) == 3 else grey(eight_bit(image)), transform, shape)
