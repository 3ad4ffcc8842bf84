"""The commands that fill, empty and verify a study."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fundus_viewer.cli import common
from fundus_viewer.cli.analysis import summarise
from fundus_viewer.cli.common import say
from fundus_viewer.errors import UserError
from fundus_viewer.learning.training import Device

StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="A study's folder.")]


def import_images(
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="An image, a folder of images, or treatments.csv.")],
    study: Annotated[Path, typer.Option(metavar="DIR", help="A study, or a new folder for one.")],
    modality: common.ModalityOption = None,
    eye: common.EyeOption = None,
    um_per_px: common.UmPerPx = None,
) -> None:
    """Add images and injections to a study. Those that it has already are passed over."""
    from fundus_viewer.reports import words
    from fundus_viewer.study.store import Study
    from fundus_viewer.workflows.ingest import importer

    if not source.exists():
        raise UserError(f"There is nothing at {source}; check the path.")
    with Study(study, create=True) as opened, common.progress_bar() as progress:
        outcome = importer.import_images(
            opened, source, common.typed_facts(modality, eye, um_per_px), progress=progress
        )
        if any(series.eye is None for series in opened.all_series()):
            say("Images of an unknown eye stand alone; to join them, import again with --eye.", error=True)
    say(f"Added {words.quantity(outcome.added, 'image')} to {study}; it had {outcome.known:,} already.")
    if outcome.restored:
        say(f"Restored {words.quantity(outcome.restored, 'image')} that it had lost.")
    injections = outcome.injections + outcome.known_injections
    if injections:
        say(f"Added {words.quantity(outcome.injections, 'injection')}; it had {outcome.known_injections:,} already.")
    if outcome.skipped:
        say(f"Passed over {words.quantity(len(outcome.skipped), 'file')}:", error=True)
        common.report_problems(outcome.skipped)
    common.finish(outcome.added + outcome.known + injections, outcome.problems)


def export(
    study: StudyFolder,
    out: common.OutFolder,
    pseudonymise: Annotated[bool, typer.Option("--pseudonymise", help="Leave out all that names a person.")] = False,
    reader: Annotated[str, typer.Option(metavar="NAME", help="One blind reader's own outlines.")] = "",
    reports: common.Reports = True,
    device: common.DeviceOption = Device.AUTO,
) -> None:
    """Write a study's measurements, masks and reports."""
    from fundus_viewer.study.store import Study
    from fundus_viewer.workflows.export import exporter

    with common.using(device), Study(study) as opened, common.progress_bar() as progress:
        exported = exporter.export(opened, out, reports, pseudonymise, reader or None, progress)
    summarise(exported, out)


def delete(
    study: StudyFolder,
    patient: Annotated[str | None, typer.Option(metavar="NAME", help="A patient's ID.")] = None,
    file: Annotated[str | None, typer.Option(metavar="NAME", help="An image, as the tables name it.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Remove a patient or an image from a study for good."""
    from fundus_viewer.reports import words
    from fundus_viewer.study.deletion import delete_visits, would_reopen
    from fundus_viewer.study.store import Study
    from fundus_viewer.workflows.review.deleting import image_named, images_of_patient

    if (patient is None) == (file is None):
        raise UserError("Say what to delete, with either --patient or --file.")
    with Study(study) as opened:
        visits = images_of_patient(opened, patient) if patient is not None else image_named(opened, file or "")
        images = words.quantity(len(visits), "image")
        reopened = would_reopen(opened, visits)
        if not yes and not sys.stdin.isatty():
            raise UserError("Nothing was deleted, since there is no terminal to ask at; add --yes.")
        also = f" It reopens {reopened}." if reopened else ""
        if not yes and not typer.confirm(
            f"This deletes {images}, with all outlines and history, for good.{also} Go on?"
        ):
            raise UserError("Nothing was deleted.")
        with opened.reopening():
            delete_visits(opened, visits)
    also = " Signed visits that were measured through it are reopened." if reopened else ""
    say(f"Deleted {images}.{also} Earlier exports and the original files are not touched.")


def check(study: StudyFolder) -> None:
    """Verify a study's database and every hash."""
    from fundus_viewer.study import integrity
    from fundus_viewer.study.store import Study
    from fundus_viewer.workflows.analysis.models import hash_of_file

    with Study(study) as opened, common.progress_bar() as progress:
        faults = integrity.check(opened, hash_of_file, progress)
    for fault in faults:
        say(fault, error=True)
    say("The study is damaged; restore it from a backup." if faults else "The study is whole.")
    raise typer.Exit(1 if faults else 0)
