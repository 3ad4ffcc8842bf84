"""The commands that outline and score."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fundus_viewer.cli import common
from fundus_viewer.cli.common import say
from fundus_viewer.errors import UserError
from fundus_viewer.learning.training import Device
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.terms import Preset

if TYPE_CHECKING:
    from fundus_viewer.workflows.export.exporter import Exported

ADVICE = {
    Flag.EYE_UNKNOWN: "Images of an unknown eye were analysed singly; to join them, give --eye or a visits.csv.",
    Flag.PATIENT_FROM_FOLDER: "Some patients are named after their folder; if one holds several, add a visits.csv.",
    Flag.DATE_AMBIGUOUS: "Some bars' dates could have the day or the month first; give them in a visits.csv.",
    Flag.NO_SCALE: "Some areas are in pixels only; for mm², give --um-per-px or a visits.csv.",
    Flag.MAPPING_UNCONFIRMED: "Lesion was taken to be the brightest class (the darkest on FAF); confirm it with --map.",
    Flag.NOT_ALIGNED: "Some visits could not be aligned, and are left out of their growth rate; see alignment.csv.",
    Flag.OUT_OF_ORDER: "Some visits have far more or less atrophy than their dates allow; see review.csv.",
    Flag.SCALE_CONFLICT: "Some scales are contradicted, so those visits have no millimetres; see review.csv.",
    Flag.DOUBTFUL: "The method is unsure of some outlines; a series of mostly such visits has no rate until reviewed.",
    Flag.WRONG_KIND: "Some images do not look like the modality that they are said to be; see review.csv.",
}


def analyse(
    source: common.Input,
    out: common.OutFolder,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="See “methods”. Default: atrophy-net.")] = None,
    model: common.ModelFile = None,
    classes: Annotated[str | None, typer.Option("--map", metavar="0,2", help="The classes that are lesion.")] = None,
    settings: common.Settings = None,
    hints: Annotated[Path | None, typer.Option(metavar="CSV", help="Clicks that fix regions: file,x,y,lesion.")] = None,
    whole_series: Annotated[
        bool | None, typer.Option("--whole-series/--visit-by-visit", help="Let all visits steady each outline.")
    ] = None,
    reports: common.Reports = True,
    workers: Annotated[int | None, typer.Option(min=1, metavar="N", help="Local Dask workers.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A running Dask scheduler.")] = None,
    modality: common.ModalityOption = None,
    eye: common.EyeOption = None,
    um_per_px: common.UmPerPx = None,
    device: common.DeviceOption = Device.AUTO,
) -> None:
    """Outline the atrophy in every image, and measure its growth."""
    from fundus_viewer.workflows.analysis import batch

    options = batch.Options(
        method=method,
        values=common.values_of(settings),
        model=common.load_model(model),
        classes=None if classes is None else _class_numbers(classes),
        hints=hints,
        typed=common.typed_facts(modality, eye, um_per_px),
        whole_series=whole_series,
        reports=reports,
        workers=workers,
        scheduler=scheduler,
        waiting=lambda why: say(why, error=True),
    )
    with common.using(device), common.progress_bar() as progress:
        exported = batch.analyse(source, out, options, progress)
    summarise(exported, out)


def _class_numbers(text: str) -> tuple[int, ...]:
    numbers = text.replace(",", " ").split()
    if not numbers or not all(number.isdecimal() for number in numbers):
        raise UserError(f"--map {text} is not a list of class numbers; write it like --map 0,2.")
    return tuple(map(int, numbers))


def summarise(exported: Exported, out: Path) -> None:
    from statistics import median

    from fundus_viewer.importing.reading import NO_MODALITY
    from fundus_viewer.reports import words

    fitted = [row for row in exported.growth if row.get("mm2_per_year") is not None]
    if fitted:  # no patient is named, since what is printed ends up in logs
        rate = words.figure(median(row["mm2_per_year"] for row in fitted), "mm²/year")
        of_many = f", the median of {len(fitted):,} series" if len(fitted) > 1 else ""
        flags = ", ".join(_flags_of(fitted))
        say(f"Growth: {rate}{of_many}{f' (flags: {flags})' if flags else ''}.")
    for flag in _flags_of(exported.growth):
        if flag in ADVICE:
            say(ADVICE[flag], error=True)
    if exported.images:
        say(f"Results for {words.quantity(exported.images, 'image')} in {len(exported.growth):,} series are in {out}.")
    if exported.problems or exported.skipped:
        say(f"Measured {exported.images:,}, skipped {len(exported.skipped):,}, failed {len(exported.problems):,}.")
    if any(problem.problem == NO_MODALITY for problem in exported.problems):
        say("Grey images need a modality; give --modality or a visits.csv.", error=True)
    if not (exported.images or exported.problems):
        common.report_problems(exported.skipped)
    common.finish(exported.images, exported.problems)


def _flags_of(growth: list[dict[str, Any]]) -> list[Flag]:
    raised = {flag for row in growth for flag in row["flags"].split(";")}
    return [flag for flag in Flag if flag in raised]


def disc(
    source: common.Input,
    out: common.OutFolder,
    boxes: common.Boxes = None,
    method: Annotated[str | None, typer.Option(metavar="NAME", help="Another disc method; see “methods”.")] = None,
    model: common.ModelFile = None,
    settings: common.Settings = None,
    modality: common.ModalityOption = None,
    eye: common.EyeOption = None,
    um_per_px: common.UmPerPx = None,
    device: common.DeviceOption = Device.AUTO,
) -> None:
    """Outline the optic disc: from boxes with GrabCut, or without by the network."""
    from fundus_viewer.reports import words
    from fundus_viewer.workflows.export.discs import DiscOptions, outline_folder

    options = DiscOptions(method, common.values_of(settings), common.load_model(model), boxes)
    typed = common.typed_facts(modality, eye, um_per_px)
    with common.using(device), common.progress_bar() as progress:
        done, problems = outline_folder(source, out, options, typed, progress)
    say(f"Results for {words.quantity(done, 'image')} are in {out}.")
    common.finish(done, problems)


def evaluate(
    predicted: Annotated[Path, typer.Argument(help="A folder of masks.")],
    truth: Annotated[Path, typer.Argument(help="A folder of true masks; 128 is left out.")],
    out: Annotated[Path | None, typer.Option(metavar="CSV", help="Write a row for each image.")] = None,
) -> None:
    """Score masks against true ones."""
    from fundus_viewer.measures.overlap import Overlap, mean_of
    from fundus_viewer.reports import words
    from fundus_viewer.workflows.evaluation import score_masks

    scores, problems = score_masks.evaluate(predicted, truth, out)
    for name in Overlap._fields if scores else ():
        say(f"{name:12} {words.figure(mean_of([getattr(score, name) for score in scores.values()]), digits=4)}")
    common.finish(len(scores), problems)


def compare(
    source: common.Input,
    out: common.OutFolder,
    masks: common.Masks = None,
    splits: Annotated[int, typer.Option(min=1, metavar="N", help="Random splits by patient.")] = 8,
    preset: common.PresetOption = Preset.QUICK,
    modality: common.ModalityOption = None,
    eye: common.EyeOption = None,
    um_per_px: common.UmPerPx = None,
    device: common.DeviceOption = Device.AUTO,
) -> None:
    """Compare every installed method against true outlines."""
    from fundus_viewer.workflows.evaluation.compare import compare as compare_methods

    with common.using(device), common.progress_bar() as progress:
        typed = common.typed_facts(modality, eye, um_per_px)
        rows, problems = compare_methods(source, out, masks, splits, typed, preset, progress)
    say(f"With the {preset} preset:")
    for row in [["method", "F1", "precision", "recall", "seconds"], *rows]:
        say("".join(f"{cell:17}" for cell in row).rstrip())
    common.finish(len(rows), problems)


def methods() -> None:
    """List the installed methods and their settings."""
    from fundus_viewer.methods.registry import DEFAULT_METHOD, installed

    for name, method in installed().methods.items():
        say(f"{name} ({method.target}{', the default' * (name == DEFAULT_METHOD)}): {method.summary}")
        for key, value in method.parameters().model_dump(mode="json").items():
            field = method.parameters.model_fields[key]
            say(f"    {f'{key}={value}':22} {field.description or field.title or ''}")
    for why in installed().broken.values():
        say(why, error=True)
