"""Verify a study: its database, every record, and every hash."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial

from fundus_viewer.errors import UserError, explain
from fundus_viewer.learning.model import Model
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.study.database import TABLES
from fundus_viewer.study.files import hash_of
from fundus_viewer.study.records import DiscLabel, Reading, Run, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.workflows import models


def check(study: Study, progress: Progress = silent) -> list[str]:
    """A sentence for each fault."""
    faults = [
        f"The database is damaged: {line}" for (line,) in study.database.rows("PRAGMA integrity_check") if line != "ok"
    ]
    try:
        for kind in TABLES:
            study.database.select(kind)
    except ValueError:
        return [*faults, "The database holds a record that cannot be read."]
    for what, verify in each(list(_checks(study)), progress, "Checking"):
        try:
            if not verify():
                faults.append(f"{what} does not match its record.")
        except (UserError, OSError) as error:
            faults.append(f"{what}: {explain(error)}")
        except (ValueError, IndexError, zlib.error):
            faults.append(f"{what} is damaged.")
    return faults


def _checks(study: Study) -> Iterator[tuple[str, Callable[[], bool]]]:
    def image(visit: Visit) -> bool:
        return hash_of(study.pixels.read(visit.pixels)) == visit.pixels

    def outlines(visit: Visit) -> bool:
        study.evidence(visit, study.series(visit.series).run if visit.series else None)
        masks = [study.outline(reading, visit) for reading in study.database.select(Reading, "visit = ?", visit.id)]
        masks += [
            study.disc_masks(label, visit)[0] for label in study.database.select(DiscLabel, "visit = ?", visit.id)
        ]
        return all(mask.shape == visit.shape for mask in masks)

    def model(name: str) -> bool:
        return Model.load(models.path_of(study, name)).hash == name

    for visit in study.database.select(Visit):
        yield f"The image of visit {visit.id}", partial(image, visit)
        yield f"An outline of visit {visit.id}", partial(outlines, visit)
    names = {path.stem for path in (study.folder / "models").glob("*.safetensors")}
    for name in sorted(names | {run.model for run in study.database.select(Run) if run.model}):
        yield f"The model {name[:12]}", partial(model, name)
