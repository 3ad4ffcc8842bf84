"""The commands that train a model."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fundus_viewer.cli import common
from fundus_viewer.cli.common import say
from fundus_viewer.learning.training import Device, Training
from fundus_viewer.study.terms import Preset, Target

if TYPE_CHECKING:
    from fundus_viewer.study.records import Facts
    from fundus_viewer.workflows.training.train import TrainingPlan

app = typer.Typer(help="Train a model.", rich_markup_mode=None, no_args_is_help=True)

OutFile = Annotated[Path, typer.Option("--out", metavar="FILE", help="The model file to write.")]
Start = Annotated[Path | None, typer.Option("--model", metavar="FILE", help="The model to start from.")]
Epochs = Annotated[int | None, typer.Option(min=1, help="Passes over the images.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1)]


@app.command()
def wnet(
    source: common.Input,
    out: OutFile,
    preset: common.PresetOption = Preset.QUICK,
    model: Start = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    device: Device = Device.AUTO,
    modality: common.ModalityOption = None,
    eye: common.EyeOption = None,
    um_per_px: common.UmPerPx = None,
) -> None:
    """Train a W-net, with no labels."""
    from fundus_viewer.workflows.training.train import TrainingPlan

    plan = TrainingPlan("wnet", Target.ATROPHY, common.load_model(model), {"preset": preset}, labelled=False)
    _train(source, out, plan, common.typed_facts(modality, eye, um_per_px), Training(epochs, seed, device))


@app.command()
def atrophy(
    source: common.Input,
    out: OutFile,
    masks: common.Masks = None,
    model: Start = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    device: Device = Device.AUTO,
    modality: common.ModalityOption = None,
    eye: common.EyeOption = None,
    um_per_px: common.UmPerPx = None,
) -> None:
    """Fine-tune the shipped model, or --model, on a study's corrections or on masks."""
    from fundus_viewer.workflows.training.train import TrainingPlan

    plan = TrainingPlan(None, Target.ATROPHY, common.load_model(model), masks=masks, from_shipped=True)
    _train(source, out, plan, common.typed_facts(modality, eye, um_per_px), Training(epochs, seed, device))


@app.command()
def disc(
    source: common.Input,
    out: OutFile,
    boxes: common.Boxes = None,
    masks: common.Masks = None,
    model: Start = None,
    preset: common.PresetOption = Preset.QUICK,
    epochs: Epochs = None,
    seed: Seed = 0,
    device: Device = Device.AUTO,
    modality: common.ModalityOption = None,
    eye: common.EyeOption = None,
    um_per_px: common.UmPerPx = None,
) -> None:
    """Train a disc network on boxes, true masks or both."""
    from fundus_viewer.workflows.training.train import TrainingPlan

    plan = TrainingPlan(
        "disc-unet", Target.DISC, common.load_model(model), {"preset": preset}, masks=masks, boxes=boxes
    )
    _train(source, out, plan, common.typed_facts(modality, eye, um_per_px), Training(epochs, seed, device))


def _train(source: Path, out: Path, plan: TrainingPlan, typed: Facts, training: Training) -> None:
    from fundus_viewer.workflows.training.train import train_to_file

    with common.progress_bar() as progress:
        trained, problems = train_to_file(source, out, plan, typed, replace(training, progress=progress))
    common.report_problems(problems)
    if trained.note:
        say(trained.note, error=True)
    if trained.verdict:
        say(trained.verdict.text)
    if trained.verdict and not trained.verdict.better:
        say("The new model did not beat the one that it started from, so none was written.", error=True)
        raise typer.Exit(1)
    say(f"Trained on {trained.model.card.data}; the model is in {out}.")
    raise typer.Exit(1 if problems else 0)
