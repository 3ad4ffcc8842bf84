"""Everything that the product may point out about a visit or a series."""

from collections.abc import Mapping
from enum import StrEnum


class Flag(StrEnum):
    """The value is what tables show; `text` is what the window and the report say."""

    text: str

    def __new__(cls, value: str, text: str = "") -> Flag:
        flag = str.__new__(cls, value)
        flag._value_ = value
        flag.text = text
        return flag

    PATIENT_FROM_FOLDER = "patient-from-folder", "The patient is named after the folder."
    EYE_UNKNOWN = "eye-unknown", "The eye is unknown, so this image stands alone."
    HEADER_CONFLICT = "header-conflict", "The sheet and the file disagree; the sheet was followed."
    NO_DATE = "no-date", "There is no date, so no yearly rate."
    DATE_AMBIGUOUS = "date-ambiguous", "The date in its bar could have the day or the month first."
    NO_SCALE = "no-scale", "There is no scale, so areas are in pixels."
    SCALE_FROM_MARK = "scale-from-mark", "The scale was read from the 200 µm mark."
    SCALE_ESTIMATED = "scale-estimated", "The scale is estimated from disc and fovea (±14% in area)."
    NOT_ALIGNED = "not-aligned", "It could not be aligned, and may be another eye."
    POOR_ALIGNMENT = "poor-alignment", "The vessels match the reference only loosely."
    BLURRED = "blurred", "The image is blurred."
    MAPPING_UNCONFIRMED = "mapping-unconfirmed", "No reader has confirmed which class is lesion."
    DOUBTFUL = "doubtful", "The method is unsure of much of the outline."
    TOUCHES_FRAME = "touches-frame", "The lesion reaches the frame, so its area is a lower bound."
    TOUCHES_DISC = "touches-disc", "The lesion merges with the atrophy around the disc."
    DISC_WRONG_SIDE = "disc-wrong-side", "The disc is on the wrong side for the stated eye."
    JUMP = "jump", "The area jumps far more than this eye's pace."
    SHRINK = "shrink", "The area is smaller than at the visit before."
    BEFORE_ONSET = "before-onset", "There is no atrophy yet."
    UNGRADABLE = "ungradable", "It is marked ungradable."
    SAME_DAY = "same-day", "Another image of that day is used."
    MIXED_METHODS = "mixed-methods", "It was outlined by another method, model or smallest focus than the rest."
    OUT_OF_ORDER = "out-of-order", "It has far more or less atrophy than its date allows."
    SCALE_CONFLICT = "scale-conflict", "Its scale is contradicted by the other visits, by its file or by the image."
    POOR_IMAGE = "poor-image", "The image is too blurred, hazy, dark or noisy to measure."
    DUPLICATE = "duplicate", "It is the same picture as another visit."
    WRONG_KIND = "wrong-kind", "It does not look like the kind of image that it is said to be."
    TWO_EYES = "two-eyes", "The visits fall into two groups that do not match, and may be of two eyes."


WITHHOLDING = (
    Flag.WRONG_KIND,
    Flag.POOR_IMAGE,
    Flag.TWO_EYES,
    Flag.SCALE_CONFLICT,
    Flag.DUPLICATE,
    Flag.OUT_OF_ORDER,
)
"""Each keeps a visit out of every rate and headline, until a reader mends the cause or signs the visit."""


def raised(flags: Mapping[Flag, object]) -> tuple[Flag, ...]:
    """The flags whose condition holds."""
    return tuple(flag for flag, condition in flags.items() if condition)
