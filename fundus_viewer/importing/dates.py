"""Dates that are written in numbers alone, and dates that only stand in for an unknown one."""

import datetime
import re
from contextlib import suppress
from enum import StrEnum

FIRST_YEAR = 1950
LAST_YEAR = 2099
CLOCKS_NEVER_SET = {datetime.date(1970, 1, 1), datetime.date(1980, 1, 1)}
UNKNOWN_BIRTH = datetime.date(1901, 1, 1)
"""Devices write this or an earlier day where nobody typed a birth date."""

NUMERIC = re.compile(r"(?<![\d:./-])(\d{1,2})[./\- ]+(\d{1,2})[./\- ]+(\d{4}|\d{2})(?![\d:])")
"""Three numbers whose order is open. A weekday or a time may stand beside them."""


class Order(StrEnum):
    DAY_FIRST = "day-first"
    MONTH_FIRST = "month-first"
    YEAR_FIRST = "year-first"


def readings(text: str) -> dict[Order, datetime.date]:
    """Each date that the three numbers in a text can mean."""
    match = NUMERIC.search(text)
    if not match:
        return {}
    first, second, third = match.groups()
    orders = {Order.DAY_FIRST: (third, second, first), Order.MONTH_FIRST: (third, first, second)}
    if len(first) == len(third):
        orders[Order.YEAR_FIRST] = (first, second, third)
    found = {}
    for order, (year, month, day) in orders.items():
        with suppress(ValueError):
            found[order] = datetime.date(_whole_year(year), int(month), int(day))
    return {order: date for order, date in found.items() if FIRST_YEAR <= date.year <= LAST_YEAR}


def _whole_year(digits: str) -> int:
    """Two digits mean the latest such year that has begun."""
    if len(digits) > 2:
        return int(digits)
    this_year = datetime.date.today().year
    return this_year - (this_year - int(digits)) % 100


def visit_date(*stamps: str) -> datetime.date | None:
    """The first of a header's ISO dates or times that is no placeholder."""
    for date in filter(None, map(_day, stamps)):
        if FIRST_YEAR <= date.year <= LAST_YEAR and date not in CLOCKS_NEVER_SET:
            return date
    return None


def birth_date(stamp: str, visit: datetime.date | None) -> datetime.date | None:
    date = _day(stamp)
    return date if date and UNKNOWN_BIRTH < date < (visit or datetime.date.today()) else None


def _day(stamp: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(re.sub(r"[-.\s]", "", stamp)[:8])
    except ValueError:
        return None
