"""The examples in the docs, run as they stand."""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import npe2
import numpy as np
import pytest
from napari.components import ViewerModel

from tests.helpers import column, examples, read


def test_the_python_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples("python.md", "python")), found := {})
    assert found["first"].area_mm2 == pytest.approx(3, rel=0.06)
    assert found["rate"].low < found["series"].growth.area.value < found["rate"].high
    assert Path("report.pdf").read_bytes().startswith(b"%PDF")


def test_a_strangers_method_runs_and_broken_ones_are_named(strangers, eye, cli, tmp_path):
    listed = cli("methods")
    assert re.search(r"otsu \(atrophy\).*classes=3", listed, re.S)
    assert "absent could not be loaded" in listed
    cli("analyse", eye.images, "--out", tmp_path, "--no-reports", "--method", "otsu", "--set", "classes=2")
    assert column(tmp_path / "measurements.csv", "method") == ["otsu"] * 4
    assert set(np.unique(read(tmp_path / "classes/visit_01.png"))) == {0, 1, 255}
    assert "faulty failed (ZeroDivisionError" in cli(
        "analyse", eye.images, "--out", tmp_path, "--method", "faulty", status=2
    )


def test_a_stock_napari_opens_a_study_as_aligned_layers(eye):
    npe2.PluginManager.instance().discover()
    image, lesion = ViewerModel().open(str(eye.out / "study"), plugin="fundus-viewer")
    assert (image.data.shape, image.scale[1]) == ((4, 384, 384), pytest.approx(8800 / 384))
    first, last = np.asarray(lesion.data[0]) > 0, np.asarray(lesion.data[3]) > 0
    assert last[first].mean() > 0.97


def test_the_wheel_holds_the_weights_and_the_schema(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=Path(__file__).parents[1],
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        sizes = {Path(entry.filename).name: entry.file_size for entry in wheel.filelist}
    assert {"schema.sql", "napari.yaml", "icon.png", "py.typed"} <= set(sizes)
    assert all(10**5 < sizes[f"{name}.safetensors"] < 5 * 10**6 for name in ("atrophy-net", "disc-unet"))
