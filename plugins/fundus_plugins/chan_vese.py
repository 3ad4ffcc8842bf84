"""Active contours without edges (Chan and Vese 2001): the second baseline of Royer et al. (2021)."""

from collections.abc import Iterable

import numpy as np

from fundus_viewer.methods import (
    Array,
    ClassParameters,
    Method,
    Modality,
    Preset,
    Request,
    darkest_first,
    lesion_contrast,
)
from fundus_viewer.methods.toolkit import blur

SHAPE = (256, 256)
STANDS_OUT = 0.55
"""The `quick` preset starts from the pixels whose `lesion_contrast` is over this."""


class ChanVese(Method[ClassParameters]):
    """scikit-image's level set.

    `paper` starts from a checkerboard with μ = 0.25, which 200 iterations often leave unsettled. `quick`
    starts from the pixels that stand out, with a lighter penalty on length.
    """

    name = "chan-vese"
    title = "Chan–Vese"
    summary = "Splits each image into two regions of even brightness."
    version = "2"
    parameters = ClassParameters

    def propose(self, request: Request[ClassParameters]) -> Iterable[Array]:
        from skimage.segmentation import chan_vese

        for scan in request.each_scan():
            image = lesion_contrast(scan, SHAPE)
            if request.parameters.preset is Preset.PAPER:
                inside = chan_vese(image, mu=0.25, max_num_iter=200, init_level_set="checkerboard")
            else:
                start = (1 - image if scan.modality is Modality.FAF else image) - STANDS_OUT
                inside = chan_vese(image, mu=0.04, max_num_iter=60, tol=1e-4, init_level_set=start)
            share = blur(inside.astype(np.float32), 0.7)
            yield darkest_first(np.stack([share, 1 - share]), image)
