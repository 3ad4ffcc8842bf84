"""What the commands share: options, the progress bar, and the exit status."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from fundus_viewer.errors import UserError
from fundus_viewer.learning.training import DEVICE_VARIABLE, Device
from fundus_viewer.progress import Progress, silent
from fundus_viewer.study.terms import Eye, Modality, Preset

if TYPE_CHECKING:
    from fundus_viewer.learning.model import Model
    from fundus_viewer.study.records import Facts

SHOWN = 20

Input = Annotated[Path, typer.Argument(metavar="INPUT", help="An image, a folder of images, or a study.")]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the results.")]
ModelFile = Annotated[Path | None, typer.Option("--model", metavar="FILE", help="A model file.")]
Masks = Annotated[Path | None, typer.Option(metavar="DIR", help="True outlines, named like the images.")]
Boxes = Annotated[Path | None, typer.Option(metavar="CSV", help="A box around each disc: file,x0,y0,x1,y1.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting of the method.")]
ModalityOption = Annotated[Modality | None, typer.Option(case_sensitive=False, help="For images that lack one.")]
EyeOption = Annotated[Eye | None, typer.Option(case_sensitive=False, help="For images that lack one.")]
UmPerPx = Annotated[float | None, typer.Option(min=0.5, max=300, help="The scale, for images that lack one.")]
Reports = Annotated[bool, typer.Option(help="Write a PDF for each series.")]
PresetOption = Annotated[Preset, typer.Option(help="Our recipe, or the published one.")]
DeviceOption = Annotated[Device, typer.Option(help="Where a method that learns on the way does so.")]


@contextmanager
def using(device: Device) -> Iterator[None]:
    """A card that is named must be there."""
    if device not in (Device.AUTO, Device.CPU):
        from fundus_viewer.learning.devices import choose_device

        choose_device(device)
    os.environ[DEVICE_VARIABLE] = device
    try:
        yield
    finally:
        del os.environ[DEVICE_VARIABLE]


def typed_facts(modality: Modality | None, eye: Eye | None, um_per_px: float | None) -> Facts:
    from fundus_viewer.study.records import Facts, Scale

    return Facts(modality=modality, eye=eye, scale=Scale.square(um_per_px))


def load_model(path: Path | None) -> Model | None:
    from fundus_viewer.learning.model import Model

    return Model.load(path) if path else None


def values_of(settings: list[str] | None) -> dict[str, str]:
    parts = [setting.partition("=") for setting in settings or []]
    if bare := [key for key, sign, _ in parts if not sign]:
        raise UserError(f"--set {bare[0]} has no value; write it as KEY=VALUE.")
    return {key.strip().replace("-", "_"): value.strip() for key, _, value in parts}


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda fraction, stage: bar.update(task, completed=fraction, description=stage)


def say(text: str, error: bool = False) -> None:
    """Print users' text as text: no control character of theirs reaches the terminal."""
    encoding = (sys.stderr if error else sys.stdout).encoding or "utf-8"
    plain = "".join(c if c.isprintable() or c == "\n" else "?" for c in text)
    typer.echo(plain.encode(encoding, "replace").decode(encoding), err=error)


def report_problems(problems: Sequence[tuple[str, str]]) -> None:
    for file, problem in problems[:SHOWN]:
        say(f"{file}: {problem}", error=True)
    if len(problems) > SHOWN:
        say(f"And {len(problems) - SHOWN:,} more problems.", error=True)


def finish(done: int, problems: Sequence[tuple[str, str]]) -> NoReturn:
    report_problems(problems)
    raise typer.Exit(2 if not done else 1 if problems else 0)
