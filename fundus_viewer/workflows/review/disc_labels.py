"""Label optic discs: from boxes, by hand, or from files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.errors import UserError, explain
from fundus_viewer.imaging.disc import fit_circle
from fundus_viewer.imaging.display import outlined
from fundus_viewer.imaging.field import Field
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.imaging.window import Window
from fundus_viewer.importing.folders import Problem
from fundus_viewer.importing.mask_folders import MaskFolder
from fundus_viewer.importing.prompt_sheets import read_boxes
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Modality, Prompts, Target
from fundus_viewer.methods.registry import BOX_METHOD
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.study.changes import changing
from fundus_viewer.study.listing import with_disc
from fundus_viewer.study.packing import PackedMask
from fundus_viewer.study.records import Box, DiscLabel, Facts, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import DiscStatus
from fundus_viewer.workflows.analysis import models
from fundus_viewer.workflows.analysis.findings import disc_masks
from fundus_viewer.workflows.analysis.runs import ReadyRun, method_for
from fundus_viewer.workflows.review.corrections import plain_scan

THUMBNAIL_PX = 128


def any_grey(typed: Facts) -> Facts:
    """The disc looks alike in both laser modalities, so work on discs alone need not ask which it is."""
    return typed.replace(modality=typed.modality or Modality.NIR)


def outline_disc(
    scan: Scan,
    prompts: Prompts,
    values: Mapping[str, Any] | None = None,
    model: Model | None = None,
    name: str | None = None,
) -> Mask:
    """The disc and its crescent. Unless a method is named: by GrabCut from a box, or else by the network."""
    method = method_for(name or (BOX_METHOD if prompts.box else None), model, Target.DISC)
    (planes,) = ReadyRun.of(method, values or {}, model or method.shipped_model()).ask([scan], prompts=prompts)
    return disc_masks(planes, scan.field)


def choose_finder(study: Study, scan: Scan, name: str) -> None:
    """Make a method the one that finds the disc in every analysis. It is tried on a scan first."""
    outline_disc(scan, Prompts(), model=models.in_use(study, name), name=name)
    with changing(study, "another method was chosen to find the disc") as change:
        change.update(study.settings, disc_method=name)


def store_label(
    study: Study, visit: Visit, scan: Scan, disc: Mask, status: DiscStatus, box: Box | None = None
) -> DiscLabel:
    """Store a reader's disc. It raises `WouldReopen` if the visit was signed with another."""
    with changing(study, "the optic disc was labelled") as change:
        mask = study.add_mask(visit.id, PackedMask.of(disc))
        circle = fit_circle(disc, scan.field)
        added = change.add(
            DiscLabel, visit=visit.id, reader=study.reader, status=status, mask=mask, box=box, circle=circle
        )
        change.update(visit, disc=added.id)
    return added


def labels_of(study: Study) -> list[tuple[Visit, DiscLabel]]:
    return [(visit, found) for visit in with_disc(study) if (found := study.disc_label(visit))]


def close_up(scan: Scan, label: DiscLabel, disc: Mask) -> Array:
    """A small picture of a label."""
    if label.circle:
        window = Window(label.circle[:2], 4 * label.circle[2], THUMBNAIL_PX)
        scan = Scan(window.view(scan.pixels), scan.modality, Field(np.ones((THUMBNAIL_PX, THUMBNAIL_PX), bool)))
        disc = window.share(disc) > 0.5
    return outlined(scan, THUMBNAIL_PX, disc)


def boxes_for(study: Study, sheet: Path | None, failed: Sequence[Problem]) -> tuple[dict[str, Box], list[Problem]]:
    """The boxes by file, and the names that are no image's."""
    if sheet is None:
        return {}, []
    files = [visit.file for visit in study.all_visits()] + [problem.file for problem in failed]
    boxes, missing = read_boxes(sheet, files)
    unknown = f"{sheet.name} has a box for it, but there is no such image; check the name."
    return boxes, [Problem(file, unknown) for file in missing]


def import_labels(
    study: Study, boxes: Path | None, masks: Path | None, progress: Progress = silent
) -> tuple[int, list[Problem]]:
    """Boxes become weak labels and masks true ones. A box never replaces a true outline."""
    by_file, problems = boxes_for(study, boxes, [])
    folder = masks and MaskFolder(masks)
    added = 0
    for visit in each(study.all_visits(), progress, "Making labels"):
        try:
            present = study.disc_label(visit)
            if folder and (truth := folder.read(visit.file, visit.shape)):
                status = DiscStatus.EXACT if truth.outline.any() else DiscStatus.ABSENT
                store_label(study, visit, plain_scan(study, visit), truth.outline, status)
            elif (box := by_file.get(visit.file)) and not (present and present.status is DiscStatus.EXACT):
                scan = plain_scan(study, visit)
                store_label(study, visit, scan, outline_disc(scan, Prompts(box=box))[0], DiscStatus.WEAK, box)
            else:
                continue
            added += 1
        except UserError as error:
            problems.append(Problem(visit.file, explain(error)))
    return added, problems
