"""Take the docs' screenshots, of simulated eyes: `xvfb-run python -m scripts.screenshots [FOLDER]`."""

import os
import sys
import tempfile
from pathlib import Path

from PIL import Image
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from fundus_viewer.simulation.folders import write_series
from fundus_viewer.study.terms import Modality
from tests.gui.driver import Driver


def main(pictures: Path, scratch: Path) -> None:
    def shoot(name: str) -> None:
        QTest.qWait(400)
        shown = QApplication.activeModalWidget() or reader.window
        QApplication.primaryScreen().grabWindow(shown.winId()).save(str(path := pictures / f"{name}.png"))
        Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(path, optimize=True)

    write_series(scratch / "visits/a", "Simulated A")
    write_series(scratch / "visits/b", "Simulated B", seed=12, visits=5)
    write_series(scratch / "visits/c", "Simulated C", seed=8, visits=3, modality=Modality.CFP)
    reader = Driver()
    reader.window.settings.setValue("reader", "Demo reader")
    reader.window.open_path(scratch / "visits", scratch / "study")
    assert reader.dialog
    shoot("import")
    reader.press("Import")
    reader.settle()
    for key in ("S", "S", "S", "Right", "Right", "P"):
        reader.key(key)
    shoot("window")
    for key in ("P", "Right", "Right", "O", "G"):
        reader.key(key)
    shoot("onset")
    for key in ("O", "G", "Down"):
        reader.key(key)
    reader.settle()
    reader.space.atrophy.method.methods.setCurrentText("W-net")
    reader.press("Run")
    reader.settle()
    reader.session.go_to(4)
    shoot("classes")
    reader.key("Down")
    reader.tab(1)
    reader.drag((615, 230), (765, 420))
    shoot("disc")
    reader.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        main(Path(sys.argv[1] if sys.argv[1:] else "docs/images"), Path(folder))
