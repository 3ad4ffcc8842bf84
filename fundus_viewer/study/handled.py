"""What a watched folder must not bring in again. Only keyed digests are kept, so nothing can be read from them."""

from collections.abc import Iterable
from enum import StrEnum

from fundus_viewer.study.store import Study


class Handled(StrEnum):
    DECLINED = "declined"
    """An image, by the hash of its pixels, that a reader deleted or does not want."""
    LEFT_OUT = "left"
    """Likewise, one that a reader left out of an import. Only a reader can bring it in."""
    FINISHED = "finished"
    """A file, by its stamp, that holds nothing more to take."""


def record(study: Study, how: Handled, names: Iterable[str]) -> None:
    with study.transaction():
        for name in names:
            study._database.rows("INSERT OR IGNORE INTO handled VALUES (?)", study.code_for(how, name))


def is_recorded(study: Study, how: Handled, name: str) -> bool:
    return bool(study._database.value("SELECT 1 FROM handled WHERE code = ?", study.code_for(how, name)))
