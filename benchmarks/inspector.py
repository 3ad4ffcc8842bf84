"""The inspector on the test images: the fovea, the kind of image, and poor images."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import skimage.data

from benchmarks import images
from benchmarks.common import DATA, run, scratch, seconds
from benchmarks.images import Image, listed
from fundus_viewer.imaging.fovea import pool_fovea
from fundus_viewer.methods import Array, Inspection, Modality
from fundus_viewer.methods.registry import find_inspector
from fundus_viewer.simulation import Canvas, SimulatedEye
from fundus_viewer.simulation.folders import write_series

SIMULATED = sorted(path.name for path in (DATA / "atrophy/simulated").glob("*"))
SPOILT = 0.1
"""An area that is off by this share is spoilt."""


def inspected(image: Image) -> Inspection:
    return find_inspector().inspect(image.scan)


def _report(name: str, errors_and_radii_mm: list[tuple[float, float]], count: int) -> None:
    if not errors_and_radii_mm:
        print(f"{name}: found in none of {count}")
        return
    errors, radii = np.array(errors_and_radii_mm).T
    print(
        f"{name}: found in {len(errors)} of {count}; median error {np.median(errors):.3f} mm, "
        f"median radius {np.median(radii):.2f} mm, which holds {np.mean(errors <= radii):.0%}"
    )


def _foveas(name: str, group: list[Image]) -> None:
    found = [(image, seen) for image in group if (seen := inspected(image)).fovea]
    in_px = [(np.hypot(*np.subtract(seen.fovea, image.fovea)), seen.fovea_error_px) for image, seen in found]
    _report(
        name, [np.multiply(px, image.um_per_px / 1000) for px, (image, _) in zip(in_px, found, strict=True)], len(group)
    )


def fovea() -> None:
    """Each infrared image is cut eight times, to 55 to 80% of its side, with the fovea anywhere but at the edge."""
    rng = np.random.default_rng(0)

    def off_centre(image: Image) -> Image:
        side = round(len(image.pixels) * rng.uniform(0.55, 0.8))
        corner = np.array(image.fovea) - side * rng.uniform(0.2, 0.8, 2)
        return image.cut(*corner.clip(0, len(image.pixels) - side).astype(int).tolist(), side)

    infrared = images.beside_oct()
    _foveas("IDRiD, held out", images.held_out("photographs/idrid"))
    _foveas("infrared", infrared)
    cut = [[off_centre(image) for _ in range(8)] for image in infrared]
    _foveas("infrared, cut off centre", [part for parts in cut for part in parts])
    for parts in cut:
        _foveas(f"  {parts[0].name}", parts)


def pooled_fovea() -> None:
    """Simulated infrared and autofluorescence series of five visits, with atrophy."""
    pooled = []
    for seed in range(40):
        canvas = Canvas(np.random.default_rng(seed), 384, 8.8, (0.4, 0))
        estimates = []
        for visit in SimulatedEye(canvas, (Modality.NIR, Modality.FAF)[seed % 2]).series([2, 3, 4.5, 6, 8]):
            seen = inspected(Image("", visit.pixels, visit.modality, 1000 * canvas.mm_per_px))
            if seen.fovea:
                estimates.append((np.linalg.solve(visit.transform, (*seen.fovea, 1))[:2], seen.fovea_error_px))
        if estimates:
            point, radius = pool_fovea(estimates)
            pooled.append(
                (np.hypot(*(point - canvas.to_pixels(np.zeros(2)))) * canvas.mm_per_px, radius * canvas.mm_per_px)
            )
    _report("pooled", pooled, 40)


@cache
def sound() -> dict[str, list[Image]]:
    pairs = listed("pairs")
    infrared = [*images.healthy_infrared(), *images.beside_oct()[:2], *listed("atrophy/nir-real"), *pairs[1:]]
    palm = sorted((DATA / "disc/palm/images").glob("*.jpg"))
    own = [
        Image(f"{modality} {size} {seed}", visit.pixels, modality, 8800 / size)
        for modality in Modality
        for size in (256, 384)
        for seed in range(12)
        for visit in write_series(scratch(), seed=seed, visits=2, size=size, modality=modality)
    ]
    return {
        "infrared": infrared,
        "autofluorescence": [*listed("atrophy/faf-real"), *listed("atrophy/faf-series"), pairs[0]],
        "colour with atrophy": listed("atrophy/colour"),
        "other photographs": [*listed("photographs/children"), *images.held_out("photographs/idrid")],
        "myopic photographs": [Image(path.stem, images.read(path, Modality.CFP), Modality.CFP, 15) for path in palm],
        "simulated on real eyes": [image for name in SIMULATED for image in listed(f"atrophy/simulated/{name}")],
        "simulated": own,
    }


def false_doubts() -> None:
    for name, group in sound().items():
        seen = [(image.name, inspected(image)) for image in group]
        wrong = [file for file, one in seen if one.wrong_kind]
        poor = [file for file, one in seen if one.poor]
        quality = np.percentile([one.quality for _, one in seen], (0, 50)).round(2)
        print(f"{name}, {len(group)} images: wrong kind {wrong}; poor {poor}; least and median quality {quality}")


def wrong_kind() -> None:
    """Real images under another modality's name, and pictures of no retina."""
    pictures = [getattr(skimage.data, name)() for name in ("camera", "coins", "text", "page", "moon", "brick", "grass")]
    pictures += [getattr(skimage.data, name)() for name in ("astronaut", "chelsea", "coffee", "rocket")]
    pictures.append(images.read(min((DATA / "oct/atrophy").glob("*.tif"), key=lambda path: path.stat().st_size)))
    groups = {
        "FAF called NIR": [replace(image, modality=Modality.NIR) for image in sound()["autofluorescence"]],
        "NIR called FAF": [replace(image, modality=Modality.FAF) for image in sound()["infrared"]],
        "no retina": [
            Image(str(n), pixels, Modality.CFP if pixels.ndim == 3 else Modality.NIR, 10)
            for n, pixels in enumerate(pictures)
        ],
    }
    for name, group in groups.items():
        missed = [image.name for image in group if not inspected(image).wrong_kind]
        print(f"{name}: {len(group) - len(missed)} of {len(group)} caught; missed {missed}")


def _spoiled(image: Image, rng: np.random.Generator) -> Iterator[tuple[str, float, Image]]:
    levels = image.pixels.astype(np.float32) / 255
    grain = rng.standard_normal(levels.shape)
    flaws: dict[str, tuple[tuple[float, ...], Callable[[float], Array]]] = {
        "blur, mm": (
            (0.03, 0.06, 0.1, 0.15, 0.25),
            lambda mm: cv2.GaussianBlur(levels, (0, 0), 1000 * mm / image.um_per_px),
        ),
        "haze": ((0.3, 0.5, 0.7, 0.8, 0.9), lambda share: levels + share * (0.7 - levels)),
        "wash-out, gain": ((1.3, 1.7, 2.2, 3, 4), lambda gain: levels * gain),
        "darkness, gain": ((0.5, 0.25, 0.12, 0.06), lambda gain: levels * gain + 0.01 * grain),
        "noise": ((0.04, 0.08, 0.15, 0.25, 0.4), lambda spread: levels + spread * grain),
    }
    for name, (strengths, spoil) in flaws.items():
        for strength in strengths:
            yield name, strength, images.with_levels(image, spoil(strength))


def poor() -> None:
    """Ten images with atrophy, each spoiled 24 ways. An area is compared with that of the sound image."""
    rng = np.random.default_rng(0)
    group = [listed(f"atrophy/simulated/{name}")[3] for name in SIMULATED[:4]]
    group += [images.beside_oct()[0], listed("atrophy/nir-real")[0], *listed("atrophy/faf-real")[6::2]]
    results: dict[tuple[str, float], list[tuple[float, bool, float]]] = {}
    for image in group:
        area = image.mm2(image.outline())
        for name, strength, spoilt in _spoiled(image, rng):
            seen = inspected(spoilt)
            error = abs(spoilt.mm2(spoilt.outline()) / max(area, 1e-3) - 1)
            results.setdefault((name, strength), []).append((error, seen.poor or seen.wrong_kind, seen.quality))
    for (name, strength), found in results.items():
        errors, doubted, quality = np.array(found).T
        print(
            f"  {name} {strength}: {(errors > SPOILT).sum()} areas spoilt, {doubted.sum():.0f} images doubted, "
            f"{((errors > SPOILT) & (doubted == 0)).sum()} missed; quality {quality.mean():.2f}"
        )
    errors, doubted, _ = np.concatenate(list(results.values())).T
    print(f"{doubted[errors > SPOILT].sum():.0f} of {(errors > SPOILT).sum()} spoilt areas were caught")


def speed() -> None:
    scan = listed("atrophy/none")[0].scan
    print(f"{1000 * seconds(lambda: find_inspector().inspect(scan), 21):.0f} ms an image")


if __name__ == "__main__":
    run(fovea, pooled_fovea, false_doubts, wrong_kind, poor, speed)
