"""atrophy-net on the test images: outlines, healthy eyes, retakes, growth, alignment and clicks."""

import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

import cv2
import numpy as np

from benchmarks import images
from benchmarks.common import DATA, cli, rows, run, scratch
from benchmarks.images import Image, f1, listed
from fundus_viewer.methods import Click, Mask
from fundus_viewer.methods.toolkit import deepest, depth

SETS = DATA / "atrophy"
SIMULATED = sorted(path.name for path in (SETS / "simulated").glob("*"))


def analysed(folder: Path, *options: object) -> Path:
    out = scratch()
    cli("analyse", folder / "images", "--out", out, "--no-reports", *options)
    return out


def f1_scores(out: Path, folder: Path) -> dict[str, float]:
    """Of every image whose true outline is not empty."""
    truths = {path: images.read(path) for path in sorted((folder / "masks").iterdir())}
    return {
        path.stem: f1(images.read(out / "masks" / path.name) > 0, labels)
        for path, labels in truths.items()
        if (labels == 255).any()
    }


def outlines() -> None:
    for name in ("nir-real", "faf-series", "colour"):
        scores = f1_scores(analysed(SETS / name), SETS / name)
        print(f"{name}: F1 {fmean(scores.values()):.3f};", ", ".join(f"{file} {f1:.3f}" for file, f1 in scores.items()))


def edge() -> None:
    """The real infrared images, each cut four ways so that the frame runs through its lesion."""
    scores = []
    for image in listed("atrophy/nir-real"):
        if image.labels is not None:
            side = len(image.pixels) * 5 // 8
            rest = len(image.pixels) - side
            parts = [image.cut(left, top, side) for left in (0, rest) for top in (0, rest)]
            scores += [f1(part.outline(), part.labels) for part in parts if (part.labels == 255).mean() > 0.02]
    print(f"F1 {fmean(scores):.3f} on {len(scores)} parts; the worst {min(scores):.3f}")


def healthy() -> None:
    hrf = images.held_out("photographs/hrf")
    groups = {
        "infrared": (images.healthy_infrared(), 0.1),
        "infrared, detachment": ([image for image in images.beside_oct() if "detachment" in image.name], 0.1),
        "autofluorescence": (listed("atrophy/faf-series")[:1], 0.1),
        "children": (listed("photographs/children"), 0.25),
        "HRF, held out": (hrf, 0.25),
        "IDRiD, held out": (images.held_out("photographs/idrid"), 0.25),
    }
    for name, (group, limit) in groups.items():
        areas = {image.name: image.mm2(image.outline()) for image in group}
        over = {file: round(area, 2) for file, area in areas.items() if area > limit}
        print(f"{name}: {len(over)} of {len(group)} over {limit} mm², mean {fmean(areas.values()):.3f}; {over}")


def small_foci() -> None:
    """How many true foci are at least half outlined, by their diameter."""
    simulated = [listed(f"atrophy/simulated/{name}")[0] for name in SIMULATED]
    for name, group in (("real", _labelled()), ("simulated", simulated)):
        foci = []
        for image in group:
            outline = image.outline()
            count, numbers = cv2.connectedComponents((image.labels == 255).view(np.uint8))
            for focus in (numbers == number for number in range(1, count)):
                foci.append((2 * np.sqrt(image.mm2(focus) / np.pi), outline[focus].mean() > 0.5))
        for least, most in ((0.175, 0.5), (0.5, 1), (1, 99)):
            found = [hit for diameter, hit in foci if least <= diameter < most]
            print(f"{name}, from {least} mm: {sum(found)} of {len(found)}")


def retakes() -> None:
    rng = np.random.default_rng(0)
    changes = {}
    for image in listed("atrophy/faf-real"):
        areas = [image.mm2(retake.outline()) for retake in images.retakes(image, rng, 5)]
        changes[image.name] = float(np.abs(np.diff(areas)).mean())
    print(f"false change: mean {fmean(changes.values()):.3f} mm², median {median(changes.values()):.3f}")
    print("  " + ", ".join(f"{name} {change:.2f}" for name, change in changes.items()))


def _alignment_error(out: Path, truth: list[dict[str, str]], side: int) -> list[float]:
    """Mean distance over a grid on the middle 80% of the reference."""
    steps = np.linspace(0.1 * side, 0.9 * side, 9)
    grid = np.array([(x, y, 1) for x in steps for y in steps]).T

    def matrix(row: dict[str, str]) -> np.ndarray:
        return np.array([float(row[name]) for name in ("a", "b", "tx", "c", "d", "ty")]).reshape(2, 3)

    pairs = zip(rows(out / "alignment.csv")[1:], truth[1:], strict=True)
    return [float(np.hypot(*((matrix(found) - matrix(true)) @ grid)).mean()) for found, true in pairs]


def _growth(*options: str) -> list[float]:
    changes = []
    f1s = []
    misalignments = []
    rate_errors = []
    for name in SIMULATED:
        folder = SETS / "simulated" / name
        out = analysed(folder, *options)
        truth = rows(folder / "truth.csv")
        found_areas = np.array([float(row["area_mm2"]) for row in rows(out / "measurements.csv")])
        true_areas = np.array([float(row["area_mm2"]) for row in truth])
        years = np.array([row["date"] for row in truth], "datetime64[D]").astype(int) / 365.25
        true_rate = np.polyfit(years, true_areas, 1)[0]
        fitted = rows(out / "growth.csv")[0]
        rate = float(fitted["mm2_per_year"])
        scores = f1_scores(out, folder)
        changes += np.abs(np.diff(found_areas - true_areas)).tolist()
        f1s += scores.values()
        misalignments += _alignment_error(out, truth, 768)
        rate_errors += [abs(rate / true_rate - 1)] if name != "stable" else []
        print(
            f"  {name}: F1 {fmean(scores.values()):.3f}, rate {rate:.3f} for {true_rate:.3f}, "
            f"{fitted['visits_used']} of {len(truth)} visits, {fitted['flags']}"
        )
    print(f"F1 {fmean(f1s):.3f}, error in change {fmean(changes):.3f} mm², worst rate off by {max(rate_errors):.1%}")
    return misalignments


def growth() -> None:
    errors = _growth()
    real = _alignment_error(analysed(SETS / "faf-series"), rows(SETS / "faf-series" / "truth.csv"), 1536)
    print(f"alignment: simulated mean {fmean(errors):.2f} px, worst {max(errors):.2f}; faf-series {np.round(real, 1)}")


def growth_visit_by_visit() -> None:
    _growth("--visit-by-visit")


def _labelled(*names: str) -> list[Image]:
    found = [image for name in names or ("nir-real", "faf-series") for image in listed(f"atrophy/{name}")]
    return [image for image in found if image.labels is not None and (image.labels == 255).any()]


def _clicked(image: Image, outline: Mask, times: list[float]) -> list[float]:
    """F1 after none to five clicks, each at the deepest point of the larger error."""
    from fundus_viewer.methods.clicks import apply_click
    from fundus_viewer.methods.registry import find_method

    scan = image.scan
    curve = [f1(outline, image.labels)]
    earlier: list[Click] = []
    for _ in range(5):
        missed = (image.labels == 255) & ~outline & scan.field.mask
        false = outline & (image.labels == 0)
        inside = bool(depth(missed).max() >= depth(false).max())
        click = Click(*deepest(missed if inside else false), inside)
        start = time.perf_counter()
        outline = apply_click(find_method("atrophy-net"), None, scan, outline, earlier, click)
        times.append(time.perf_counter() - start)
        earlier.append(click)
        curve.append(f1(outline, image.labels))
    return curve


def clicks() -> None:
    """`faint` is the real infrared and autofluorescence images at 40% of their contrast, with noise."""
    rng = np.random.default_rng(0)

    def faint(image: Image) -> Image:
        levels = 0.4 * image.pixels / 255 + 0.3 + rng.normal(0, 0.01, image.pixels.shape)
        return replace(images.with_levels(image, levels), name=f"{image.name}, faint")

    groups = {"real": _labelled(), "faint": [faint(image) for image in _labelled()], "colour": _labelled("colour")}
    for name, group in groups.items():
        times: list[float] = []
        curves = np.array([_clicked(image, image.outline(), times) for image in group])
        for image, curve in zip(group, curves, strict=True):
            if name != "colour" or curve[0] < 0.9:
                print(f"  {image.name}: {curve.round(3)}")
        print(
            f"{name}: F1 after 0 to 5 clicks {curves.mean(axis=0).round(3)}; worst loss {-np.diff(curves).min():.3f}; "
            f"{1000 * median(times):.0f} ms a click, at most {1000 * max(times):.0f}"
        )


if __name__ == "__main__":
    run(outlines, edge, healthy, small_foci, retakes, growth, growth_visit_by_visit, clicks)
