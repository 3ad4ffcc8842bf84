"""Classes, and which of them are lesion."""

from collections.abc import Mapping

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.study.terms import Modality


def lesion_classes(mappings: Mapping[Modality, tuple[int, ...]], modality: Modality, count: int) -> tuple[int, ...]:
    """A reader's mapping or, without one, the brightest class; on autofluorescence the darkest.

    In a mapping, a negative number counts from the brightest, which suits a varying number of classes.
    """
    mapped = mappings.get(modality, (0 if modality is Modality.FAF else -1,))
    return tuple(sorted({number % count for number in mapped if -count <= number < count}))


def darkest_first(probabilities: Array, image: Array) -> Array:
    """Planes of class probabilities, ordered by the mean brightness of the image under each."""
    brightness = (probabilities * image).sum(axis=(1, 2)) / (probabilities.sum(axis=(1, 2)) + 1e-9)
    return np.asarray(probabilities[np.argsort(brightness)])
