"""Kill the product at random moments. FUNDUS_KILLS=200 gives the long run."""

import os
import random
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from fundus_viewer.study import history
from fundus_viewer.study.store import Study
from fundus_viewer.workflows import errands, intake, models
from fundus_viewer.workflows.checking import check
from fundus_viewer.execution.child import Job
from tests.helpers import noise, write

KILLS = int(os.environ.get("FUNDUS_KILLS", 6))
KINDS = ("edit", "import", "train", "edit", "import")


def stroke(number):
    return np.arange(384 * 384).reshape(384, 384) < number


def edit_forever(study, progress):
    visit = study.visit(1)
    for number in range(1, 10**5):
        history.edit(study, visit, study.reading(visit), stroke(number), "brush")
        progress(number, "stored")


def import_all(study, folder, progress):
    intake.import_images(study, folder, progress=progress)


@pytest.fixture(scope="module")
def many_images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for n in range(60):
        write(folder / f"Q{n % 7}_OD_NIR_{n}.png", noise(n, (256, 256)))
    return folder


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_killed_process_leaves_the_study_whole(seed, eye, many_images, tmp_path):
    folder, kind, chance = (
        Path(shutil.copytree(eye.out / "study", tmp_path / "study")),
        KINDS[seed % 5],
        random.Random(seed),
    )
    with Study(folder) as study:
        history.edit(study, study.visit(2), study.reading(study.visit(2)), stroke(999), "brush")
    work = {
        "edit": (edit_forever,),
        "import": (import_all, many_images),
        "train": (errands.fine_tune, "atrophy-net", None),
    }
    job = Job(errands.in_study, folder, "Reader A", *work[kind], losses=kind == "train")
    messages = job.messages(timeout=60)
    first = next(messages)
    time.sleep(chance.uniform(0, {"edit": 0.1, "import": 0.15, "train": 4}[kind]))
    os.kill(job.pid, 9)
    finished = max(message.value[0] for message in (first, *messages) if message.kind == "progress")

    with Study(folder) as study:
        assert check(study) == []
        assert models.adopted(study, "atrophy-net") is None
        assert np.array_equal(study.outline(study.reading(study.visit(2)), study.visit(2)), stroke(999))
        if kind == "edit":
            assert study.outline(study.reading(study.visit(1)), study.visit(1)).sum() in (finished, finished + 1)
        if kind == "import":
            intake.import_images(study, many_images)
            assert len(study.all_visits()) == 64
