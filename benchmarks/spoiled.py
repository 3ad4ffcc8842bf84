"""Simulated series, each as it is and then spoiled in one random way: is the rate right, or else withheld?"""

import csv
import datetime
import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.common import rows, run, scratch
from fundus_viewer import api
from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import blur
from fundus_viewer.imaging.regions import without_specks
from fundus_viewer.simulation import Canvas, SimulatedEye
from fundus_viewer.study.files import as_png
from fundus_viewer.study.flags import WITHHOLDING
from fundus_viewer.study.terms import Modality

SIZE = 384
SPAN_MM = 8.8
FIRST_DAY = datetime.date(2019, 1, 7)
SERIES = int(os.environ.get("FUNDUS_SERIES", 200))
FIRST_SEED = int(os.environ.get("FUNDUS_SEED", 50_000))
"""The checks' limits were set on seeds below 1,000."""

RIGHT = 0.1


@dataclass(frozen=True)
class Sitting:
    """One visit as it is handed over, with the truth."""

    pixels: Array
    date: datetime.date
    um_per_px: float
    true_years: float
    true_mm2: float


@dataclass(frozen=True)
class Eye:
    seed: int
    modality: Modality
    sittings: list[Sitting]


def simulated(seed: int, modality: Modality) -> SimulatedEye:
    return SimulatedEye(Canvas(np.random.default_rng(seed), SIZE, SPAN_MM, (0.3, 0)), modality)


def eyes(first_seed: int) -> Iterator[Eye]:
    """Four to eight visits, five to twelve months apart. In every second eye the pace changes by up to 20% midway."""
    pixel_mm2 = (SPAN_MM / SIZE) ** 2
    margin = SIZE // 11
    for seed in itertools.count(first_seed):
        rng = np.random.default_rng([seed, 1])
        days = np.r_[0, np.cumsum(rng.integers(150, 365, rng.integers(3, 8)))]
        years = days / 365.25
        change = rng.uniform(-0.2, 0.2) * (seed % 2)
        roots = rng.uniform(1.2, 2.2) + rng.uniform(0.2, 0.45) * (years + change * (years - years.mean()).clip(0))
        eye = simulated(seed, Modality.NIR if seed % 3 else Modality.FAF)
        last = eye.lesion.onset <= eye.lesion.advance_for(roots[-1] ** 2 / pixel_mm2)
        if last[margin:-margin, margin:-margin].sum() < last.sum():
            continue  # it would reach the frame
        sittings = []
        for day, visit in zip(days.tolist(), eye.series((roots**2).tolist()), strict=True):
            lesion = without_specks(visit.lesion > 0.5, np.pi * 0.125**2 / pixel_mm2)
            area = lesion.sum() * pixel_mm2 / np.linalg.det(visit.transform)
            date = FIRST_DAY + datetime.timedelta(day)
            sittings.append(Sitting(visit.pixels, date, 1000 * SPAN_MM / SIZE, day / 365.25, area))
        yield Eye(seed, eye.modality, sittings)


Spoil = Callable[[Eye, Sitting, np.random.Generator], Sitting]


def _with_pixels(sitting: Sitting, image: Array) -> Sitting:
    return replace(sitting, pixels=np.where(sitting.pixels > 0, image.clip(4, 255), 0).astype(np.uint8))


def wrong_date(_: Eye, sitting: Sitting, rng: np.random.Generator) -> Sitting:
    """The year is off by one to ten."""
    years = int(rng.choice([1, 1, 2, 3, 5, 9, 10]) * rng.choice([-1, 1]))
    return replace(sitting, date=sitting.date + datetime.timedelta(round(365.25 * years)))


def wrong_scale(_: Eye, sitting: Sitting, rng: np.random.Generator) -> Sitting:
    return replace(sitting, um_per_px=sitting.um_per_px * rng.choice([0.1, 0.5, 2 / 3, 0.8, 1.25, 1.5, 2, 10]))


def other_patient(eye: Eye, sitting: Sitting, rng: np.random.Generator) -> Sitting:
    (visit,) = simulated(eye.seed + 10**6, eye.modality).series([sitting.true_mm2 * rng.uniform(0.5, 1.5)])
    return replace(sitting, pixels=visit.pixels)


def fellow_eye(eye: Eye, sitting: Sitting, rng: np.random.Generator) -> Sitting:
    return replace(sitting, pixels=other_patient(eye, sitting, rng).pixels[:, ::-1].copy())


def other_modality(eye: Eye, sitting: Sitting, _: np.random.Generator) -> Sitting:
    """The same vessels and lesion, as the other laser shows them."""
    other = Modality.FAF if eye.modality is Modality.NIR else Modality.NIR
    return replace(sitting, pixels=simulated(eye.seed, other).series([sitting.true_mm2])[0].pixels)


def blurred(_: Eye, sitting: Sitting, rng: np.random.Generator) -> Sitting:
    """By 45 to 230 µm."""
    return _with_pixels(sitting, blur(sitting.pixels.astype(np.float32), rng.uniform(2, 10)))


def hazy(_: Eye, sitting: Sitting, rng: np.random.Generator) -> Sitting:
    """A veil takes 50 to 90% of the contrast."""
    veil = rng.uniform(0.5, 0.9)
    return _with_pixels(sitting, (1 - veil) * sitting.pixels + veil * 190 + rng.normal(0, 3, sitting.pixels.shape))


def copy(eye: Eye, sitting: Sitting, rng: np.random.Generator) -> Sitting:
    others = [other for other in eye.sittings if other is not sitting]
    return replace(sitting, pixels=others[rng.integers(len(others))].pixels)


def reflex(_: Eye, sitting: Sitting, rng: np.random.Generator) -> Sitting:
    """A saturated spot of 0.3 to 2 mm², anywhere in the macula."""
    y, x = np.ogrid[:SIZE, :SIZE]
    centre = rng.uniform(0.25, 0.75, 2) * SIZE
    radius = (rng.uniform(0.3, 2) / np.pi) ** 0.5 * SIZE / SPAN_MM
    return _with_pixels(
        sitting, sitting.pixels + 255 * np.exp(-((np.hypot(x - centre[0], y - centre[1]) / radius) ** 4))
    )


SPOILS: list[Spoil] = [wrong_date, wrong_scale, fellow_eye, other_patient, other_modality, blurred, hazy, copy, reflex]


@dataclass(frozen=True)
class Outcome:
    error: float | None
    """Against the true rate of the visits that were used. None where there is no rate."""
    lost: list[int]
    """The visits that a check withheld."""


def analysed(eye: Eye, sittings: list[Sitting], folder: Path) -> Outcome:
    """A second run into one folder computes only what has changed, and gives what a first would."""
    (folder / "in").mkdir(exist_ok=True)
    with (folder / "in/visits.csv").open("w", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(["file", "patient", "eye", "date", "modality", "um_per_px"])
        for n, sitting in enumerate(sittings):
            (folder / f"in/{n}.png").write_bytes(as_png(sitting.pixels))
            sheet.writerow([f"{n}.png", "P", "OD", sitting.date, eye.modality, f"{sitting.um_per_px:.4f}"])
    (growth,) = api.analyse(folder / "in", folder / "out", reports=False).growth
    table = {int(Path(row["file"]).stem): row for row in rows(folder / "out/measurements.csv")}
    lost = sorted(n for n, row in table.items() if set(row["flags"].split(";")) & set(WITHHOLDING))
    if growth.get("mm2_per_year") is None:
        return Outcome(None, lost)
    used = [sittings[n] for n, row in table.items() if row["used_in_fit"] == "yes"]
    true_rate = np.polyfit([one.true_years for one in used], [one.true_mm2 for one in used], 1)[0]
    return Outcome(abs(growth["mm2_per_year"] / true_rate - 1), lost)


def _verdict(outcome: Outcome) -> str:
    return "withheld" if outcome.error is None else "right" if outcome.error <= RIGHT else "wrong"


def spoiled() -> None:
    sound: Counter[str] = Counter()
    by_kind: dict[str, Counter[str]] = {spoil.__name__: Counter() for spoil in SPOILS}
    for eye in itertools.islice(eyes(FIRST_SEED), SERIES):
        folder = scratch()
        before = analysed(eye, eye.sittings, folder)
        sound.update([_verdict(before), *["lose a visit"] * bool(before.lost)])
        rng = np.random.default_rng([eye.seed, 2])
        spoil = SPOILS[rng.integers(len(SPOILS))]
        odd = int(rng.integers(len(eye.sittings)))
        sittings = [spoil(eye, one, rng) if n == odd else one for n, one in enumerate(eye.sittings)]
        after = analysed(eye, sittings, folder)
        by_kind[spoil.__name__][_verdict(after)] += 1
        by_kind[spoil.__name__]["wrong only when spoiled"] += _verdict(after) == "wrong" != _verdict(before)
    print(f"sound: {dict(sound)}")
    for name, counts in by_kind.items():
        print(f"  {name}: {dict(+counts)}")
    print(f"spoiled: {dict(sum(by_kind.values(), Counter()))} of {SERIES}")


if __name__ == "__main__":
    run(spoiled)
