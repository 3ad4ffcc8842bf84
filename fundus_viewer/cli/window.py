"""The commands that open the window."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from fundus_viewer.cli import analysis
from fundus_viewer.cli.common import say
from fundus_viewer.errors import UserError


def has_display() -> bool:
    return sys.platform in ("win32", "darwin") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def window(path: Annotated[Path | None, typer.Argument(help="A study, or a folder of images.")] = None) -> None:
    """Open the window. The word “window” may be left out."""
    if path and not path.exists():
        raise UserError(f"There is nothing at {path}; check the path.")
    if not has_display():
        raise UserError("There is no display for the window; use “fundus-viewer analyse”, or see --help.")
    from fundus_viewer.gui.application import run

    run(path)


def demo(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write its results here instead.")] = None,
) -> None:
    """Try the program on a simulated eye."""
    from fundus_viewer.workflows.desktop import locations

    if out or not has_display():
        analysis.analyse(locations.demo_images(), out or Path("fundus-viewer-demo"))
    window(locations.demo_study())


def launcher() -> None:
    """Add Fundus Viewer, with its icon, to this computer's menu of programs."""
    from fundus_viewer.workflows.desktop.launcher import install_launcher

    say(f"The launcher is at {install_launcher()}.")
