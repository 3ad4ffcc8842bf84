"""Find the installed methods, and read their parameters."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from typing import Any, NamedTuple

from pydantic import ValidationError

from fundus_viewer.errors import UserError
from fundus_viewer.methods.inspection import Inspector
from fundus_viewer.methods.interface import AnyMethod, Method, Parameters
from fundus_viewer.study.terms import Target

GROUP = "fundus_viewer.methods"
INSPECTOR_GROUP = "fundus_viewer.inspectors"
BUILT_IN_INSPECTOR = "inspector"
DEFAULT_METHOD = "atrophy-net"
DISC_METHOD = "disc-unet"
BOX_METHOD = "grabcut"


class Installed(NamedTuple):
    methods: dict[str, AnyMethod]
    broken: dict[str, str]
    """Why each of the others could not be loaded."""


@cache
def installed() -> Installed:
    methods = {}
    broken = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: (entry.name != DEFAULT_METHOD, entry.name)):
        try:
            method = entry.load()()
            if not (isinstance(method, Method) and method.name == entry.name and method.title and method.summary):
                raise TypeError(f"it is not a Method named {entry.name}")
            method.parameters()
            methods[entry.name] = method
        except (Exception, SystemExit) as error:
            cause = str(error).partition("\n")[0]
            broken[entry.name] = f"The method {entry.name} could not be loaded ({cause}); reinstall or remove it."
    return Installed(methods, broken)


def atrophy_methods() -> list[AnyMethod]:
    return [method for method in installed().methods.values() if method.target is Target.ATROPHY]


def find_method(name: str) -> AnyMethod:
    methods, broken = installed()
    if name not in methods:
        raise UserError(broken.get(name, f"There is no method “{name}”; choose one of {', '.join(methods)}."))
    return methods[name]


@cache
def find_inspector() -> Inspector:
    """Another package's inspector if one is installed, and otherwise the built-in one."""
    entries = sorted(
        entry_points(group=INSPECTOR_GROUP), key=lambda entry: (entry.name == BUILT_IN_INSPECTOR, entry.name)
    )
    if not entries:
        raise UserError("No inspector of images is installed; reinstall Fundus Viewer.")
    try:
        inspector = entries[0].load()()
        if not isinstance(inspector, Inspector):
            raise TypeError("it is not an Inspector")
    except (Exception, SystemExit) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(
            f"The inspector {entries[0].name} could not be loaded ({cause}); reinstall or remove it."
        ) from error
    return inspector


def parameters_of(method: AnyMethod, values: Mapping[str, Any]) -> Parameters:
    try:
        parameters: Parameters = method.parameters.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        known = ", ".join(method.parameters.model_fields) or "none"
        key = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise UserError(f"{method.name} has no setting “{key}”; its settings are: {known}.") from None
        raise UserError(f"The setting {key} of {method.name} is refused: {first['msg'].lower()}.") from None
    return parameters
