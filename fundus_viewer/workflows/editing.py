"""A reader's corrections that need more than a brush."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fundus_viewer.arrays import Mask
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.basics import sample_mask
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Click
from fundus_viewer.methods.clicks import apply_click
from fundus_viewer.methods.registry import DEFAULT_METHOD, find_method
from fundus_viewer.study import history
from fundus_viewer.study.records import Reading, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Status
from fundus_viewer.workflows import models
from fundus_viewer.workflows.outlining import border_flags
from fundus_viewer.workflows.placing import HINTS
from fundus_viewer.workflows.preparing import no_lesion_zone


def scan_of(study: Study, visit: Visit) -> Scan:
    """A visit with all that the study knows of it, but for the light."""
    return with_findings(study, visit, Scan.of(study.pixels.read(visit.pixels), study.series(visit.series).modality))


def with_findings(study: Study, visit: Visit, scan: Scan) -> Scan:
    label = study.disc(visit)
    return replace(scan, transform=visit.transform, disc=label and no_lesion_zone(study.disc_masks(label, visit)))


def click_model(study: Study, visit: Visit) -> Model | None:
    """The model that outlined the series if it takes clicks; otherwise the default method's."""
    number = study.series(visit.series).run
    if number and find_method((run := study.run(number)).method).takes_clicks:
        return models.of_run(study, run)
    return models.in_use(study, DEFAULT_METHOD)


def clicked(outline: Mask, scan: Scan, click: Click, model: Model | None) -> Mask:
    """The outline with the region at a click added or removed, up to its natural border."""
    method = find_method(model.card.method if model else DEFAULT_METHOD)
    return apply_click(method, model, scan, outline, (), click)


def carried(outline: Mask, source: Visit, target: Visit) -> Mask:
    """One visit's outline in another's pixels."""
    if source.transform is None or target.transform is None:
        raise UserError("Those visits are not aligned; align them by hand first.")
    return sample_mask(outline, source.transform @ np.linalg.inv(target.transform), target.shape)


def apply_hints(study: Study, visit: Visit, clicks: Sequence[Click]) -> None:
    """One correction from a file's clicks. A visit that a reader has worked on is left alone."""
    reading = study.reading(visit)
    if reading and reading.status is Status.PROPOSED:
        scan, outline, model = scan_of(study, visit), study.outline(reading, visit), click_model(study, visit)
        for click in clicks:
            outline = clicked(outline, scan, click, model)
        with study.as_reader(HINTS):
            history.edit(study, visit, reading, outline, "hints", border_flags(outline, scan))


def withdraw_hints(study: Study) -> None:
    """Undo the corrections of an earlier hints file, so that each run starts from the proposals."""
    latest = "id IN (SELECT max(id) FROM readings WHERE grader = '' GROUP BY visit) AND status = 'corrected'"
    for reading in study.database.select(Reading, latest):
        if reading.action == "hints" and (visit := study.visit(reading.visit)).series:
            with study.as_reader(HINTS):
                history.undo(study, visit, reading)
