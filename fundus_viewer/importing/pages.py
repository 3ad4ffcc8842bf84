"""What the reader of a format gives for each image in a file."""

from collections.abc import Callable
from typing import NamedTuple

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.importing.oct import VolumeReader
from fundus_viewer.study.records import Facts

DAMAGED = "The file is damaged, cut off or not what its name says; export it again."


class PassedOver(UserError):
    """Nothing is wrong with the file, but it is no fundus image, or none of a kind that can be read."""


class Page(NamedTuple):
    pixels: Array
    """Grey or RGB, of any type, with bright as high."""
    header: Facts = Facts()
    volume: VolumeReader | None = None
    """Of the OCT scan that was taken with it."""


def as_refusal(error: Exception) -> UserError:
    """The parsers of damaged files raise anything, and their words may quote the patient's name."""
    if isinstance(error, UserError):
        return error
    if isinstance(error, OSError) and error.strerror:
        return UserError(f"The file cannot be opened: {error.strerror}.")
    return UserError(DAMAGED)


def attempt(read: Callable[..., Page], *arguments: object) -> Page | UserError:
    """One image of a file, or why it cannot be had. The file's other images are still read."""
    try:
        return read(*arguments)
    except Exception as error:
        return as_refusal(error)
