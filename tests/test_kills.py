"""Kill the product at random moments. FUNDUS_KILLS=200 gives the long run."""

import os
import random
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from fundus_viewer.execution.child import Job, call_with_study
from fundus_viewer.study import history
from fundus_viewer.study.database import FORMAT_VERSION
from fundus_viewer.study.history import Version
from fundus_viewer.study.integrity import check
from fundus_viewer.study.packing import PackedMask
from fundus_viewer.study.readings import Outline
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import models
from fundus_viewer.workflows.ingest.importer import import_images
from fundus_viewer.workflows.training.train import fine_tune
from tests.helpers import noise, write

KILLS = int(os.environ.get("FUNDUS_KILLS", 6))
KINDS = ("edit", "import", "train", "edit", "import")


def stroke(number):
    return np.arange(384 * 384).reshape(384, 384) < number


def version(number, reading=None):
    mask = PackedMask.of(stroke(number))
    return Version(Outline(mask=mask.digest, area_px=number), mask, reading)


def stored(study, visit):
    return study.mask(study.visit(visit), study.latest_reading(visit, None).outline.mask).unpacked()


def edit_forever(study, progress):
    visit = study.visit(1)
    shown = version(0)
    for number in range(1, 10**5):
        shown = version(number, history.edit(study, visit, shown, version(number), "brush"))
        progress(number, "stored")


def import_all(study, folder, progress):
    import_images(study, folder, progress=progress)


@pytest.fixture(scope="module")
def many_images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for n in range(60):
        write(folder / f"Q{n % 7}_OD_NIR_{n}.png", noise(n, (256, 256)))
    return folder


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_killed_process_leaves_the_study_whole(seed, eye, many_images, tmp_path):
    folder = Path(shutil.copytree(eye.out / "study", tmp_path / "study"))
    kind = KINDS[seed % 5]
    chance = random.Random(seed)
    with Study(folder) as study:
        history.edit(study, study.visit(2), version(0), version(999), "brush")
    work = {
        "edit": (edit_forever,),
        "import": (import_all, many_images),
        "train": (fine_tune, "atrophy-net", None),
    }
    job = Job(call_with_study, folder, "Reader A", *work[kind])
    messages = job.messages(timeout=60)
    first = next(messages)
    time.sleep(chance.uniform(0, {"edit": 0.1, "import": 0.15, "train": 4}[kind]))
    os.kill(job.pid, 9)
    finished = max(message.value[0] for message in (first, *messages) if message.kind == "progress")

    with Study(folder) as study:
        assert check(study, models.hash_of_file) == []
        assert np.array_equal(stored(study, 2), stroke(999))
        if kind == "edit":
            assert stored(study, 1).sum() in (finished, finished + 1)
        if kind == "import":
            assert len(study.all_visits()) in (4, 64)
            import_images(study, many_images)
            assert len(study.all_visits()) == 64


def migrate_until_killed(folder, statements, progress):
    """It dies as a power cut would have it, before the given number of statements has run."""
    from fundus_viewer.study.database import Database

    rows = Database.rows
    countdown = iter(range(statements, -(10**6), -1))
    Database.rows = lambda *arguments: rows(*arguments) if next(countdown) else os._exit(9)
    Study(folder).close()


@pytest.mark.parametrize("statements", [12, 150, 600])
def test_a_killed_migration_leaves_format_1_as_it_was(statements, tmp_path):
    original = Path(__file__).parent / "data" / "study-v1-full"
    folder = shutil.copytree(original, tmp_path / "study")
    assert list(Job(migrate_until_killed, folder, statements).messages(timeout=60))[-1].kind == "failed"
    with closing(sqlite3.connect(folder / "study.sqlite")) as killed:
        assert killed.execute("PRAGMA user_version").fetchone() == (1,)
    assert (folder / "study.sqlite").read_bytes() == (original / "study.sqlite").read_bytes()
    with Study(folder) as study:
        assert (study._database.version, len(study.all_visits())) == (FORMAT_VERSION, 10)
