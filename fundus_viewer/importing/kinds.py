"""The words by which devices say what kind of image they took."""

import re
from enum import StrEnum

from fundus_viewer.importing.pages import PassedOver
from fundus_viewer.study.terms import Modality


class OtherKind(StrEnum):
    """Images on which atrophy is not outlined."""

    ANGIOGRAM = "an angiogram"
    REFLECTANCE = "a red-free, reflectance or multicolour image"
    INFRARED_AUTOFLUORESCENCE = "an infrared autofluorescence image"
    EXTERNAL = "an image of the front of the eye"
    OCT = "an OCT scan"

    @property
    def reason(self) -> str:
        return f"It is {self}; atrophy is outlined on infrared, blue or green autofluorescence, and colour images."


type Kind = Modality | OtherKind

KINDS: dict[str, Kind] = {
    **dict.fromkeys(("IR", "NIR", "INFRARED"), Modality.NIR),
    **dict.fromkeys(("AF", "BAF", "FAF", "GAF", "QAF", "BLUEPEAK", "AUTOFLUORESCENCE"), Modality.FAF),
    **dict.fromkeys(("COLOR", "COLOUR", "CFP"), Modality.CFP),
    **dict.fromkeys(("FA", "FFA", "FAG", "ICG", "ICGA", "FLUORESCEIN", "INDOCYANINE"), OtherKind.ANGIOGRAM),
    **dict.fromkeys(("BR", "GR", "RF", "REDFREE", "MCOLOR", "MULTICOLOR", "MULTICOLOUR"), OtherKind.REFLECTANCE),
    **dict.fromkeys(("IRAF", "NIRAF"), OtherKind.INFRARED_AUTOFLUORESCENCE),
}
VAGUE_KINDS = {
    **dict.fromkeys(("ANGIO", "ANGIOGRAM", "ANGIOGRAPHY"), OtherKind.ANGIOGRAM),
    "REFLECTANCE": OtherKind.REFLECTANCE,
    **dict.fromkeys(("EXTERNAL", "ANTERIOR", "CORNEA", "IRIS"), OtherKind.EXTERNAL),
}
"""These count only where no other word does: "IR reflectance" is infrared."""

PHRASES = {
    r"INFRA[ _-]RED": "INFRARED",
    r"AUTO[ _-]FLUO": "AUTOFLUO",
    r"RED[ _-]FREE": "REDFREE",
    r"MULTI[ _-]COLO": "MULTICOLO",
    r"(?<![A-Z])(N?IR|INFRARED)[ -](AF|AUTOFLUORESCENCE)": "IRAF",
}


def words_in(text: str) -> list[str]:
    """In capitals, with a term that is written in two parts as one word."""
    text = text.upper()
    for phrase, word in PHRASES.items():
        text = re.sub(phrase, word, text)
    return re.findall(r"[A-Z]+", text)


def modality_in(description: str) -> Modality | None:
    """The one modality that a header's description names. It raises `PassedOver` for another kind of image."""
    words = words_in(description)
    kinds = [KINDS[word] for word in words if word in KINDS]
    kinds = kinds or [VAGUE_KINDS[word] for word in words if word in VAGUE_KINDS]
    if Modality.FAF in kinds:  # cameras take it through their red-free channel, and say both
        kinds = [kind for kind in kinds if kind is not OtherKind.REFLECTANCE]
    for kind in kinds:
        if isinstance(kind, OtherKind):
            raise PassedOver(kind.reason)
    return Modality(kinds[0]) if len(set(kinds)) == 1 else None


def modality_of_fundus(description: str, beside_oct: bool) -> Modality | None:
    """The fundus image beside a Spectralis OCT scan is infrared, unless it is said to be something else."""
    if description.strip():
        return modality_in(description)
    return Modality.NIR if beside_oct else None
