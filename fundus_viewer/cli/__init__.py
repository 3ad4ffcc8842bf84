"""The command line. Each command imports its work when it runs, so that `--help` is instant."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path

import typer

from fundus_viewer.cli import analysis, studies, train, window
from fundus_viewer.errors import explain

app = typer.Typer(
    help="Outline geographic atrophy and measure its growth. With no command, or with a study or a folder of "
    "images in its place, the window opens. Research software, not a medical device.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS: dict[str, Callable[..., None]] = {
    "window": window.window,
    "demo": window.demo,
    "analyse": analysis.analyse,
    "disc": analysis.disc,
    "evaluate": analysis.evaluate,
    "compare": analysis.compare,
    "methods": analysis.methods,
    "import": studies.import_images,
    "export": studies.export,
    "delete": studies.delete,
    "check": studies.check,
    "launcher": window.launcher,
}
for name, command in COMMANDS.items():
    app.command(name)(command)
app.add_typer(train.app, name="train")


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 if all was done, 1 if part was, and 2 if nothing was."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # torch and napari make a million lasting objects, which the collector would search on every start and exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    first = arguments[0] if arguments else ""
    is_path = first not in (*COMMANDS, "train") and (Path(first).exists() or os.sep in first)
    try:
        app(["window", *arguments] if is_path else arguments, prog_name="fundus-viewer")
    except Exception as error:
        if os.environ.get("FUNDUS_VIEWER_TRACEBACK"):
            raise
        typer.echo(explain(error), err=True)
        sys.exit(2)
