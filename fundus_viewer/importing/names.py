"""What a file's name says, as in `P012_OD_2013-02-11_FAF.png`."""

import datetime
import re
from contextlib import suppress
from pathlib import PurePosixPath
from typing import TypeVar

from fundus_viewer.study.records import Facts
from fundus_viewer.study.terms import Eye, Modality

T = TypeVar("T")

# Single letters and short words such as "R" or "AF" are as likely to be someone's initials.
EYES = {"od": Eye.OD, "right": Eye.OD, "os": Eye.OS, "left": Eye.OS}
MODALITIES = {"nir": Modality.NIR, "ir": Modality.NIR, "faf": Modality.FAF, "baf": Modality.FAF, "cfp": Modality.CFP}
DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)")
WORD = re.compile(r"[^\W_]+")


def facts_in_name(file: str) -> Facts:
    """The patient is what stands before the eye, and is taken only from a name that has an eye."""
    stem = PurePosixPath(file).stem
    words = [(word[0].casefold(), word.start()) for word in WORD.finditer(stem)]
    eye = _only({EYES[word] for word, _ in words if word in EYES})
    starts = [start for word, start in words if word in EYES or word in MODALITIES]
    dates = set()
    for match in DATE.finditer(stem):
        # Eight digits that open the name may be a patient's number.
        if match[2] or match.start() or not eye:
            with suppress(ValueError):
                dates.add(datetime.date(int(match[1]), int(match[3]), int(match[4])))
                starts.append(match.start())
    return Facts(
        patient=(stem[: min(starts)].strip(" _-.") or None) if eye else None,
        eye=eye,
        date=_only(dates),
        modality=_only({MODALITIES[word] for word, _ in words if word in MODALITIES}),
    )


def facts_in_folder(name: str) -> Facts | None:
    """What a folder's name says, if it says nothing else; None if it may be a patient's."""
    rest = DATE.sub(lambda date: "" if date[2] else date[0], name.casefold())
    if set(WORD.findall(rest)) - {*EYES, *MODALITIES, "images", "eye"}:
        return None
    return facts_in_name(f"{name}.folder").replace(patient=None)


def is_oct_scan(file: str) -> bool:
    """A cross-section by its name, unless the name also says that it holds a fundus image."""
    words = set(re.findall(r"[a-z]+", PurePosixPath(file).stem.casefold().replace("b-scan", "bscan")))
    month = re.search(
        r"(?<![a-z\d])\d\d?[ _.-]?oct[ _.-]?\d\d(?!\d)|oct[ _.-]?(\d\d?[ _.,-]+)?(19|20)\d\d(?!\d)", file.casefold()
    )
    return bool(words & ({"bscan", "bscans"} if month else {"bscan", "bscans", "oct"})) and not words & {
        *MODALITIES,
        "slo",
    }


def _only(values: set[T]) -> T | None:
    return values.pop() if len(values) == 1 else None
