"""`reading.py IMAGES OUT`: from a dropped folder to a signed letter in the real window, run with no console."""

import sys
import traceback
from pathlib import Path

from tests.gui.driver import Driver

PATIENCE_SECONDS = 600


def read(images: Path, out: Path) -> None:
    assert sys.stdout is None
    reader = Driver()
    reader.drop(images)
    reader.press(reader.dialog.ok.text())
    reader.wait(lambda: reader.window.screens and reader.space.idle, PATIENCE_SECONDS)
    reader.settle()
    reader.window.grab().save(str(out / "reading.png"))
    reader.finish_reading()
    reader.save_letter(out / "letter.pdf")
    reader.close()


if __name__ == "__main__":
    images, out = map(Path, sys.argv[1:])
    try:
        read(images, out)
    except Exception:
        (out / "failure.txt").write_text(traceback.format_exc(), encoding="utf-8")
        raise
