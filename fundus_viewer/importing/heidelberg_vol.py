"""The infrared image and the B-scans of a Heidelberg VOL file, through eyepy's description of the format."""

import struct
from functools import partial
from pathlib import Path
from typing import Any

import construct
import numpy as np
from eyepy.io.he.vol_reader import vol_format

from fundus_viewer.errors import UserError
from fundus_viewer.importing import cells, dates, limits, oct
from fundus_viewer.importing.pages import Page
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.terms import Modality
from fundus_viewer.study.volumes import Volume

TYPED_FIELDS = ("patient_id", "visit_id")
"""eyepy takes these as ASCII, which an accent would break."""

HEADER_BYTES = 2048
CIRCLE_PATTERN = 2
SCAN_ENDS = struct.Struct("<16x4d")
"""At the start of a B-scan's header: x and y of its two ends, in mm."""


def read_vol(path: Path) -> list[Page | UserError]:
    *header_fields, localizer, _bscans = (
        field.name / construct.Bytes(field.sizeof()) if field.name in TYPED_FIELDS else field
        for field in vol_format.subcons
    )
    header = construct.Struct(*header_fields).parse_file(path)
    limits.check_size(header.size_y_slo, header.size_x_slo)
    date = dates.visit_date(header.visit_date, header.exam_time)
    facts = Facts(
        patient=header.patient_id.partition(b"\0")[0].decode("cp1252", "replace").strip() or None,
        birth_date=dates.birth_date(header.dob, date),
        eye=cells.EYES.get(header.scan_position.strip().casefold()),
        date=date,
        modality=Modality.NIR,
        scale=Scale.from_mm(header.scale_x_slo, header.scale_y_slo),
    )
    pixels = construct.Struct(*header_fields, localizer).parse_file(path).localizer
    return [Page(pixels, facts, partial(_read_scans, path, header, facts.scale) if header.n_bscans else None)]


def _read_scans(path: Path, header: Any, scale: Scale | None) -> Volume:
    """One at a time: as eyepy reads them, they take four times the memory."""
    if header.scan_pattern == CIRCLE_PATTERN:
        raise UserError(oct.CIRCLE)
    shape = header.n_bscans, header.size_y, header.size_x
    limits.check_volume(*shape)
    if scale is None:
        raise UserError(oct.NO_GEOMETRY)
    start = HEADER_BYTES + header.size_x_slo * header.size_y_slo
    scan_bytes = header.bscan_hdr_size + 4 * header.size_y * header.size_x
    present = (path.stat().st_size - start) // scan_bytes
    if present < header.n_bscans:
        raise UserError(
            f"The OCT volume is cut off, so {header.n_bscans - present} of its {header.n_bscans} B-scans are missing; "
            "export it again."
        )
    scans = np.empty(shape, np.uint8)
    ends_mm = []
    with path.open("rb") as file:
        file.seek(start)
        for scan in scans:
            content = file.read(scan_bytes)
            ends_mm.append(SCAN_ENDS.unpack_from(content))
            scan[:] = oct.from_raw(np.frombuffer(content, "<f4", offset=header.bscan_hdr_size).reshape(scan.shape))
    edges = 1000 * np.reshape(ends_mm, (-1, 2)) / (scale.x, scale.y)
    return oct.checked(scans, edges, (header.size_y_slo, header.size_x_slo), 1000 * header.scale_y, scale.mean)
