"""The information bar of a Heidelberg export, whose last two lines are like these.

28/11/2022, OD
BAF 30° ART(50) [HR]

A line above them may name the patient and their birth date. It is not read.
"""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress
from unicodedata import normalize

from pydantic import Field

from fundus_viewer.arrays import Array
from fundus_viewer.importing import cells, dates
from fundus_viewer.importing.dates import Order
from fundus_viewer.importing.kinds import KINDS, Kind, words_in
from fundus_viewer.importing.text_lines import find_lines, read_line
from fundus_viewer.study.records import Record
from fundus_viewer.study.terms import Eye

VIEWS = ((1.0, 4), (1.3, 2), (0.85, 6), (1.15, 7))
"""The stretches and margins with which a line is shown to the recogniser, until two readings agree."""

# The recogniser puts spaces anywhere, so these are for a line without any. It also confuses commas and stops.
DATE = (
    r"\d{1,4}[.,/-]\d{1,2}[.,/-](?:\d{4}|\d{1,2})"
    r"|\d{1,2}[./-]?[A-Z]{3,9}[./-]?\d{4}"
    r"|[A-Z]{3,9}\d{1,2},\d{4}"
)
TIME = r"\d{1,2}:\d\d(?::\d\d)?(?:[AP]M)?"
EYE = r"(?:O|(?<!\d)0)[DSG5]"
VISIT_LINES = (
    re.compile(rf"(?P<date>{DATE})[.,;:]*(?:{TIME})?[.,;:]*(?P<eye>{EYE})?[.,;:]*(?:#.*)?"),
    re.compile(rf"(?P<eye>{EYE})[.,;:]*(?P<date>{DATE})?"),
)
DEGREES = re.compile(r"(?<![\d:.])([1-9]\d{1,2}) ?[°*\"]")
NEXT_IMAGE = re.compile(r"[&+]|(?<=[A-Z])8(?=[A-Z]{2})")
"""What stands between the kinds of images that were taken together. An ampersand may be read as 8."""


class Bar(Record):
    """What could be read for certain."""

    dates: dict[Order, datetime.date] = Field(default_factory=dict)
    """What the date is in each order that it can be read in."""
    eye: Eye | None = None
    kinds: tuple[Kind, ...] = ()
    """Of the fundus images, in the order that they are named in."""
    names_oct: bool = False
    degrees: int | None = None

    @property
    def readings(self) -> tuple[datetime.date, ...]:
        """The dates that it can mean, with day-first before month-first."""
        return tuple(dict.fromkeys(self.dates.values()))

    @property
    def day_first(self) -> bool | None:
        """The order that this bar proves its device to use."""
        if len(self.dates) != 1 or Order.YEAR_FIRST in self.dates:
            return None
        return Order.DAY_FIRST in self.dates

    def date(self, day_first: bool | None) -> datetime.date | None:
        if len(self.readings) == 1:
            return self.readings[0]
        if day_first is None:
            return None
        return self.dates.get(Order.DAY_FIRST if day_first else Order.MONTH_FIRST)


def day_order(proofs: Iterable[bool | None], learned: bool | None = None) -> bool | None:
    """Whether the day comes first, by each bar's `day_first` or else by what is known. None if the bars disagree."""
    proven = set(proofs) - {None}
    if not proven:
        return learned
    return proven.pop() if len(proven) == 1 else None


def read_bar(strip: Array) -> Bar | None:
    """From the 8-bit rows below the image. None if they hold nothing that a bar says."""
    said: dict[str, object] = {}
    for line in find_lines(strip)[-2:]:
        said |= _agreed(line)
    return Bar.model_validate(said) if said else None


def _agreed(line: Array) -> dict[str, object]:
    """What two readings of a line both say. A fact of which any reading says otherwise needs three."""
    readings: list[dict[str, object]] = []
    for stretch, margin in VIEWS:
        readings.append(parse_line(read_line(line, stretch, margin)))
        if len(readings) == 2 and readings[0] == readings[1] and len(readings[0]) > 1:
            return readings[0]
    agreed = {}
    for fact in {fact for reading in readings for fact in reading}:
        values = [reading[fact] for reading in readings if fact in reading]
        commonest = max(values, key=values.count)
        votes = values.count(commonest)
        if votes >= (2 if votes == len(values) else 3):
            agreed[fact] = commonest
    return agreed


def parse_line(text: str) -> dict[str, object]:
    """The fields of `Bar` that a line gives."""
    text = normalize("NFKC", re.sub("[º˚]", "°", text)).upper().strip()
    text = re.sub(r"[–—−]", "-", text)
    text = text.replace("0CT", "OCT")
    for pattern in VISIT_LINES:
        if match := pattern.fullmatch(re.sub(r" (?!0[DS])", "", text).replace(" ", ",")):
            return _known(dates=_dates(match["date"] or ""), eye=_eye(match["eye"] or ""))
    first_words = [_first_word(part) for part in NEXT_IMAGE.split(text)]
    kinds = tuple(KINDS[word] for word in first_words if word in KINDS)
    if first_words[0] not in KINDS:
        return {}
    degrees = DEGREES.search(text)
    return _known(kinds=kinds, names_oct="OCT" in first_words, degrees=degrees and int(degrees[1]))


def _known(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}


def _dates(text: str) -> dict[Order, datetime.date]:
    text = text.replace(",", " " if text[:1].isalpha() else ".")
    if dates.NUMERIC.fullmatch(text):
        return dates.readings(text)
    if re.match(r"\d{4}", text) or re.search("[A-Z]", text):  # the year is first, or the month has its name
        with suppress(ValueError):
            return {Order.YEAR_FIRST: cells.spelt_date(text)}
    return {}


def _eye(text: str) -> Eye | None:
    return {"D": Eye.OD, "S": Eye.OS, "5": Eye.OS, "G": Eye.OS}.get(text[-1:])


def _first_word(text: str) -> str:
    """With an I for the signs that look like one, and without spaces inside the name of a kind."""
    text = re.sub(r"^[L1|](?=R|CG)", "I", text.strip())
    joined = re.split("[^A-Z]", text.replace(" ", ""))[0]
    if joined in KINDS or not joined:
        return joined
    return words_in(text)[0]
