"""atrophy-net on the test images: outlines, growth, alignment and clicks."""

import time
from pathlib import Path
from statistics import fmean, median

import numpy as np

from benchmarks.common import DATA, rows, run, scratch
from fundus_viewer import api
from fundus_viewer.imaging.basics import deepest, depth
from fundus_viewer.measures.overlap import mean_of, overlap
from fundus_viewer.methods import Click
from fundus_viewer.study.records import as_affine
from fundus_viewer.workflows import analysing, editing, masks

SETS = DATA / "atrophy"


def analysed(folder: Path, whole_series: bool = True) -> Path:
    out = scratch()
    analysing.analyse(folder / "images", out, analysing.Options(reports=False, whole_series=whole_series))
    return out


def f1_scores(out: Path, folder: Path) -> dict[str, float]:
    scores, _ = masks.evaluate(out / "masks", folder / "masks")
    return {Path(file).stem: score.f1 for file, score in scores.items() if score.f1 is not None}


def outlines() -> None:
    for name in ("nir-real", "faf-series", "colour"):
        scores = f1_scores(analysed(SETS / name), SETS / name)
        print(f"{name}: F1 {fmean(scores.values()):.3f};", ", ".join(f"{file} {f1:.3f}" for file, f1 in scores.items()))
    false = {row["file"]: float(row["area_mm2"]) for row in rows(analysed(SETS / "none") / "measurements.csv")}
    print(f"none: {fmean(false.values()):.3f} mm² of false lesion; {false}")


def _alignment_error(out: Path, truth: list[dict[str, str]], side: int) -> list[float]:
    """Mean distance over a grid on the middle 80% of the reference."""
    steps = np.linspace(0.1 * side, 0.9 * side, 9)
    grid = np.array([(x, y, 1) for x in steps for y in steps]).T
    pairs = zip(rows(out / "alignment.csv")[1:], truth[1:], strict=True)
    matrices = [
        [as_affine([float(row[k]) for k in ("a", "b", "tx", "c", "d", "ty")]) for row in pair] for pair in pairs
    ]
    return [float(np.hypot(*((found - true) @ grid)[:2]).mean()) for found, true in matrices]


def growth() -> None:
    for whole_series in (True, False):
        changes, f1s, errors = [], [], []
        for folder in sorted((SETS / "simulated").iterdir()):
            out, truth = analysed(folder, whole_series), rows(folder / "truth.csv")
            found, true = (
                np.array([float(row["area_mm2"]) for row in table]) for table in (rows(out / "measurements.csv"), truth)
            )
            years = np.array([row["date"] for row in truth], "datetime64[D]").astype(int) / 365.25
            rate, scores = rows(out / "growth.csv")[0], f1_scores(out, folder)
            changes += np.abs(np.diff(found - true)).tolist()
            f1s += scores.values()
            errors += _alignment_error(out, truth, 768)
            print(
                f"  {folder.name}: F1 {fmean(scores.values()):.3f}, rate {float(rate['mm2_per_year']):.3f} for "
                f"{np.polyfit(years, true, 1)[0]:.3f}, {rate['visits_used']} of {len(truth)} visits, {rate['flags']}"
            )
        print(f"whole series {whole_series}: F1 {fmean(f1s):.3f}, error in change {fmean(changes):.3f} mm²")
    real = _alignment_error(analysed(SETS / "faf-series"), rows(SETS / "faf-series" / "truth.csv"), 1536)
    print(f"alignment: simulated mean {fmean(errors):.2f} px, worst {max(errors):.2f}; faf-series {np.round(real, 1)}")


def clicks() -> None:
    """Each click lies at the deepest point of the larger error."""
    curves, times = [], []
    for name in ("nir-real", "faf-series"):
        truths = masks.MaskFolder(SETS / name / "masks")
        with api.open_study(analysed(SETS / name) / "study") as study:
            for one in (one for series in api.results(study) for one in series.visits):
                if (truth := truths.read(one.visit.file)) is None or not truth.outline.any():
                    continue
                scan, outline, curve = editing.scan_of(study, one.visit), api.lesion_of(study, one), []
                for _ in range(6):
                    curve.append(overlap(outline, *truth).f1)
                    wrong = truth.outline > outline, (outline > truth.outline) > truth.unsure
                    largest = max(wrong, key=lambda mask: depth(mask).max())
                    click, start = Click(*deepest(largest), largest is wrong[0]), time.perf_counter()
                    outline = editing.clicked(outline, scan, click, editing.click_model(study, one.visit))
                    times.append(time.perf_counter() - start)
                curves.append(curve)
                print(f"  {one.visit.file}: {np.round(curve, 3)}")
    print(
        f"F1 after 0 to 5 clicks: {[round(mean_of(list(c)), 3) for c in zip(*curves, strict=True)]}; "
        f"{1000 * median(times):.0f} ms a click"
    )


if __name__ == "__main__":
    run(outlines, growth, clicks)
