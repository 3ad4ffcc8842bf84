"""Visual acuity as doctors write it."""

import math
import re
from unicodedata import normalize

from fundus_viewer.errors import UserError
from fundus_viewer.study.records import Acuity

LOGMAR_A_LETTER = 0.02
LETTERS_AT_20_20 = 85
MOST_LETTERS = 100
BEST_LOGMAR = -0.5
WORST_LOGMAR = 2.5
BEST_DECIMAL = 2.5
LONGEST_TEXT = 40

OFF_THE_CHART = {
    "CF": ("cf", "fc", "countfingers", "countingfingers", "fingercounting"),
    "HM": ("hm", "handmotion", "handmotions", "handmovement", "handmovements"),
    "LP": ("lp", "pl", "lightperception", "perceptionoflight"),
    "NLP": ("nlp", "npl", "nolightperception", "noperceptionoflight"),
}
NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
SNELLEN = re.compile(rf"{NUMBER}/{NUMBER}([+-][1-5])?")
LOGMAR = re.compile(rf"(?:logmar)?([+-]?){NUMBER}(?:logmar)?")
DECIMAL = re.compile(rf"(?:dec(?:imal)?)?{NUMBER}(?:dec(?:imal)?)?")
LETTERS = re.compile(r"(?:etdrs)?(\d+)(?:etdrs)?(?:letters?)?")
DISTANCE = re.compile(rf"([a-z]+?)(?:at|@)?{NUMBER}(m|cm|ft)")


def typed_acuity(text: str) -> Acuity | None:
    """None if nothing was typed. A bare 0.5 may be decimal or logMAR, so it is kept as written and not converted."""
    plain = re.sub(r"\s", "", normalize("NFKC", text).casefold())
    plain = plain.replace(",", ".").replace("−", "-").replace("⁄", "/")  # noqa: RUF001 - the slash of a typeset fraction
    if not plain:
        return None
    acuity = _read(plain) if len(plain) <= LONGEST_TEXT else None
    if acuity is None or not BEST_LOGMAR <= (acuity.logmar or 0) <= WORST_LOGMAR:
        raise UserError(
            f"The visual acuity “{text.strip()[:LONGEST_TEXT]}” is not understood; "
            "write it like 20/40, 6/12, 0.5 decimal, 0.3 logMAR, 70 letters, CF or HM."
        )
    return acuity


def _read(text: str) -> Acuity | None:
    if match := SNELLEN.fullmatch(text):
        distance, size = float(match[1]), float(match[2])
        if not (distance and size):
            return None
        return _converted(text, math.log10(size / distance) - LOGMAR_A_LETTER * int(match[3] or 0))
    if (match := LOGMAR.fullmatch(text)) and ("logmar" in text or match[1]):
        logmar = float(match[1] + match[2])
        return _converted(f"{logmar + 0:.2f} logMAR", logmar)
    if (match := LETTERS.fullmatch(text)) and not text.isdecimal() and int(match[1]) <= MOST_LETTERS:
        return _converted(f"{int(match[1])} letters", LOGMAR_A_LETTER * (LETTERS_AT_20_20 - int(match[1])))
    if (match := DECIMAL.fullmatch(text)) and (value := float(match[1])) <= BEST_DECIMAL:
        if "dec" not in text:
            return Acuity(text=match[1])
        return _converted(f"{match[1]} decimal", -math.log10(value)) if value else None
    match = DISTANCE.fullmatch(text)
    word = match[1] if match else text.replace(".", "")
    name = next((name for name, spellings in OFF_THE_CHART.items() if word in spellings), None)
    if name is None:
        return None
    return Acuity(text=f"{name} at {match[2]} {match[3]}" if match else name)


def _converted(text: str, logmar: float) -> Acuity:
    return Acuity(text=text, logmar=round(logmar, 2) + 0.0)
