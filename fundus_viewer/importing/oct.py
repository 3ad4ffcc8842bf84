"""What the readers of OCT share: the checks on a volume, and the reasons why one is not used."""

from collections.abc import Callable

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.scan_pattern import are_parallel, is_raster, offsets_across
from fundus_viewer.importing import limits
from fundus_viewer.study.volumes import Volume

CUT_OFF = "The OCT volume is cut off or damaged; export it again."
CIRCLE = "The OCT is a circle scan, which shows no macula; only straight B-scans are used."
NO_GEOMETRY = "The file does not say where the OCT scan lies on the fundus image, so it was not placed."
NO_SCALE = "The file gives no believable scale for the OCT scan, so it was not used."
OFF_THE_IMAGE = "The stated position of the OCT scan lies off the fundus image, so it was not placed."
UNEQUAL = "The B-scans of the OCT volume differ in size; export it again."
GAPS = "B-scans are missing from the OCT volume, whose positions have gaps; export it again."

SHORTEST_PX = 16
OVERHANG = 0.25
"""How far beyond the fundus image a B-scan may end, as a share of that image's size."""
SHORTEST_UM = 500
DEPTH_UM = (400, 6500)
"""Of a B-scan. Devices have 1,900 to 6,000."""
MM_PER_DEGREE = 0.293
"""In an average eye. It serves only to size filters where a file gives no scale."""

NOISE_FLOOR = 2.44e-4
LOG_RANGE = (-8.3, -0.015)
"""With the floor, this turns raw Spectralis values into the grey of its own exports. The values are eyepy's."""
NO_DATA = 1.99
"""Raw values above this mark where the device has measured nothing."""

VolumeReader = Callable[[], Volume]
"""It reads when it is called, and raises `UserError` with the reason why the volume cannot be used."""


def missing_scans(present: int, stated: int) -> UserError:
    return UserError(f"B-scans are missing from the OCT volume: {stated - present} of {stated}; export it again.")


def from_raw(values: Array) -> Array:
    """A Spectralis B-scan's raw reflectivity as 8-bit grey."""
    darkest, brightest = LOG_RANGE
    measured = np.where((values >= 0) & (values <= NO_DATA), values, 0).astype(np.float32)
    grey = (np.log(measured + NOISE_FLOOR) - darkest) * (255 / (brightest - darkest))
    return np.asarray(np.rint(grey).clip(0, 255), np.uint8)


def checked(
    scans: Array,
    edges: Array,
    fundus: tuple[int, ...],
    um_per_row: float,
    um_per_px: float,
    field_known: bool = True,
) -> Volume:
    """`edges` are the ends of each B-scan in pixels from the corner of the fundus image, whose shape is `fundus`."""
    limits.check_volume(*scans.shape)
    lines = np.asarray(edges, float).reshape(-1, 2, 2) - 0.5
    lengths_px = np.linalg.norm(lines[:, 1] - lines[:, 0], axis=1)
    if not np.isfinite(lines).all() or lengths_px.min() < SHORTEST_PX:
        raise UserError(NO_GEOMETRY)
    if field_known and np.abs(lines / fundus[1::-1] - 0.5).max() > 0.5 + OVERHANG:
        raise UserError(OFF_THE_IMAGE)
    if not (DEPTH_UM[0] <= um_per_row * scans.shape[1] <= DEPTH_UM[1]):
        raise UserError(NO_SCALE)
    if not (lengths_px.min() * um_per_px >= SHORTEST_UM and lengths_px.max() * um_per_px <= limits.WIDEST_RETINA_UM):
        raise UserError(NO_SCALE)
    if blank := sum(not scan.any() for scan in scans):
        raise missing_scans(len(scans) - blank, len(scans))
    if are_parallel(lines) and not is_raster(lines):
        offsets = offsets_across(lines)
        if np.ptp(offsets) < 1:
            raise UserError(NO_GEOMETRY)
        scans = scans[offsets.argsort()]
        lines = lines[offsets.argsort()]
        if not is_raster(lines):
            raise UserError(GAPS)
    return Volume(scans, lines.round(4), round(um_per_row, 4), round(um_per_px, 4), field_known)


def read_volume(read: VolumeReader) -> Volume | UserError:
    """The parsers of damaged files raise anything, and their words may quote the patient's name."""
    try:
        return read()
    except UserError as refusal:
        return refusal
    except Exception:
        return UserError(CUT_OFF)
