"""Take the docs' screenshots, of simulated eyes: `xvfb-run python -m scripts.screenshots [FOLDER]`."""

import os
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageOps
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from fundus_viewer.imaging.basics import deepest
from fundus_viewer.simulation.demo import write_demo
from fundus_viewer.simulation.folders import write_series
from fundus_viewer.study.terms import Modality
from tests.gui.driver import Driver


def write_clinic(folder: Path) -> None:
    write_demo(folder / "a right", "Simulated A")
    write_series(folder / "a left", "Simulated A", seed=21, visits=6)
    for path in (folder / "a left").glob("*.png"):
        ImageOps.mirror(Image.open(path)).save(path)
    sheet = folder / "a left/visits.csv"
    sheet.write_text(sheet.read_text().replace(",OD,", ",OS,"))
    write_series(folder / "b", "Simulated B", seed=12, visits=5)
    write_series(folder / "c", "Simulated C", seed=8, visits=3, modality=Modality.CFP)
    write_series(folder / "d", "Simulated D", seed=3, visits=4, modality=Modality.FAF)


def main(pictures: Path, scratch: Path) -> None:
    def shoot(name: str) -> None:
        QTest.qWait(400)
        reader.wait(lambda: not (reader.window.screens and reader.window.screens.thumbnails.busy))
        QTest.qWait(100)
        shown = QApplication.activeModalWidget() or reader.window
        QApplication.primaryScreen().grabWindow(shown.winId()).save(str(path := pictures / f"{name}.png"))
        Image.open(path).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(path, optimize=True)

    def open_eye(patient: str) -> None:
        reader.choose_line([line.listing.patient.code for line in reader.lines()].index(patient))
        reader.settle()

    write_clinic(scratch / "visits")
    reader = Driver("Demo reader")
    reader.window.open_path(scratch / "visits", scratch / "study")
    assert reader.dialog
    shoot("import")
    reader.press("Import")
    reader.wait(lambda: reader.window.screens and reader.space.idle, seconds=600)
    open_eye("Simulated A")
    reader.session.go_to(0)
    for _ in range(5):
        reader.key("S")
    reader.settle()
    shoot("window")
    for key in "2Y":
        reader.key(key)
    shoot("compare")
    for key in "Y4":
        reader.key(key)
    reader.hover(deepest(reader.session.outline))
    shoot("oct")
    reader.press("Patients")
    reader.settle()
    shoot("patients")

    open_eye("Simulated B")
    reader.press("Methods")
    reader.choose_method("W-net")
    reader.press("Run on this eye")
    reader.wait(lambda: reader.space.idle, seconds=600)
    shoot("classes")
    reader.key("Down")
    reader.session.go_to(0)
    reader.press("Disc")
    for _ in range(2):
        reader.key("A")
    x, y, radius = reader.session.current.disc.circle
    reader.drag((x - 1.15 * radius, y - 1.15 * radius), (x + 1.15 * radius, y + 1.15 * radius))
    shoot("disc")
    reader.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CONFIG_HOME"] = folder
        main(Path(sys.argv[1] if sys.argv[1:] else "docs/images"), Path(folder))
