"""The window's response times. It needs a display: run it under `xvfb-run`."""

import os
import time
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QApplication

from benchmarks.common import process, run, scratch, seconds, series_of
from fundus_viewer import api
from fundus_viewer.imaging.basics import deepest
from fundus_viewer.imaging.regions import stroke
from fundus_viewer.study.changes import changing
from fundus_viewer.study.derived import Derived, Purpose
from fundus_viewer.study.records import Patient, Series, Visit
from tests.gui.driver import Driver

SHOW = """
import gc, os, sys, pathlib
gc.set_threshold(100_000)  # as the command does
from fundus_viewer.gui.application import create_window
from PySide6.QtTest import QTest
window = create_window()
QTest.qWaitForWindowExposed(window)
if sys.argv[1:]:
    window.open_path(pathlib.Path(sys.argv[1]))
    QTest.qWait(1)
os._exit(0)
"""


def study_of(visits: int, size: int, method: str | None = None) -> Path:
    api.analyse(series_of(visits, size), out := scratch(), method=method, reports=False)
    return out / "study"


def opened(study: Path) -> Driver:
    driver = Driver()
    driver.open(study)
    calm = time.monotonic() + 4  # for the images to load ahead, and torch behind them
    driver.wait(lambda: time.monotonic() > calm)
    return driver


def in_ms(times: list[float]) -> str:
    return f"median {1000 * np.median(times):.0f} ms, worst {1000 * max(times):.0f} ms"


def steps(driver: Driver, rounds: int = 1) -> tuple[list[float], list[float]]:
    """The time until the canvas has each visit, and until it has been drawn too."""
    handed = []
    drawn = []
    count = len(driver.session.result.visits)
    for n in range(1, rounds * count + 1):
        handed.append(seconds(lambda: driver.session.go_to(n % count)))
        drawn.append(handed[-1] + seconds(QApplication.processEvents))
        time.sleep(0.02)
    return handed, drawn


def cold(*study: Path) -> float:
    return float(np.median([process("-c", SHOW, *study)[0] for _ in range(3)]))


def start() -> None:
    print(f"window shown: {cold():.1f} s; with a study on screen: {cold(study_of(8, 768)):.1f} s")


def reading() -> None:
    driver = opened(study_of(50, 1536))
    session = driver.session
    (handed, drawn) = steps(driver)
    print(f"a step among 50 of 1536²: {in_ms(handed)}; drawn as well: {in_ms(drawn)}")
    session.go_to(45)
    strokes = [stroke([(200, 300 + 30 * n), (400, 320 + 30 * n)], 20, session.visit.shape) for n in range(9)]
    times = [seconds(lambda: session.correct(session.outline | painted, "brush")) for painted in strokes]
    print(f"a stroke stored and measured: {in_ms(times)}")
    driver.settle()
    places = (deepest(session.outline) for _ in range(7))
    print(f"a click, likewise: {in_ms([seconds(lambda: session.click(place)) for place in places])}")
    driver.tab(2)
    driver.press("Learn from my corrections")
    driver.wait(lambda: driver.space.train.curve.losses)
    driver.settle()
    handed, drawn = steps(driver, 2)
    print(f"a step while training: {in_ms(handed)}; drawn as well: {in_ms(drawn)}")
    driver.close()


def mapping() -> None:
    for visits, size in ((8, 768), (3, 1536), (50, 768)):
        driver = opened(study_of(visits, size, "wnet"))
        times = [seconds(lambda: driver.session.map_classes(classes)) for classes in ([1, 2], [2]) * 3]
        print(f"a mapping of {visits} visits of {size}²: {in_ms(times)}")
        driver.close()


def many_eyes() -> None:
    folder = study_of(8, 256)
    with api.open_study(folder) as study, changing(study, "of a benchmark") as change:
        patient = study.patient(1).model_dump(exclude={"id", "code"})
        visits = [visit.model_dump(exclude={"id", "series"}) for visit in study.all_visits()]
        results = study.derived(study.records(1), to_compute=True).entries
        for n in range(999):
            owner = change.add(Patient, code=f"Z{n:04}", **patient)
            series = change.add(Series, patient=owner.id, eye="OD", modality="NIR")
            copies = [change.add(Visit, series=series.id, **visit).id for visit in visits]
            entries = {(copies[visit - 1], key): entry for (visit, key), entry in results.items()}
            study.keep_derived(Derived(entries, used=set(entries)), Purpose.RESULT)
    print(f"1,000 eyes, from a cold start to the screen: {cold(folder):.1f} s")
    driver = opened(folder)
    times = [seconds(lambda: driver.space.eyes.search.setText(text)) for text in ("Z", "Z0", "Z07", "Z077")]
    print(f"a search: {in_ms(times)}")
    driver.close()


if __name__ == "__main__":
    os.environ["XDG_CONFIG_HOME"] = str(scratch())
    run(start, reading, mapping, many_eyes)
