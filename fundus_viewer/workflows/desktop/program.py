"""Which software is running."""

from functools import cache
from importlib.metadata import entry_points

from fundus_viewer.study.derived import RECIPE_VERSION
from fundus_viewer.study.packing import digest_of


@cache
def program_stamp() -> str:
    """It changes with the product's version, and with that of any package that adds a method to it."""
    everything = entry_points()
    groups = sorted(group for group in everything.groups if group.startswith("fundus_viewer."))
    entries = [entry for group in groups for entry in everything.select(group=group)]
    packages = {entry.dist for entry in entries if entry.dist}
    return digest_of(RECIPE_VERSION, sorted((package.name, package.version) for package in packages))
