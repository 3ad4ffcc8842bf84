"""What release 0.1.0 had computed for a visit. It stands until its series changes or is analysed again."""

from fundus_viewer.study.frames import Frame
from fundus_viewer.study.readings import Outline
from fundus_viewer.study.records import Alignment, Circle, Record, Run
from fundus_viewer.study.series_records import SeriesRecords


class Inherited(Record):
    """Its entry also holds the disc with its crescent, and the method's probabilities."""

    reference: int
    alignment: Alignment
    frame: Frame
    proposal: Outline | None
    """Its pixels are those of a reading."""
    answered_by: Run | None
    circle: Circle | None
    side: float
    crescent_px: int


def inherited_inputs(records: SeriesRecords) -> dict[int, object]:
    readings = sorted(reading.id for reading in records.readings.values())
    inputs = records.series, list(records.visits.values()), readings, records.settings
    return dict.fromkeys(records.visits, inputs)
