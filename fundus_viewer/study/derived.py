"""The one mechanism for all that is derived.

Each result is stored under a digest of everything that it was computed from, and can be found only by giving
those inputs again. So nothing is ever marked as out of date: after a change it is simply not found.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from pydantic import BaseModel

from fundus_viewer.arrays import Array
from fundus_viewer.study.packing import PackedMask, digest_of, pack, unpack

RECIPE_VERSION = 1
"""Part of every key. Raise it when the product computes anything differently."""


class NotComputed(Exception):
    """A result is needed that is not stored, and may not be computed here."""


class Purpose(StrEnum):
    """A study keeps, for each visit, what the latest computation of each purpose used."""

    RESULT = "result"
    LOOK = "look"
    """Another method, run for a look."""
    AGREEMENT = "agreement"
    MATCHING = "matching"
    """What a new image is compared with, to find whose eye it is."""


class Computed[R: BaseModel](NamedTuple):
    value: R
    mask: PackedMask | None = None
    planes: Array | None = None


class Entry(NamedTuple):
    """A result as it is stored."""

    kind: str
    record: str
    mask: PackedMask | None
    planes: bytes | None


class Stored[R: BaseModel](NamedTuple):
    key: str
    """It stands for this result among the inputs of another."""
    value: R
    mask: PackedMask | None
    planes: bytes | None
    """Packed. None too where the results were loaded only to be looked up."""

    def unpacked(self) -> Array:
        assert self.planes is not None
        return unpack(self.planes)


@dataclass(repr=False)
class Derived:
    """Some visits' stored results, in memory, so that computing needs no study."""

    entries: dict[tuple[int, str], Entry] = field(default_factory=dict)
    """By visit and key."""
    may_compute: bool = True
    used: set[tuple[int, str]] = field(default_factory=set)
    new: set[tuple[int, str]] = field(default_factory=set)
    revisions: dict[int, int] = field(default_factory=dict)
    """By patient, the revision of the inputs when these were loaded."""

    def each[R: BaseModel](
        self, kind: type[R], inputs: Mapping[int, object], compute: Callable[[list[int]], Iterable[Computed[R]]]
    ) -> dict[int, Stored[R]]:
        """A result for each visit, from its inputs. `compute` is given the visits that lack one."""
        keys = {visit: key_of(kind, values) for visit, values in inputs.items()}
        missing = [visit for visit, key in keys.items() if (visit, key) not in self.entries]
        if missing and not self.may_compute:
            raise NotComputed
        for visit, computed in zip(missing, compute(missing) if missing else (), strict=True):
            planes = None if computed.planes is None else pack(computed.planes)
            entry = Entry(kind.__name__, computed.value.model_dump_json(), computed.mask, planes)
            self.entries[visit, keys[visit]] = entry
            self.new.add((visit, keys[visit]))
        self.used.update(keys.items())
        return {visit: self._stored(kind, visit, key) for visit, key in keys.items()}

    def _stored[R: BaseModel](self, kind: type[R], visit: int, key: str) -> Stored[R]:
        entry = self.entries[visit, key]
        return Stored(key, kind.model_validate_json(entry.record), entry.mask, entry.planes)


def key_of(kind: type[BaseModel], inputs: object) -> str:
    return digest_of(RECIPE_VERSION, kind.__name__, inputs)
