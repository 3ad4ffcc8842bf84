"""What a file's name says, as in `P012_OD_2013-02-11_FAF.png`."""

import datetime
import re
from contextlib import suppress
from pathlib import PurePosixPath

from fundus_viewer.importing.kinds import OtherKind, words_in
from fundus_viewer.study.records import Facts
from fundus_viewer.study.terms import Eye, Modality

# Single letters and short words such as "R" or "AF" are as likely to be someone's initials.
EYES = {"od": Eye.OD, "right": Eye.OD, "os": Eye.OS, "og": Eye.OS, "left": Eye.OS}
MODALITIES = {"nir": Modality.NIR, "ir": Modality.NIR, "faf": Modality.FAF, "baf": Modality.FAF, "cfp": Modality.CFP}
OTHER_KINDS = {
    **dict.fromkeys(("FFA", "ICG", "ICGA", "FLUORESCEIN", "ANGIO", "ANGIOGRAM", "ANGIOGRAPHY"), OtherKind.ANGIOGRAM),
    **dict.fromkeys(("REDFREE", "MCOLOR", "MULTICOLOR", "MULTICOLOUR"), OtherKind.REFLECTANCE),
    **dict.fromkeys(("IRAF", "NIRAF"), OtherKind.INFRARED_AUTOFLUORESCENCE),
}
OTHER_KINDS_AFTER_THE_EYE = {
    "FA": OtherKind.ANGIOGRAM,
    **dict.fromkeys(("BR", "GR", "RF", "REFLECTANCE"), OtherKind.REFLECTANCE),
    **dict.fromkeys(("EXTERNAL", "ANTERIOR", "IRIS"), OtherKind.EXTERNAL),
}
"""Before it, these may be a name or initials."""

WORD = re.compile(r"[^\W_]+")
DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)")
TIME = re.compile(r"[ _T-]([01]\d|2[0-3])([-_.h]?[0-5]\d){1,2}(?![^\W_])")
OCTOBER = re.compile(r"(?<![a-z\d])\d\d?[ _.-]?oct[ _.-]?\d\d(?!\d)|oct[ _.-]?(\d\d?[ _.,-]+)?(19|20)\d\d(?!\d)")
OCCASION = re.compile(
    r"(?<![^\W_])((visit|month|week|year|follow[ _-]?up)[ _-]?\d{1,2}|baseline|follow[ _-]?up|\d\d[ _]?deg)(?![^\W_])",
    re.IGNORECASE,
)
"""Words for a visit or a field, which differ between one patient's files."""
SHORT_OCCASION = re.compile(r"(?<=[ _-])(v\d\d?|art\d*)(?![^\W_])", re.IGNORECASE)
"""At the start of a name these may be a patient."""
PERIOD = re.compile(r"(19|20)\d\d([-_.]\d\d)?|v\d\d?|(batch|export|day|session)[ _-]?\d*", re.IGNORECASE)
COUNTED = {"scan", "image", "img", "picture", "pic", "photo", "export", "file", "capture", "untitled", "copy", "dsc"}
SUBJECTS = COUNTED | {
    "fundus",
    "retina",
    "macula",
    "disc",
    "eye",
    "ga",
    "amd",
    "slo",
    "oct",
    "heidelberg",
    "spectralis",
}
"""Words for what is in a file, and not for whose it is."""
SEPARATORS = " _-."


def facts_in_name(file: str) -> Facts:
    """The patient is taken only from a name that has an eye."""
    stem = PurePosixPath(file).stem
    words = list(WORD.finditer(stem))
    eye_words = [word for word in words if word[0].casefold() in EYES]
    if len(eye_words) > 1 and eye_words[0].start() == 0 and eye_words[0][0].casefold() == "og":
        del eye_words[0]  # initials
    eye = _only({EYES[word[0].casefold()] for word in eye_words})
    modality_words = [word for word in words if word[0].casefold() in MODALITIES]
    dates = _dates(stem, has_eye=eye is not None)
    no_patient = [*dates, *(word.span() for word in (*modality_words, *eye_words))]
    return Facts(
        patient=_patient(stem, no_patient, eye_words[0].start()) if eye else None,
        eye=eye,
        date=_only(set(dates.values())),
        modality=_only({MODALITIES[word[0].casefold()] for word in modality_words}),
    )


def _dates(stem: str, has_eye: bool) -> dict[tuple[int, int], datetime.date]:
    """By where each stands, with the time of day that follows it."""
    dates = {}
    for match in DATE.finditer(stem):
        year, separator, month, day = match.groups()
        # Eight digits that open the name may be a patient's number, and so may the digits after a date that does.
        if separator or match.start() or not has_eye:
            time = TIME.match(stem, match.end()) if match.start() else None
            with suppress(ValueError):
                dates[match.start(), (time or match).end()] = datetime.date(int(year), int(month), int(day))
    return dates


def _patient(stem: str, no_patient: list[tuple[int, int]], eye_at: int) -> str | None:
    """What stands before the eye and is no other fact or, failing that, an ID after it."""
    occasions = [match.span() for pattern in (OCCASION, SHORT_OCCASION) for match in pattern.finditer(stem)]
    for start, end in (*no_patient, *occasions):
        stem = stem[:start] + "/" * (end - start) + stem[end:]
    pieces = (piece.strip(SEPARATORS) for piece in stem[:eye_at].split("/"))
    telling = [piece for piece in pieces if set(WORD.findall(piece.casefold())) - SUBJECTS]
    if telling:
        return "_".join(telling)
    after = [word for word in WORD.findall(stem[eye_at:]) if re.fullmatch(r"[^\W\d]+\d{2,}", word)]
    return next(filter(_is_like_an_id, after), None)


def may_be_labels(patients: set[str], folder: str) -> bool:
    """Whether what the names in a folder give as patients may only label the files of that folder's patient."""
    if all(map(_is_counter, patients)):
        return True
    patient, *others = patients
    if others or patient.casefold() in folder.casefold():
        return False
    return _is_like_an_id(folder) or not _is_like_an_id(patient)


def _is_counter(name: str) -> bool:
    """Such as `IMG_0001` or `2`."""
    letters = set(re.findall(r"[^\W\d_]+", name.casefold()))
    return letters <= COUNTED if letters else len(name) <= 2


def _is_like_an_id(name: str) -> bool:
    return bool(re.search(r"\d", name)) and not _is_counter(name)


def is_period(name: str) -> bool:
    """Whether a folder may hold the files of a visit, a day, a year or one export."""
    return bool(DATE.search(name) or OCCASION.search(name) or PERIOD.fullmatch(name))


def facts_in_folder(name: str) -> Facts | None:
    """What a folder's name says, if it says nothing else; None if it may be a patient's."""
    rest = DATE.sub(lambda date: "" if date[2] else date[0], OCCASION.sub("", name.casefold()))
    if set(WORD.findall(rest)) - {*EYES, *MODALITIES, "images", "eye"}:
        return None
    return facts_in_name(f"{name}.folder").replace(patient=None)


def other_kind(file: str) -> OtherKind | None:
    """What a file's name, or a folder named for nothing else, says that it is instead of a fundus image."""
    path = PurePosixPath(file)
    words = words_in(re.sub(r"(?i)b-scan", "bscan", path.stem))
    lower = [word.casefold() for word in words]
    if set(lower) & set(MODALITIES):
        return None
    eye_at = next((n for n, word in enumerate(lower) if word in EYES), len(words))
    folders = ["".join(words_in(folder)) for folder in path.parent.parts]
    kinds = [*map(OTHER_KINDS.get, words + folders), *map(OTHER_KINDS_AFTER_THE_EYE.get, words[eye_at:])]
    is_oct = {"BSCAN", "BSCANS"} & set(words) or ("OCT" in words and not OCTOBER.search(file.casefold()))
    return next(filter(None, kinds), OtherKind.OCT if is_oct and "SLO" not in words else None)


def _only[T](values: set[T]) -> T | None:
    return values.pop() if len(values) == 1 else None
