"""Finds the fovea, and doubts images of the wrong kind or too poor to measure. docs/models.md is its model card."""

from collections.abc import Iterable
from functools import cache

from fundus_resources import WEIGHTS
from fundus_viewer.methods import Inspection, Inspector, Model, Scan

RULES_VERSION = "4"
"""Raise it when `judgement` changes."""


@cache
def shipped() -> Model:
    return Model.load(WEIGHTS / "inspector.safetensors")


class NetworkInspector(Inspector):
    @property
    def version(self) -> str:
        return f"{RULES_VERSION}-{shipped().hash[:12]}"

    def inspect(self, scan: Scan) -> Inspection:
        from fundus_plugins.inspector.judgement import judge, look

        return judge(look(shipped(), scan), scan)

    def inspect_all(self, scans: Iterable[Scan], count: int) -> Iterable[Inspection]:
        from fundus_viewer.learning.parallel import one_to_a_core

        return one_to_a_core(self.inspect, scans, count)
