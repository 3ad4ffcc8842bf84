"""Write optic discs: a study's labels, or what a method finds in a folder of images."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fundus_viewer.arrays import Mask
from fundus_viewer.errors import UserError, explain
from fundus_viewer.importing.folders import Problem
from fundus_viewer.importing.prompt_sheets import CORNERS
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Prompts, Target
from fundus_viewer.methods.registry import BOX_METHOD, parameters_of
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.reports.tables import COLUMNS, Row, yes_no
from fundus_viewer.study.files import mask_png
from fundus_viewer.study.records import Facts, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import DiscStatus
from fundus_viewer.workflows.analysis import models
from fundus_viewer.workflows.analysis.runs import method_for
from fundus_viewer.workflows.export.output_folder import Output, mask_names
from fundus_viewer.workflows.ingest.importer import opened
from fundus_viewer.workflows.review import disc_labels
from fundus_viewer.workflows.review.corrections import plain_scan

TABLES = {
    "discs.csv": ("file", "found", "mask", "x", "y", "width_px", "height_px", "area_px", "area_mm2"),
    "problems.csv": COLUMNS["problems.csv"],
}
LABEL_TABLES = {"discs.csv": (*TABLES["discs.csv"], "label"), "boxes.csv": ("file", *CORNERS)}


@dataclass(frozen=True)
class DiscOptions:
    """With nothing named: GrabCut if there are boxes, else the study's disc method."""

    method: str | None = None
    values: Mapping[str, Any] | None = None
    model: Model | None = None
    boxes: Path | None = None


def export_labels(study: Study, folder: Path, progress: Progress = silent) -> int:
    """True outlines go to masks/ and weak ones to weak-masks/, so that importing them again keeps them apart."""
    labelled = disc_labels.labels_of(study)
    names = mask_names({visit.id: visit.file for visit, _ in labelled})
    with Output(folder, LABEL_TABLES) as output:
        for visit, label in each(labelled, progress, "Exporting"):
            disc = study.mask(visit, label.mask).unpacked()
            path = f"{'weak-masks' if label.status is DiscStatus.WEAK else 'masks'}/{names[visit.id]}"
            boxes: list[Row] = [{"file": visit.file, **dict(zip(CORNERS, label.box, strict=True))}] if label.box else []
            rows = {"discs.csv": [_row(visit, disc, path) | {"label": label.status}], "boxes.csv": boxes}
            output.write(f"disc {visit.id}", {path: mask_png(disc)}, rows)
        output.finish(LABEL_TABLES)
    return len(labelled)


def outline_folder(
    source: Path, out: Path, options: DiscOptions, typed: Facts, progress: Progress = silent
) -> tuple[int, list[Problem]]:
    """How many images were looked at, and why the others were not."""
    boxes = options.boxes
    if boxes and options.model and not options.method:
        raise UserError("--boxes means GrabCut, which takes no model; give --boxes or --model.")
    name = options.model.card.method if options.model else BOX_METHOD if boxes else None
    name = options.method or name
    parameters_of(method_for(name, options.model, Target.DISC), options.values or {})
    with (
        opened(source, disc_labels.any_grey(typed), part(progress, 0, 0.3)) as (study, problems),
        Output(out, TABLES) as output,
    ):
        by_file, unknown = disc_labels.boxes_for(study, boxes, problems)
        method = method_for(name or study.settings.disc_method, options.model, Target.DISC)
        model = options.model or models.in_use(study, method.name)
        visits = study.all_visits()
        names = mask_names({visit.id: visit.file for visit in visits})
        done = 0
        for visit in each(visits, part(progress, 0.3, 1), "Outlining discs"):
            try:
                if boxes and visit.file not in by_file:
                    raise UserError(f"{boxes.name} has no box for it; add one.")
                prompts = Prompts(box=by_file.get(visit.file))
                disc, _ = disc_labels.outline_disc(
                    plain_scan(study, visit), prompts, options.values, model, method.name
                )
            except Exception as error:  # a bad image never stops the rest
                problems.append(Problem(visit.file, explain(error)))
                continue
            path = f"masks/{names[visit.id]}"
            output.write(f"disc {visit.id}", {path: mask_png(disc)}, {"discs.csv": [_row(visit, disc, path)]})
            done += 1
        output.write("input", {}, {"problems.csv": [problem._asdict() for problem in problems + unknown]})
        output.finish(TABLES)
    return done, problems + unknown


def _row(visit: Visit, disc: Mask, path: str) -> Row:
    row: Row = {"file": visit.file, "found": yes_no(disc.any()), "mask": path}
    if not disc.any():
        return row
    moments = cv2.moments(disc.view(np.uint8), True)
    _, _, width, height = cv2.boundingRect(disc.view(np.uint8))
    area = round(moments["m00"])
    place: Row = {"x": moments["m10"] / area, "y": moments["m01"] / area, "width_px": width, "height_px": height}
    return row | place | {"area_px": area, "area_mm2": visit.scale and area * visit.scale.x * visit.scale.y / 1e6}
