"""The commands that fill, empty and verify a study."""

from pathlib import Path
from typing import Annotated

import typer

from fundus_viewer.cli import common
from fundus_viewer.cli.analysis import summarise
from fundus_viewer.cli.common import say
from fundus_viewer.errors import UserError

StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="A study's folder.")]


def import_images(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="An image, or a folder of images.")],
    study: Annotated[Path, typer.Option(metavar="DIR", help="A study, or a new folder for one.")],
    modality: common.ModalityOption = None,
    eye: common.EyeOption = None,
    um_per_px: common.UmPerPx = None,
) -> None:
    """Add images to a study. Those that it has already are passed over."""
    from fundus_viewer.reports import words
    from fundus_viewer.study.store import Study
    from fundus_viewer.workflows import intake

    if not source.exists():
        raise UserError(f"There is nothing at {source}; check the path.")
    with Study(study, create=True) as opened, common.progress_bar() as progress:
        outcome = intake.import_images(opened, source, common.typed_facts(modality, eye, um_per_px), progress=progress)
        if any(series.eye is None for series in opened.all_series()):
            say("Images of an unknown eye stand alone; to join them, import again with --eye.", error=True)
    say(f"Added {words.counted(outcome.added, 'image')} to {study}; it had {outcome.known:,} already.")
    common.finish(outcome.added + outcome.known, outcome.problems)


def export(
    study: StudyFolder,
    out: common.OutFolder,
    pseudonymise: Annotated[bool, typer.Option("--pseudonymise", help="Leave out all that names a person.")] = False,
    reader: Annotated[str, typer.Option(metavar="NAME", help="One blind reader's own outlines.")] = "",
    reports: common.Reports = True,
) -> None:
    """Write a study's measurements, masks and reports."""
    from fundus_viewer.study.store import Study
    from fundus_viewer.workflows import exporting

    with Study(study) as opened, common.progress_bar() as progress:
        exported = exporting.export(opened, out, reports, pseudonymise, reader, progress)
    summarise(exported, out)


def check(study: StudyFolder) -> None:
    """Verify a study's database and every hash."""
    from fundus_viewer.study.store import Study
    from fundus_viewer.workflows import checking

    with Study(study) as opened, common.progress_bar() as progress:
        faults = checking.check(opened, progress)
    for fault in faults:
        say(fault, error=True)
    say("The study is damaged; restore it from a backup." if faults else "The study is whole.")
    raise typer.Exit(1 if faults else 0)
