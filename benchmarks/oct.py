"""The OCT: `python -m benchmarks.oct [real cut simulated faults speed stepping]`. `stepping` needs a display."""

import shutil
import time
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from scipy.stats import mannwhitneyu

from benchmarks.common import DATA, cli, rows, run, scratch
from fundus_viewer.imaging.en_face import view_en_face
from fundus_viewer.imaging.scan_pattern import point_on
from fundus_viewer.importing.pixels import as_pixels
from fundus_viewer.importing.readers import read_pages
from fundus_viewer.simulation import Canvas, SimulatedEye
from fundus_viewer.simulation.oct import SimulatedOct, raster
from fundus_viewer.study.files import as_png
from fundus_viewer.study.frames import move
from fundus_viewer.study.terms import Modality

VOLUMES = ("atrophy/export.xml", "detachment/export.xml")
EYES = 60
FIRST_SEED = 1500
"""The pit finder was developed on lower ones."""


@cache
def labels():
    return {row["file"]: (float(row["x"]), float(row["y"])) for row in rows(DATA / "oct/fovea.csv")}


@cache
def read(name):
    (page,) = read_pages(DATA / "oct" / name)
    return as_pixels(page.pixels), page.volume()


def analysed(folder):
    cli("analyse", folder, "--out", out := scratch(), "--no-reports")
    return out, {row["file"]: row for row in rows(out / "measurements.csv")}


def mm_apart(point, other, volume):
    return float(np.hypot(*np.subtract(point, other))) * volume.um_per_px / 1000


def real():
    """Each file alone, through the command. The labels are by the stated geometry."""
    for name, label in labels().items():
        out, found = analysed(DATA / "oct" / name)
        (row,) = found.values()
        pixels, volume = read(name)
        point = float(row["fovea_x"]), float(row["fovea_y"])
        placed = move(view_en_face(volume, pixels).placement, label)
        print(
            f"{name}: {row['fovea_source']}, {mm_apart(point, label, volume):.3f} mm from the label; "
            f"{mm_apart(point, placed, volume):.3f} allowing for an offset of {mm_apart(label, placed, volume):.2f}; "
            f"radius {float(row['fovea_error_mm']):.2f}"
        )
        if row["en_face"] and float(row["area_mm2"]):
            slab, outline = (cv2.imread(str(out / row[column]), 0) for column in ("en_face", "mask"))
            inside, outside = (slab[(slab > 0) & ((outline > 0) == side)] for side in (True, False))
            print(f"  the slab's AUC: {mannwhitneyu(inside, outside).statistic / inside.size / outside.size:.3f}")


def cut():
    """The real volumes, cut on each side 0.2 to 2 mm short of the pit."""
    claims = []
    for name in VOLUMES:
        pixels, volume = read(name)
        x, y = labels()[name]
        heights = volume.lines[:, 0, 1]
        columns = volume.scans.shape[2]
        across = np.array([point_on(volume.lines[0], n / columns)[0] for n in range(columns)])
        for mm in (0.2, 0.35, 0.5, 0.75, 1, 1.5, 2):
            for side in (-1, 1):
                reach = 1000 * mm / volume.um_per_px
                kept = side * (heights - y) > reach
                first, last = np.flatnonzero(side * (across - x) > reach)[[0, -1]]
                ends = np.array([[point_on(line, n / columns) for n in (first, last + 1)] for line in volume.lines])
                parts = [replace(volume, scans=volume.scans[kept], lines=volume.lines[kept])]
                if last - first >= 32:
                    parts.append(replace(volume, scans=volume.scans[..., first : last + 1].copy(), lines=ends))
                claims += [view_en_face(part, pixels).pit is not None for part in parts]
    print(f"a pit was claimed in {sum(claims)} of {len(claims)} cuts")


def simulated_pit(seed, centre):
    """With the stated place off by up to 0.25 mm each way. The error and the radius in mm, or None."""
    canvas = Canvas(np.random.default_rng(FIRST_SEED + seed), 384, 8.8, centre)
    eye = SimulatedEye(canvas, Modality.NIR)
    volume = SimulatedOct(eye).volume(0, raster(384, 49))
    misplaced = replace(volume, lines=volume.lines + canvas.rng.uniform(-11, 11, 2))
    pit = view_en_face(misplaced, eye.visit(0, 0.6, np.eye(3)).pixels).pit
    return pit and (mm_apart(pit.point, canvas.to_pixels(np.zeros(2)), volume), pit.error_px * canvas.mm_per_px)


def simulated():
    errors, radii = np.transpose([found for seed in range(EYES) if (found := simulated_pit(seed, (0.4, 0)))])
    print(
        f"a pit in {len(errors)} of {EYES} eyes with atrophy; median error {np.median(errors):.3f} mm, "
        f"worst {errors.max():.2f}; within 0.1 mm {np.sum(errors <= 0.1)}; within the radius {np.sum(errors <= radii)}"
    )
    for name, centre in (("on the disc", (4.4, 0)), ("below the macula", (0, 3.6))):
        claimed = sum(simulated_pit(seed, centre) is not None for seed in range(EYES // 2))
        print(f"{name}: a pit in {claimed} of {EYES // 2}")


def faults():
    folder = scratch()
    line = (DATA / "oct/lines/a_OD.vol").read_bytes()
    (folder / "cut off.vol").write_bytes(line[:-500_000])
    other = (DATA / "oct/lines/b_OS.vol").read_bytes()
    (folder / "too many.vol").write_bytes(other[:16] + (100_000).to_bytes(4, "little") + other[20:])
    shutil.copyfile(DATA / "devices/spectralis_disc.vol", folder / "circle.vol")
    shutil.copytree(DATA / "oct/atrophy", folder / "missing", ignore=shutil.ignore_patterns("EB9*"))
    (folder / "missing").chmod(0o755)
    for name, row in analysed(folder)[1].items():
        print(f"{name}: {row['area_px']} px outlined; {row['oct_note']}")


def speed():
    """From files to results, in a process that has loaded its libraries."""
    (alone := scratch() / "NIR.png").write_bytes(as_png(read(VOLUMES[1])[0]))
    times = {alone: [], DATA / "oct" / VOLUMES[1]: []}
    for _ in range(4):
        for path, taken in times.items():
            start = time.process_time(), time.perf_counter()
            out, _ = analysed(path)
            taken.append(np.subtract((time.process_time(), time.perf_counter()), start))
    without, with_volume = (np.median(taken[1:], axis=0) for taken in times.values())
    print("97 B-scans take {:.2f} s more of the processor, and {:.2f} s by the clock".format(*with_volume - without))
    (stored,) = out.glob("study/volumes/*/*")
    print(f"stored in {stored.stat().st_size / 1e6:.1f} MB, of {read(VOLUMES[1])[1].scans.size / 1e6:.1f}")


def stepping():
    from PySide6.QtWidgets import QApplication

    from fundus_viewer.gui.canvas.b_scan import BScanView
    from fundus_viewer.workflows.review.oct import PlacedVolume

    application = QApplication.instance() or QApplication([])
    pixels, volume = read(VOLUMES[1])
    view = BScanView()
    view.resize(700, 700)
    view.set_volume(PlacedVolume(volume.scans, volume.lines, volume.um_per_row, volume.um_per_column))
    view.set_outline(cv2.blur(pixels, (15, 15)) > 170)
    view.show()
    application.processEvents()
    times = []
    for scan in range(len(volume.scans)):
        start = time.process_time(), time.perf_counter()
        view.show_scan(scan)
        view.repaint()
        times.append(1000 * np.subtract((time.process_time(), time.perf_counter()), start))
    print("a step: {:.1f} ms of the processor, and {:.1f} by the clock".format(*np.median(times, axis=0)))
    print(f"the slowest: {np.max(times, axis=0)[0]:.1f} ms of the processor")


if __name__ == "__main__":
    run(real, cut, simulated, faults, speed, stepping)
