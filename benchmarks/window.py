"""The window's response times, with the drawing. It needs a display: run it under `xvfb-run`."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QApplication

from benchmarks.common import run, scratch, seconds, series_of
from fundus_viewer import api
from fundus_viewer.imaging.basics import deepest
from fundus_viewer.imaging.regions import stroke
from fundus_viewer.simulation.folders import write_series
from fundus_viewer.study.changes import changing
from fundus_viewer.study.derived import Derived, Purpose
from fundus_viewer.study.listing import keep_summary, stamp_of
from fundus_viewer.study.records import Patient, Series, Visit
from fundus_viewer.workflows.analysis.results import series_result
from fundus_viewer.workflows.analysis.summaries import summary_of
from fundus_viewer.workflows.desktop.program import program_stamp
from tests.gui.driver import Driver

START = """
import gc, os, sys, pathlib, time
gc.set_threshold(100_000)  # as the command does
from fundus_viewer.gui.application import start
from PySide6.QtWidgets import QApplication

def until(condition):
    while not condition():
        QApplication.processEvents()
        time.sleep(0.002)
    QApplication.processEvents()

def opening(row):
    began = time.time()
    window.screens.open_line(window.screens.patients.model.lines[row])
    QApplication.processEvents()
    window.repaint()
    return time.time() - began

window = start(pathlib.Path(sys.argv[1]))
until(lambda: window.screens and window.screens.isVisible())
listed = time.time()
until(lambda: time.time() > listed + float(sys.argv[3]))
first = opening(3)
later = []
for row in range(4, 9):
    window.screens.show_list()
    rested = time.time() + 0.5
    until(lambda: time.time() > rested)
    later.append(opening(row))
print(listed - float(sys.argv[2]), first, sorted(later)[2], flush=True)
os._exit(0)
"""


def study_of(visits: int, size: int, method: str | None = None) -> Path:
    api.analyse(series_of(visits, size), out := scratch(), method=method, reports=False)
    return out / "study"


def pause(driver: Driver, duration: float) -> None:
    """In seconds. The window goes on working meanwhile."""
    end = time.monotonic() + duration
    driver.wait(lambda: time.monotonic() > end)


def opened(study: Path) -> Driver:
    driver = Driver()
    driver.open(study)
    pause(driver, 5)  # for the images to load ahead, and torch behind them
    return driver


def in_ms(times: list[float]) -> str:
    return f"median {1000 * np.median(times):.0f} ms, worst {1000 * max(times):.0f} ms"


def drawn(action: Callable[[], object]) -> float:
    """The time until the window shows what came of it."""
    time.sleep(0.02)
    return seconds(action) + seconds(QApplication.processEvents)


def steps(driver: Driver) -> list[float]:
    count = len(driver.session.result.visits)
    return [drawn(lambda: driver.session.go_to(n % count)) for n in range(1, count + 1)]


def hovers(driver: Driver) -> list[float]:
    def hover(point: tuple[float, float]) -> None:
        driver.hover(point)
        while not driver.canvas.note:
            QApplication.processEvents()
            time.sleep(0.001)

    times = []
    for point in np.random.default_rng(0).uniform(450, 1100, (15, 2)).tolist():
        driver.canvas.abandon_gesture()
        times.append(drawn(lambda: hover(point)))
    return times


def growing(driver: Driver) -> list[float]:
    tool = driver.space.reading_tools.click_tool
    x, y = deepest(driver.session.outline)
    times = [drawn(lambda: tool.drag([(x, y), (x + 25 * n, y)])) for n in range(1, 30)]
    driver.canvas.abandon_gesture()
    return times


def reading() -> None:
    driver = opened(study_of(50, 1536))
    session = driver.session
    print(f"a step among 50 of 1536²: {in_ms(steps(driver))}")
    driver.key("2")
    print(f"with the second pane: {in_ms(steps(driver))}")
    driver.key("2")
    session.go_to(45)
    driver.key("C")
    print(f"a hover preview: {in_ms(hovers(driver))}")
    print(f"a frame of a growing region: {in_ms(growing(driver))}")
    strokes = [stroke([(200, 300 + 30 * n), (400, 320 + 30 * n)], 20, session.visit.shape) for n in range(9)]
    times = []
    for painted in strokes:
        times.append(drawn(lambda: session.correct(session.outline | painted, "brush")))
        driver.settle()
    print(f"a stroke, stored and measured: {in_ms(times)}")
    driver.press("Train")
    driver.wait(driver.space.train.learn.isEnabled)
    driver.press("Learn from my corrections")
    driver.press("Reading")
    pause(driver, 15)
    print(f"a step while training: {in_ms(steps(driver))}")
    driver.close()


def mapping() -> None:
    for visits, size in ((8, 768), (3, 1536), (50, 768)):
        driver = opened(study_of(visits, size, "wnet"))
        driver.press("Methods")
        times = [drawn(lambda: driver.session.map_classes(classes)) for classes in ([1, 2], [2]) * 3]
        print(f"a mapping of {visits} visits of {size}²: {in_ms(times)}")
        driver.close()


def waits() -> None:
    """For the work of the child process. The reader looks at each import's preview for three seconds."""
    driver = Driver()
    driver.window.open_path(study_of(3, 384))
    driver.settle()
    for code in ("First", "Second"):
        folder = scratch()
        write_series(folder, code, visits=4, size=768, seed=len(code))
        previewing = seconds(lambda: (driver.drop(folder), driver.dialog))
        pause(driver, 3)
        importing = seconds(lambda: (driver.press(driver.dialog.ok.text()), driver.settle()))
        assert (driver.session.result.patient.code, driver.session.result.complete) == (code, True)
        print(f"{code.lower()} drop of 4 visits: {previewing:.1f} s to the preview, {importing:.1f} s to the results")
    driver.press("Methods")
    driver.choose_method("W-net")
    print(f"the W-net on them: {seconds(lambda: (driver.press('Run on this eye'), driver.settle())):.1f} s")
    driver.close()


def thousand_eyes() -> Path:
    """Copies of one eye with eight visits, as the window leaves them."""
    folder = study_of(8, 768)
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
        summary = summary_of(series_result(study, 1))
        for series in study.all_series():
            keep_summary(study, series.id, stamp_of(study, series.id, program_stamp()), summary)
    return folder


def start() -> None:
    folder = thousand_eyes()
    for pause in (0, 3, 6):
        runs = [
            subprocess.check_output([sys.executable, "-c", START, folder, str(time.time()), str(pause)])
            for _ in range(3)
        ]
        listed, first, later = np.median([list(map(float, line.split())) for line in runs], axis=0)
        print(f"the list: {listed:.2f} s; an eye, {pause} s later: {first:.2f} s; the next: {later:.2f} s")
    driver = Driver()
    driver.window.open_path(folder)
    driver.settle()
    times = [drawn(lambda: driver.patients.search.setText(text)) for text in ("Z", "Z0", "Z07", "Z077")]
    print(f"a search: {in_ms(times)}")
    driver.close()


if __name__ == "__main__":
    os.environ["XDG_CONFIG_HOME"] = str(scratch())
    run(start, reading, mapping, waits)
