"""Take each fact about an image from the first source that has it."""

from typing import NamedTuple

from fundus_viewer.importing import names
from fundus_viewer.importing.folders import Input
from fundus_viewer.importing.kinds import OtherKind
from fundus_viewer.importing.records import Image
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.terms import Modality

SAME_SCALE = 0.01
"""Scales that differ by less are one scale, rounded."""


class Settled(NamedTuple):
    facts: Facts
    origins: dict[str, str]
    """Where each known fact came from, in a word or two."""
    flags: tuple[Flag, ...]


def settle(source: Input, file: str, number: int, image: Image, typed: Facts, day_first: bool | None) -> Settled:
    """For the image with this number, counted from 1, in a file."""
    folder = source.folder_facts(file)
    sheet = source.sheet_row(file, number) or Facts()
    bar = bar_facts(image, day_first)
    header = image.header
    if sheet.patient and sheet.patient != header.patient:  # the sheet alone says who this is
        header = header.replace(issuer=None, name=None, birth_date=None)
    sources = {
        "sheet": sheet,
        "header": header,
        "bar": bar,
        "file name": source.name_facts[file],
        "folder": folder.replace(patient=None),
        "image": image.seen.replace(scale=None),
        "typed": typed,
        "mark": image.seen.replace(modality=None),
        "folder name": folder,
    }
    if image.half:
        has_own_row = f"{file}#{number}" in source.sheet_facts or f"{file}#{number + 1}" in source.sheet_facts
        sources = _for_half(sources, image, has_own_row)
    if image.bar and image.bar.readings and bar.date is None:
        # A bar outranks a name even while its order is open: the name can only say which reading is meant.
        for origin in ("file name", "folder", "typed", "folder name"):
            if sources[origin].date not in image.bar.readings:
                sources[origin] = sources[origin].replace(date=None)
    values = {}
    origins = {}
    for origin, facts in sources.items():
        for fact, value in facts:
            if value is not None and fact not in values:
                values[fact] = value
                origins[fact] = origin
    flags = {
        Flag.PATIENT_FROM_FOLDER: origins.get("patient") == "folder name",
        Flag.HEADER_CONFLICT: _conflict(sources["sheet"], image),
    }
    return Settled(Facts(**values), origins, tuple(flag for flag, raised in flags.items() if raised))


def bar_facts(image: Image, day_first: bool | None) -> Facts:
    bar = image.bar
    if bar is None:
        return Facts()
    modality = Modality(bar.kinds[0]) if len(set(bar.kinds)) == 1 else None
    return Facts(eye=bar.eye, date=bar.date(day_first), modality=modality)


def other_kind_by_name(source: Input, file: str, number: int, image: Image) -> OtherKind | None:
    """What its name says that an image is, if that is no fundus image and nothing better says otherwise."""
    is_vouched_for = source.sheet_row(file, number) or image.header.modality or bar_facts(image, None).modality
    kind = None if is_vouched_for else names.other_kind(file)
    if kind is OtherKind.OCT and (image.beside_oct or image.header != Facts() or not source.is_folder):
        return None
    return kind


def _for_half(sources: dict[str, Facts], image: Image, has_own_row: bool) -> dict[str, Facts]:
    """A modality that is given for a whole pair only shows that the pair is infrared and autofluorescence."""
    assert image.half
    own = {"bar", "sheet"} if has_own_row else {"bar"}
    said = {image.half.said, *(facts.modality for facts in sources.values())}
    narrowed = {origin: facts if origin in own else facts.replace(modality=None) for origin, facts in sources.items()}
    if said & {Modality.NIR, Modality.FAF}:
        narrowed["image"] = Facts(modality=image.half.looks)
    return narrowed


def _conflict(sheet: Facts, image: Image) -> bool:
    stated = bar_facts(image, None).updated(image.header)
    readings = image.bar.readings if image.bar else ()
    if sheet.date and readings and not stated.date and sheet.date not in readings:
        return True
    return any(_differ(value, getattr(stated, fact)) for fact, value in sheet)


def _differ(one: object, other: object) -> bool:
    if isinstance(one, Scale) and isinstance(other, Scale):
        return abs(one.mean / other.mean - 1) > SAME_SCALE
    return one is not None and other is not None and one != other
