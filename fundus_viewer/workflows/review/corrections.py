"""A reader's changes to an outline."""

from dataclasses import replace
from typing import Any

import numpy as np

from fundus_viewer.arrays import Mask
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.basics import sample_mask
from fundus_viewer.imaging.regions import no_lesion_zone
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.measures.series import VisitResult
from fundus_viewer.methods import Click
from fundus_viewer.methods.clicks import apply_click
from fundus_viewer.study import history
from fundus_viewer.study.history import Version
from fundus_viewer.study.packing import PackedMask
from fundus_viewer.study.readings import Outline, Reading
from fundus_viewer.study.records import Visit
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import runs
from fundus_viewer.workflows.analysis.outlines import border_flags


def plain_scan(study: Study, visit: Visit) -> Scan:
    return Scan.of(study.pixels.read(visit.pixels), study.series(visit.series).modality)


def with_findings(scan: Scan, shown: VisitResult) -> Scan:
    """A visit's scan with all that its result knows, but for the light."""
    disc = no_lesion_zone(shown.disc.masks.unpacked()) if shown.disc else None
    um_per_px = shown.frame and shown.frame.um_per_px
    return replace(scan, transform=shown.transform, disc=disc, date=shown.visit.date, um_per_px=um_per_px)


def version_of(shown: VisitResult) -> Version:
    """A visit with no outline is shown an empty one."""
    if shown.version:
        return shown.version
    empty = PackedMask.of(np.zeros(shown.visit.shape, bool))
    return Version(Outline(mask=empty.digest, area_px=0), empty)


def correct(study: Study, shown: VisitResult, scan: Scan, lesion: Mask, action: str, **about: Any) -> Reading:
    """Store a new outline for the visit. `about` changes other fields of its `Outline`."""
    before = version_of(shown)
    lesion = lesion & scan.field.mask
    mask = PackedMask.of(lesion)
    flags = border_flags(lesion, scan.field, scan.disc)
    outline = before.outline.replace(mask=mask.digest, area_px=int(np.count_nonzero(lesion)), flags=flags, **about)
    return history.edit(study, shown.visit, before, Version(outline, mask), action)


def click_run(study: Study, shown: VisitResult) -> runs.ReadyRun:
    """The series' own method if it takes clicks, and otherwise the default one."""
    run = runs.run_for(study, study.series(shown.visit.series))
    return run if run.method.takes_clicks else runs.ready(study, None)


def clicked(run: runs.ReadyRun, shown: VisitResult, scan: Scan, clicks: list[Click]) -> tuple[Mask, tuple[Click, ...]]:
    """The outline after more clicks, and all the clicks so far."""
    lesion = shown.mask()
    made = [Click(*click) for click in shown.outline.clicks] if shown.outline else []
    for click in clicks:
        lesion = apply_click(run.method, run.model, scan, lesion, made, click)
        made.append(click)
    return lesion, tuple(made)


def carried(source: VisitResult, target: VisitResult) -> Mask:
    """One visit's outline in another's pixels."""
    if source.transform is None or target.transform is None:
        raise UserError("Those visits are not aligned; align them by hand first.")
    return sample_mask(source.mask(), source.transform @ np.linalg.inv(target.transform), target.visit.shape)


def bring_back(study: Study, shown: VisitResult, earlier: Reading) -> Reading:
    """Make an earlier version's outline the present one. A signature does not come back with it."""
    version = Version(earlier.outline, study.mask(shown.visit, earlier.outline.mask))
    action = f"brought back the version of {earlier.time.day} {earlier.time:%b %Y, %H:%M}"
    return history.edit(study, shown.visit, version_of(shown), version, action)
