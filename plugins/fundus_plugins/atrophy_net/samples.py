"""Training samples: simulated eyes, and readers' outlines."""

from collections.abc import Sequence

import numpy as np

from fundus_plugins.atrophy_net.planes import FINE_SIDE, SIDE, image_planes, prompt_planes, scan_planes
from fundus_viewer.methods import Array, Example, Modality
from fundus_viewer.methods.toolkit import unit_range
from fundus_viewer.simulation import NO_LESION, ClinicEye, Photograph, clinic_canvas

SHARES = {Modality.NIR: 0.41, Modality.FAF: 0.32, Modality.CFP: 0.27}
HEALTHY_SHARE = {Modality.NIR: 0.2, Modality.FAF: 0.14, Modality.CFP: 0.3}
LARGEST_SHARE = 0.62
"""Of the canvas. A lesion that fills the image has no border to be known by."""


def simulated_retakes(
    rng: np.random.Generator, modality: Modality, count: int, photographs: Sequence[Photograph] = ()
) -> Array:
    """The image planes of `count` images of one eye, one after the other, and then its lesion."""
    canvas = clinic_canvas(rng, SIDE, modality)
    healthy = canvas.chance(HEALTHY_SHARE[modality])
    eye = ClinicEye(canvas, modality, photographs, lookalike_share=1.3 if healthy else 0.25)
    largest = eye.lesion.advance_for(LARGEST_SHARE * SIDE**2)
    appearance = eye.appearance(NO_LESION if healthy else min(canvas.between(-0.12, 0.2), largest))
    images = [image_planes(unit_range(eye.image(appearance)), eye.frame, modality) for _ in range(count)]
    return np.concatenate([*images, [appearance.lesion * eye.frame]], dtype=np.float32)


def reader_sample(example: Example) -> Array:
    """At the finer of the two sizes that the network looks at; training cuts windows from it."""
    shape = FINE_SIDE, FINE_SIDE
    return np.concatenate([scan_planes(example.scan, shape), prompt_planes((), None, shape), example.targets(shape)])
