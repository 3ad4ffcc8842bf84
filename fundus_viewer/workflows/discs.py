"""Label optic discs from boxes or with the network, and take labels in and out of a study."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.errors import UserError, explain
from fundus_viewer.imaging.display import outlined
from fundus_viewer.imaging.field import Field
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.imaging.window import Window
from fundus_viewer.importing.folders import Problem
from fundus_viewer.importing.prompt_sheets import CORNERS, read_boxes
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Modality, Prompts, Request, Target
from fundus_viewer.methods.registry import BOX_METHOD, DISC_METHOD, find_method, parameters_of
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.reports.tables import COLUMNS, Row, yes_no
from fundus_viewer.study.records import Box, DiscLabel, Facts, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import DiscStatus
from fundus_viewer.workflows import models
from fundus_viewer.workflows.choosing import method_for
from fundus_viewer.workflows.exporting import mask_png
from fundus_viewer.workflows.intake import opened
from fundus_viewer.workflows.masks import MaskFolder
from fundus_viewer.workflows.output import Output, mask_names
from fundus_viewer.workflows.preparing import disc_label, disc_masks

TABLES = {
    "discs.csv": ("file", "found", "mask", "x", "y", "width_px", "height_px", "area_px", "area_mm2"),
    "problems.csv": COLUMNS["problems.csv"],
}
LABEL_TABLES = {"discs.csv": (*TABLES["discs.csv"], "label"), "boxes.csv": ("file", *CORNERS)}
LABELLED = "id IN (SELECT visit FROM discs WHERE status != 'proposed')"


def any_grey(typed: Facts) -> Facts:
    """The disc looks alike in both laser modalities, so work on discs alone need not ask which it is."""
    return typed.replace(modality=typed.modality or Modality.NIR)


def outline_disc(
    scan: Scan, prompts: Prompts, values: Mapping[str, Any] | None = None, model: Model | None = None
) -> Mask:
    """The disc and its crescent: by GrabCut if the prompts hold a box, else by the network."""
    method = find_method(BOX_METHOD if prompts.box else DISC_METHOD)
    (planes,) = method.propose(Request([scan], parameters_of(method, values or {}), model, prompts))
    return disc_masks(planes, scan.field)


def plain_scan(study: Study, visit: Visit) -> Scan:
    return Scan.of(study.pixels.read(visit.pixels), study.series(visit.series).modality)


def label(study: Study, visit: Visit, scan: Scan, disc: Mask, status: DiscStatus, box: Box | None = None) -> DiscLabel:
    """Store a reader's disc. The crescent that the network saw is kept, where it lies outside it."""
    earlier = study.disc(visit)
    masks = np.stack([disc, np.zeros_like(disc)])
    if earlier and disc.any() and (before := study.disc_masks(earlier, visit))[0][disc].any():
        masks[1] = before[1] & ~disc
    return study.add_disc(disc_label(visit, masks, scan.field, status, study.reader).replace(box=box), masks)


def progress_of(study: Study) -> tuple[int, int]:
    """How many images a reader has labelled, and how many there are."""
    done, total = study.database.rows(
        f"SELECT count(CASE WHEN {LABELLED} THEN 1 END), count(*) FROM visits WHERE series"
    )[0]
    return done, total


def next_unlabelled(study: Study, visit: Visit) -> Visit | None:
    return study.database.first(Visit, f"series AND id != ?1 AND NOT {LABELLED} ORDER BY id < ?1, id", visit.id)


def labels_of(study: Study) -> list[tuple[Visit, DiscLabel]]:
    return [
        (visit, found)
        for visit in study.database.select(Visit, f"series AND {LABELLED}")
        if (found := study.disc(visit))
    ]


def thumbnails(study: Study, progress: Progress = silent) -> list[tuple[Visit, DiscStatus, Array]]:
    """A close-up of every label."""
    pictures = []
    for visit, found in each(labels_of(study), progress, "Drawing the labels"):
        scan, disc = plain_scan(study, visit), study.disc_masks(found, visit)[0]
        if found.circle:
            window = Window(found.circle[:2], 4 * found.circle[2], 128)
            scan = Scan(window.view(scan.pixels), scan.modality, Field(np.ones((128, 128), bool)))
            disc = window.share(disc) > 0.5
        pictures.append((visit, found.status, outlined(scan, 128, disc)))
    return pictures


def boxes_for(study: Study, sheet: Path, failed: list[Problem]) -> tuple[dict[str, Box], list[Problem]]:
    boxes, missing = read_boxes(
        sheet, [visit.file for visit in study.all_visits()] + [problem.file for problem in failed]
    )
    return boxes, [
        Problem(file, f"{sheet.name} has a box for it, but there is no such image; check the name.") for file in missing
    ]


def import_labels(
    study: Study, boxes: Path | None, masks: Path | None, progress: Progress = silent
) -> tuple[int, list[Problem]]:
    """Boxes become weak labels and masks true ones. A box never replaces a true outline."""
    by_file, problems = boxes_for(study, boxes, []) if boxes else ({}, [])
    folder, added = masks and MaskFolder(masks), 0
    for visit in each(study.all_visits(), progress, "Making labels"):
        try:
            present = study.disc(visit)
            if folder and (truth := folder.read(visit.file, visit.shape)):
                status = DiscStatus.EXACT if truth.outline.any() else DiscStatus.ABSENT
                label(study, visit, plain_scan(study, visit), truth.outline, status)
            elif (box := by_file.get(visit.file)) and not (present and present.status is DiscStatus.EXACT):
                scan = plain_scan(study, visit)
                label(study, visit, scan, outline_disc(scan, Prompts(box=box))[0], DiscStatus.WEAK, box)
            else:
                continue
            added += 1
        except UserError as error:
            problems.append(Problem(visit.file, explain(error)))
    return added, problems


def export_labels(study: Study, folder: Path, progress: Progress = silent) -> int:
    """True outlines go to masks/ and weak ones to weak-masks/, so that importing them again keeps them apart."""
    labelled = labels_of(study)
    names = mask_names({visit.id: visit.file for visit, _ in labelled})
    with Output(folder, LABEL_TABLES) as output:
        for visit, found in each(labelled, progress, "Exporting"):
            disc = study.disc_masks(found, visit)[0]
            path = f"{'weak-masks' if found.status is DiscStatus.WEAK else 'masks'}/{names[visit.id]}"
            boxes: list[Row] = [{"file": visit.file, **dict(zip(CORNERS, found.box, strict=True))}] if found.box else []
            rows = {"discs.csv": [_row(visit, disc, path) | {"label": found.status}], "boxes.csv": boxes}
            output.write(f"disc {visit.id}", {path: mask_png(disc)}, rows)
        output.finish(LABEL_TABLES)
    return len(labelled)


def outline_folder(
    source: Path,
    out: Path,
    boxes: Path | None,
    model: Model | None,
    values: Mapping[str, Any],
    typed: Facts,
    progress: Progress = silent,
) -> tuple[int, list[Problem]]:
    """How many images were looked at, and why the others were not."""
    if boxes and model:
        raise UserError("--boxes means GrabCut, which takes no model; give --boxes or --model.")
    parameters_of(method_for(BOX_METHOD if boxes else DISC_METHOD, model, Target.DISC), values)
    with opened(source, any_grey(typed), part(progress, 0, 0.3)) as (study, problems), Output(out, TABLES) as output:
        by_file, unknown = boxes_for(study, boxes, problems) if boxes else ({}, [])
        visits, model, done = study.all_visits(), model or models.adopted(study, DISC_METHOD), 0
        names = mask_names({visit.id: visit.file for visit in visits})
        for visit in each(visits, part(progress, 0.3, 1), "Outlining discs"):
            try:
                if boxes and visit.file not in by_file:
                    raise UserError(f"{boxes.name} has no box for it; add one.")
                disc = outline_disc(plain_scan(study, visit), Prompts(box=by_file.get(visit.file)), values, model)[0]
            except Exception as error:  # a bad image never stops the rest
                problems.append(Problem(visit.file, explain(error)))
                continue
            path, done = f"masks/{names[visit.id]}", done + 1
            output.write(f"disc {visit.id}", {path: mask_png(disc)}, {"discs.csv": [_row(visit, disc, path)]})
        output.write("input", {}, {"problems.csv": [problem._asdict() for problem in problems + unknown]})
        output.finish(TABLES)
    return done, problems + unknown


def _row(visit: Visit, disc: Mask, path: str) -> Row:
    row: Row = {"file": visit.file, "found": yes_no(disc.any()), "mask": path}
    if not disc.any():
        return row
    moments, (_, _, width, height) = (cv2.moments(disc.view(np.uint8), True), cv2.boundingRect(disc.view(np.uint8)))
    area = round(moments["m00"])
    place: Row = {"x": moments["m10"] / area, "y": moments["m01"] / area, "width_px": width, "height_px": height}
    return row | place | {"area_px": area, "area_mm2": visit.scale and area * visit.scale.x * visit.scale.y / 1e6}
