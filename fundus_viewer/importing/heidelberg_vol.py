"""The infrared image of a Heidelberg VOL file, through eyepy's description of the format."""

from pathlib import Path

import construct
from eyepy.io.he.vol_reader import vol_format

from fundus_viewer.errors import UserError
from fundus_viewer.importing import cells, dates, limits
from fundus_viewer.importing.pages import Page
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.terms import Modality

TYPED_FIELDS = ("patient_id", "visit_id")
"""eyepy takes these as ASCII, which an accent would break."""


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
    return [Page(construct.Struct(*header_fields, localizer).parse_file(path).localizer, facts)]
