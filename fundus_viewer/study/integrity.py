"""Verify a study: its database, every record, and every hash."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from fundus_viewer.errors import UserError, explain
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.study.database import TABLES
from fundus_viewer.study.files import hash_of
from fundus_viewer.study.packing import unpack
from fundus_viewer.study.readings import Reading
from fundus_viewer.study.records import DiscLabel, Series, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.volumes import Volume


def check(study: Study, hash_of_model: Callable[[Path], str], progress: Progress = silent) -> list[str]:
    """A sentence for each fault."""
    database = study._database
    faults = [f"The database is damaged: {line}" for (line,) in database.rows("PRAGMA integrity_check") if line != "ok"]
    if database.rows("PRAGMA foreign_key_check"):
        faults.append("The database holds a record that belongs to nothing.")
    try:
        for kind in TABLES:
            database.select(kind)
    except ValueError:
        return [*faults, "The database holds a record that cannot be read."]
    for what, verify in each(list(_checks(study, hash_of_model)), progress, "Checking"):
        try:
            if not verify():
                faults.append(f"{what} does not match its record.")
        except (UserError, OSError) as error:
            faults.append(f"{what}: {explain(error)}")
        except ValueError, IndexError, zlib.error:
            faults.append(f"{what} is damaged.")
    return faults


def _checks(study: Study, hash_of_model: Callable[[Path], str]) -> Iterator[tuple[str, Callable[[], bool]]]:
    database = study._database

    def image(visit: Visit) -> bool:
        return hash_of(study.pixels.read(visit.pixels)) == visit.pixels

    def volume(name: str) -> bool:
        return Volume.unpacked(study.volumes.content(name)).hash == name

    def outlines(visit: Visit) -> bool:
        for blobs in database.rows("SELECT mask, planes FROM derived WHERE visit = ?", visit.id):
            for blob in filter(None, blobs):
                unpack(blob)
        digests = {reading.outline.mask for reading in database.select(Reading, "visit = ?", visit.id)}
        digests |= {label.mask for label in database.select(DiscLabel, "visit = ?", visit.id)}
        return all(study.mask(visit, digest).digest == digest for digest in digests)

    def model(name: str) -> bool:
        return hash_of_model(study.model_path(name)) == name

    for visit in database.select(Visit):
        yield f"The image of visit {visit.id}", partial(image, visit)
        if visit.oct and visit.oct.volume:
            yield f"The OCT volume of visit {visit.id}", partial(volume, visit.oct.volume)
        yield f"An outline of visit {visit.id}", partial(outlines, visit)
    runs = [study.protocol.locked, *(series.adopted for series in database.select(Series))]
    names = {*study.model_names(), *study.settings.models.values(), *(run.model for run in runs if run and run.model)}
    for name in sorted(names):
        yield f"The model {name[:12]}", partial(model, name)
