"""The values in a sheet's cells, in their usual spellings. A `ValueError` says what was expected."""

import datetime
import math
import re
from collections.abc import Callable, Iterable, Mapping
from unicodedata import normalize

from dateutil import parser

from fundus_viewer.importing import dates
from fundus_viewer.study.records import LARGEST_UM, SMALLEST_UM
from fundus_viewer.study.terms import Eye, Modality

UNKNOWN = {"na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?", "-", "–", "—"}
EYES = {
    **dict.fromkeys(("od", "r", "re", "right", "righteye", "droit", "rechts", "ra"), Eye.OD),
    **dict.fromkeys(("os", "l", "le", "left", "lefteye", "og", "gauche", "links", "la", "oi", "oe"), Eye.OS),
}
MODALITIES = {
    **dict.fromkeys(("nir", "ir", "infrared", "nearinfrared", "irslo", "nirr"), Modality.NIR),
    **dict.fromkeys(("faf", "af", "baf", "autofluorescence", "fundusautofluorescence"), Modality.FAF),
    **dict.fromkeys(("cfp", "cf", "colour", "color", "colourphotograph", "colorphotograph"), Modality.CFP),
}
ANSWERS = {**dict.fromkeys(("1", "yes", "y", "true"), True), **dict.fromkeys(("0", "no", "n", "false"), False)}
THOUSANDS = re.compile(r"[1-9]([.,])\d{3}")
EXCEL_DAY = re.compile(r"[3-5]\d{4}")
"""A date cell that Excel saved as its number."""
EXCEL_DAY_ZERO = datetime.date(1899, 12, 30)
DATE_ADVICE = "write it like 2024-02-01"


def _one_of[T](words: Mapping[str, T], expected: str) -> Callable[[str], T | None]:
    def parse(text: str) -> T | None:
        word = re.sub(r"[.,]0+$|[\W_]", "", normalize("NFKC", text).casefold())
        if word not in words and text.casefold() not in UNKNOWN:
            raise ValueError(f"is not understood; write {expected}")
        return words.get(word)

    return parse


eye = _one_of(EYES, "OD or OS")
modality = _one_of(MODALITIES, "NIR, FAF or CFP")
yes_or_no = _one_of(ANSWERS, "1 or 0")


def number(text: str) -> float | None:
    """With a decimal point or a decimal comma."""
    if text.casefold() in UNKNOWN:
        return None
    try:
        value = float(re.sub(r"\s|[µμu]m(/px)?$", "", normalize("NFKC", text)).replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError("is not a number; write it like 11.5")
    return value


def coordinates_like(others: Iterable[str]) -> Callable[[str], float | None]:
    """A parser for a sheet's coordinates. Its other numbers settle whether 1.300 or 1,300 is in the thousands."""
    decimal_signs = {sign for text in others if not THOUSANDS.fullmatch(text) for sign in ".," if sign in text}

    def parse(text: str) -> float | None:
        if (match := THOUSANDS.fullmatch(text)) and len(decimal_signs) != 1:
            raise ValueError("could have a decimal sign or a thousands separator; write it as a whole number")
        return number(text.replace(match[1], "") if match and match[1] not in decimal_signs else text)

    return parse


def name(text: str) -> str:
    """Without differences that nobody can see, which would split one patient in two."""
    return " ".join(normalize("NFC", re.sub(r"[\x00-\x1f\u200b\ufeff]", " ", text)).split())


def full_name(family: str, given: str = "") -> str | None:
    """In one form for every format, so that a patient's files can be compared."""
    return ", ".join(filter(None, (name(family), name(given)))) or None


def um_per_px(text: str) -> float | None:
    value = number(text)
    if value is not None and not SMALLEST_UM <= value <= LARGEST_UM:
        raise ValueError(f"is not between {SMALLEST_UM} and {LARGEST_UM}; give the scale in µm per pixel")
    return value


def dates_like(column: Iterable[str]) -> Callable[[str], datetime.date | None]:
    """A parser for a column's dates. The whole column settles whether the day, the month or the year comes first."""
    orders = set(dates.Order)
    for possible in filter(None, map(dates.readings, column)):
        orders &= set(possible)

    def parse(text: str) -> datetime.date | None:
        if text.casefold() in UNKNOWN:
            return None
        if not dates.NUMERIC.search(text):
            return spelt_date(text)
        readings = dates.readings(text)
        if not readings:
            raise ValueError(f"is not a likely date; {DATE_ADVICE}")
        if not orders:
            raise ValueError(f"stands among both day-first and month-first dates; {DATE_ADVICE}")
        fitting = {order: date for order, date in readings.items() if order in orders} or readings
        if len(set(fitting.values())) == 1:
            return next(iter(fitting.values()))
        raise ValueError(f"could be {' or '.join(fitting)}; {DATE_ADVICE}")

    return parse


def spelt_date(text: str) -> datetime.date:
    """A date whose order is plain: it starts with the whole year, or names the month."""
    if EXCEL_DAY.fullmatch(text):
        return EXCEL_DAY_ZERO + datetime.timedelta(int(text))
    try:
        # A part that is missing is taken from the default, so it shows as a difference between two.
        defaults = datetime.datetime(1904, 1, 1), datetime.datetime(1908, 3, 2)
        (date,) = {parser.parse(text, default=default, ignoretz=True).date() for default in defaults}
    except ValueError, OverflowError:
        raise ValueError(f"is not a whole date; {DATE_ADVICE}") from None
    if not dates.FIRST_YEAR <= date.year <= dates.LAST_YEAR or re.fullmatch(r"\d{6}", text):
        raise ValueError(f"is not a likely date; {DATE_ADVICE}")
    return date
