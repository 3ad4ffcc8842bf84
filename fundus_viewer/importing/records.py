"""What is learned from reading a file, without its pixels. A study keeps it, so as not to read the file again."""

from fundus_viewer.importing.bar import Bar
from fundus_viewer.study.records import Facts, Record
from fundus_viewer.study.terms import Modality


class Half(Record):
    """One of two fundus images side by side. A modality that is given for the whole file fits only one of them."""

    looks: Modality | None
    """What it is if the two are infrared and autofluorescence."""
    said: Modality | None = None
    """The modality in the file's header."""


class Image(Record):
    hash: str
    shape: tuple[int, int]
    header: Facts
    seen: Facts
    """What the pixels show: that there is colour, or the scale of a burnt-in mark."""
    bar: Bar | None = None
    half: Half | None = None
    beside_oct: bool = False
    """Whether the picture also holds an OCT scan."""


class Refusal(Record):
    """An image, or a whole file, that is not used."""

    sentence: str
    is_problem: bool
    """False for what is passed over on purpose."""


class Remembered(Record):
    images: tuple[Image | Refusal, ...]
    """In the order of their numbers."""
