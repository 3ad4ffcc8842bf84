import sys
from pathlib import Path

import pytest
from PySide6.QtCore import QSettings

from fundus_viewer.cli.window import has_display
from fundus_viewer.workflows.desktop import locations
from tests.gui.driver import Driver


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """Windows on one screen take the focus from each other, so one process runs all of this folder's tests."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.xdist_group("one screen"))


def pytest_runtest_setup():
    """This runs before any fixture. Qt's own would abort the whole run."""
    if not has_display():
        pytest.skip("there is no display for the window")


@pytest.fixture
def new_reader(qtbot, tmp_path, monkeypatch):
    """Opens a window. A failure that it calls unexpected fails the test."""
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(tmp_path))
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setenv("FUNDUS_VIEWER_TRACEBACK", "1")
    monkeypatch.setattr(locations, "clinic_study", lambda: tmp_path / "Clinic")
    drivers, told = [], []

    def make(name="Reader A"):
        drivers.append(driver := Driver(name))
        show = driver.window.message.text.setText
        driver.window.message.text.setText = lambda text: (told.append(text), show(text))
        return driver

    yield make
    for driver in drivers:
        driver.close()
    assert not [text for text in told if "unexpectedly" in text]


@pytest.fixture
def reader(new_reader, analysed):
    """A window on the first visit of the analysed eye."""
    driver = new_reader()
    driver.open(analysed.folder)
    return driver
