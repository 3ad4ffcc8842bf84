"""The dates of injections, as a reader types them."""

import datetime
import re
from collections.abc import Iterable
from itertools import count, takewhile

from dateutil.relativedelta import relativedelta

from fundus_viewer.errors import UserError
from fundus_viewer.importing import cells

WHOLE_DATE = r"(?:\d{1,4}[./-]\d{1,2}[./-]\d{1,4}|today|yesterday)"
BETWEEN_DATES = re.compile(rf"[;\n]|,(?!\s*\d{{4}}\s*(?:[,;\n]|$))|\s+(?={WHOLE_DATE})", re.IGNORECASE)
"""The comma in “March 5, 2024” parts nothing."""
DAYS_AGO = {"today": 0, "yesterday": 1}


def typed_dates(text: str, today: datetime.date, beside: str = "") -> list[datetime.date]:
    """A list of past days. It settles with the dates `beside` it whether the day or the month comes first."""
    parse = cells.dates_like(_parts(f"{text};{beside}"))
    dates = []
    for part in _parts(text):
        try:
            date = today - datetime.timedelta(DAYS_AGO[part.lower()]) if part.lower() in DAYS_AGO else parse(part)
        except ValueError as error:
            raise UserError(f"The date “{part}” {error}.") from None
        if date is None:
            raise UserError(f"“{part}” is no date; {cells.DATE_ADVICE}.")
        if date > today:
            raise UserError(f"The date “{part}” has yet to come; enter only injections that were given.")
        dates.append(date)
    return dates


def _parts(text: str) -> Iterable[str]:
    return filter(None, map(str.strip, BETWEEN_DATES.split(text)))


def repeated(first: datetime.date, months: int, until: datetime.date) -> list[datetime.date]:
    """On the same day of the month, or on its last."""
    if until < first:
        raise UserError("The repeats end before the first injection; check both dates.")
    dates = (first + relativedelta(months=months * step) for step in count())
    return list(takewhile(lambda date: date <= until, dates))
