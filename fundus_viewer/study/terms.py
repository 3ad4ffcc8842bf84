"""The closed vocabularies of a study. Their values are stored, and written to tables."""

from enum import StrEnum


class Modality(StrEnum):
    NIR = "NIR"
    FAF = "FAF"
    CFP = "CFP"


class Eye(StrEnum):
    OD = "OD"
    OS = "OS"

    @property
    def in_words(self) -> str:
        return "right eye" if self is Eye.OD else "left eye"


class ScaleSource(StrEnum):
    SHEET = "sheet"
    HEADER = "header"
    TYPED = "typed"
    MARK = "mark"
    ESTIMATED = "estimated"


class FoveaSource(StrEnum):
    READER = "reader"
    OCT = "oct"
    ESTIMATED = "estimated"


class Presence(StrEnum):
    PRESENT = "present"
    WITHDRAWN = "withdrawn"
    """It has left the input of `analyse`. It counts nowhere, and comes back with all that was decided about it."""


class Status(StrEnum):
    """How far a visit's reading has come."""

    UNREAD = "unread"
    """It has no outline that is up to date."""
    PROPOSED = "proposed"
    CORRECTED = "corrected"
    SIGNED = "signed"
    UNGRADABLE = "ungradable"


class DiscStatus(StrEnum):
    WEAK = "weak"
    """An accepted box, and the outline that was computed from it."""
    EXACT = "exact"
    """An outline that a reader drew, or marked as exact."""
    ABSENT = "absent"


class Target(StrEnum):
    """What a method outlines."""

    ATROPHY = "atrophy"
    DISC = "disc"


class Preset(StrEnum):
    QUICK = "quick"
    PAPER = "paper"
