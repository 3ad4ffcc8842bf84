"""From napari's layers to our images, and back."""

import datetime
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Labels, Layer, Shapes

from fundus_viewer.arrays import Array, Pixels
from fundus_viewer.errors import UserError
from fundus_viewer.importing import limits
from fundus_viewer.importing.pixels import as_pixels, without_alpha
from fundus_viewer.study.records import Box, Scale

MADE_FROM = "fundus-viewer"
"""The key, in the metadata of a layer that a widget made, of its image layer's ID and its purpose."""


def count_images(layer: Image | None) -> int:
    """It refuses a layer that is neither one image nor one stack of them."""
    if layer is None:
        raise UserError("There is no image layer; open an image first.")
    if layer.ndim > 3:
        raise UserError(f"“{layer.name}” has {layer.ndim} dimensions; give one image, or one stack of an eye's visits.")
    shape = shape_of(layer)
    count = shape[0] if layer.ndim == 3 else 1
    limits.check_image(*shape[-2:])
    if count > limits.FRAMES or np.prod(shape) > limits.FILE_PIXELS:
        most = f"{limits.FRAMES} images and {limits.FILE_PIXELS // 10**6} megapixels"
        raise UserError(f"“{layer.name}” is over the limit of {most}; split it.")
    return count


def shape_of(layer: Image) -> tuple[int, ...]:
    """At full resolution, and without the colours."""
    return tuple(int(side) for side in layer.level_shapes[0])


def read_image(layer: Image, number: int) -> Pixels:
    """It may be slow, since a layer may read its data only now."""
    data = layer.data[0] if layer.multiscale else layer.data
    try:
        return as_pixels(without_alpha(np.asarray(data[number] if layer.ndim == 3 else data)))
    except UserError:
        raise UserError(f"Image {number} of “{layer.name}” is blank; take it out of the layer.") from None


def number_in_view(viewer: ViewerModel, layer: Layer) -> int:
    """Which image of a stack is shown."""
    if layer.ndim == 2:
        return 0
    place = layer.world_to_data(viewer.dims.point)[0]
    return int(np.clip(round(place), 0, layer.extent.data[1, 0]))


def dates_of(layer: Image) -> list[datetime.date | None] | None:
    """Those under "dates" in its metadata, where our reader puts them."""
    dates = layer.metadata.get("dates")
    if not isinstance(dates, list | tuple) or len(dates) != count_images(layer):
        return None
    return [datetime.date.fromordinal(one.toordinal()) if isinstance(one, datetime.date) else None for one in dates]


def _mm_a_unit(layer: Layer) -> Array | None:
    """Along rows and columns. None unless both units are lengths."""
    units = [1 * unit for unit in layer.units[-2:]]
    return np.array([one.m_as("mm") for one in units]) if all(one.check("[length]") for one in units) else None


def scale_of(layer: Image) -> Scale | None:
    """A scale without a unit of length may mean anything, so it is not taken."""
    mm = _mm_a_unit(layer)
    if mm is None:
        return None
    origin = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    steps = [(layer.data_to_world(step) - origin)[-2:] * mm for step in np.eye(layer.ndim)[-2:]]
    y, x = np.linalg.norm(steps, axis=1).tolist()
    return Scale.from_mm(x, y)


def placement_of(layer: Image) -> dict[str, Any]:
    """The arguments that lay a new layer exactly over this one."""
    names = "scale", "translate", "rotate", "shear", "units"
    return {name: getattr(layer, name) for name in names} | {"affine": layer.affine.affine_matrix}


def box_on(image: Image, shapes: Shapes, number: int) -> Box | None:
    """Around the selected shape or else the newest, of those that lie on this image of the stack."""
    theirs = _mm_a_unit(shapes)
    ours = _mm_a_unit(image)
    for index in [*sorted(shapes.selected_data, reverse=True), *reversed(range(len(shapes.data)))]:
        world = np.array([shapes.data_to_world(corner) for corner in shapes.data[index]])
        if theirs is not None and ours is not None:
            world[:, -2:] *= theirs / ours
        in_stack = world.shape[1] >= image.ndim == 3
        world = np.pad(world, ((0, 0), (max(image.ndim - world.shape[1], 0), 0)))
        corners = np.array([image.world_to_data(corner) for corner in world])
        if in_stack and round(corners[0, 0]) != number:
            continue
        top, left = np.rint(corners[:, -2:].min(axis=0) + 0.5).astype(int).tolist()  # a pixel's centre is whole
        bottom, right = np.rint(corners[:, -2:].max(axis=0) + 0.5).astype(int).tolist()
        return left, top, right, bottom
    return None


def made_from(viewer: ViewerModel, image: Image, purpose: str) -> Labels | None:
    """The layer that `add_labels` made, if it is still there and still fits."""
    for layer in viewer.layers:
        if layer.metadata.get(MADE_FROM) == (image.unique_id, purpose) and layer.data.shape == shape_of(image):
            return layer
    return None


def add_labels(viewer: ViewerModel, image: Image, purpose: str, data: Array, **options: Any) -> Labels:
    """A new layer over the image. `data` has a plane for each of its images."""
    return viewer.add_labels(
        data.astype(np.uint8).reshape(shape_of(image)),
        name=f"{image.name} · {purpose}",
        metadata={MADE_FROM: (image.unique_id, purpose)},
        **placement_of(image),
        **options,
    )
