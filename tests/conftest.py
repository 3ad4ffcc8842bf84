import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings

from fundus_viewer.cli import main
from fundus_viewer.execution.child import end_resting_child
from fundus_viewer.methods.registry import installed
from fundus_viewer.simulation.folders import write_series
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import batch, findings
from tests import plain
from tests.helpers import examples, write

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    os.environ.update(
        {f"XDG_{name}": str(home / name) for name in ("CONFIG_HOME", "CACHE_HOME", "DATA_HOME", "DOCUMENTS_DIR")}
    )
    os.environ.pop("FUNDUS_VIEWER_TRACEBACK", None)


@pytest.fixture(scope="session")
def eye(tmp_path_factory):
    """Four simulated visits as files, with true masks and their analysis. Tests only read it."""
    root = tmp_path_factory.mktemp("eye")
    visits = write_series(root / "images", "P1", visits=4, size=384)
    for n, visit in enumerate(visits, 1):
        write(root / "masks" / f"visit_{n:02}.png", (visit.lesion > 0.5).astype("uint8") * 255)
    batch.analyse(root / "images", root / "out", batch.Options(reports=False))
    return SimpleNamespace(images=root / "images", masks=root / "masks", out=root / "out", visits=visits)


@pytest.fixture
def images(eye, tmp_path):
    return shutil.copytree(eye.images, tmp_path / "images")


@pytest.fixture
def analysed(eye, tmp_path):
    """A copy of the eye's study, open."""
    with Study(shutil.copytree(eye.out / "study", tmp_path / "study"), "Reader A") as study:
        yield study


@pytest.fixture
def study(tmp_path):
    with Study(tmp_path / "empty", "Reader A", create=True) as study:
        yield study


@pytest.fixture
def plain_methods(monkeypatch):
    """In place of the networks, in this process."""
    for method in (plain.Bright(), plain.Black()):
        monkeypatch.setitem(installed().methods, method.name, method)
    monkeypatch.setattr(findings, "find_inspector", plain.PlainInspector)


@pytest.fixture
def visits(plain_methods, study, tmp_path):
    """Four yearly visits of a drawn eye, analysed in `study`."""
    return plain.add_eye(study, tmp_path / "P")


@pytest.fixture
def analyse(cli, tmp_path):
    def run(source, *options, status=0):
        return cli("analyse", source, "--out", tmp_path / "out", "--no-reports", *options, status=status)

    run.out = tmp_path / "out"
    return run


@pytest.fixture
def cli(capsys):
    """Run a command, check its exit status, and give all that it printed."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = "".join(capsys.readouterr())
        assert stop.value.code == status, printed
        assert "unexpectedly" not in printed
        return printed

    return run


@pytest.fixture(scope="session")
def _strangers_package(tmp_path_factory):
    """The docs' example as a package of its own, with a disc method, a method that raises and one that is not there."""
    source, site = tmp_path_factory.mktemp("otsu"), tmp_path_factory.mktemp("site")
    faulty = (
        '\n\nclass Square(Method[ClassParameters]):\n    name = title = summary = "square"\n'
        "    target = Target.DISC\n    parameters = ClassParameters\n\n"
        "    def propose(self, request):\n"
        "        return [np.pad(np.ones((1, 8, 8)), ((0,), (36,), (36,))) for _ in request.scans]\n"
        '\n\nclass Faulty(Otsu):\n    name = title = "faulty"\n\n'
        "    def propose(self, request):\n        return 1 / 0\n"
    )
    (source / "otsu_method.py").write_text(
        "from fundus_viewer.methods import Target\n" + examples("writing-a-method.md", "python")[0] + faulty
    )
    others = 'square = "otsu_method:Square"\nfaulty = "otsu_method:Faulty"\nabsent = "no_such_module:Method"\notsu ='
    (source / "pyproject.toml").write_text(examples("writing-a-method.md", "toml")[0].replace("otsu =", others))
    pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation"
    subprocess.run([*pip, "--target", site, source], check=True)
    return site


@pytest.fixture
def strangers(_strangers_package, monkeypatch):
    monkeypatch.syspath_prepend(_strangers_package)
    installed.cache_clear()
    end_resting_child()
    yield
    installed.cache_clear()
    end_resting_child()
