"""Linking an eye's modalities: `python -m benchmarks.links [real simulated filled strangers fovea]`."""

import itertools
import time
from functools import cache

import cv2
import numpy as np

from benchmarks.common import DATA, cli, rows, run, scratch
from fundus_viewer.imaging.basics import sample, sample_mask
from fundus_viewer.imaging.field import find_field
from fundus_viewer.imaging.modalities import align_modalities
from fundus_viewer.imaging.vessels import map_vessels
from fundus_viewer.importing.pictures import read_picture
from fundus_viewer.importing.pixels import as_pixels
from fundus_viewer.simulation import Canvas, SimulatedEye
from fundus_viewer.simulation.anatomy import random_anatomy
from fundus_viewer.simulation.oct import SameEye
from fundus_viewer.study.files import as_png
from fundus_viewer.study.records import as_affine
from fundus_viewer.study.terms import Modality

SIZE = 768
PAIRS = 30
FIRST_SEED = 1500
"""The aligner was developed on lower ones."""
REAL_PAIRS = (("a_faf", "a_nir"), ("b_spectralis", "b_maia"))


def vessels(pixels):
    return map_vessels(pixels, find_field(pixels))


def read(path):
    return as_pixels(read_picture(path)[0].pixels)


def movement(rng, shape, turn=10, zoom=1.5):
    rows, columns = shape[:2]
    matrix = cv2.getRotationMatrix2D((columns / 2, rows / 2), rng.uniform(-turn, turn), zoom ** rng.uniform(-1, 1))
    matrix[:, 2] += rng.uniform(-0.04, 0.04, 2) * columns
    return np.vstack([matrix, (0, 0, 1)])


def error_px(found, truth, shape, other_shape):
    """The mean over what both images show, in pixels of the coarser one at a width of 768."""
    y, x = np.mgrid[: shape[0] : 16, : shape[1] : 16].reshape(2, -1)
    points = np.stack([x, y, np.ones_like(x)])
    true = truth @ points
    shared = (true[:2] >= 0).all(axis=0) & (true[0] < other_shape[1]) & (true[1] < other_shape[0])
    return float(np.hypot(*(found @ points - true)[:2, shared]).mean()) * SIZE / other_shape[1]


def summary(name, errors, scores):
    linked = [error for error in errors if error is not None]
    print(
        f"{name}: linked {len(linked)} of {len(errors)}; within 2 px {sum(error <= 2 for error in linked)}; "
        f"median {np.median(linked):.2f} px, worst {max(linked):.2f}; agreement {min(scores):.2f} to {max(scores):.2f}"
    )


@cache
def simulated_pair(seed, share):
    """NIR, and FAF or every third time colour. With `share`, atrophy fills that much of a field of 20°."""
    rng = np.random.default_rng([FIRST_SEED + seed, round(100 * share)])
    eye = SimulatedEye(Canvas(rng, SIZE, 6 if share else 8.8, (0.4, 0)), Modality.NIR)
    advance = eye.lesion.advance_for(share * SIZE**2) if share else 0
    truth = movement(rng, (SIZE, SIZE))
    other = SameEye(eye, Modality.CFP if seed % 3 == 2 else Modality.FAF).visit(advance, 0.6, truth)
    return vessels(eye.visit(advance, 0.6, np.eye(3)).pixels), vessels(other.pixels), truth


class SameLesion(SameEye):
    def _draw_anatomy(self):
        return random_anatomy(self.canvas)


def twin_pair(seed):
    rng = np.random.default_rng(1000 + seed)
    eye = SimulatedEye(Canvas(rng, SIZE, 8.8, (0.4, 0)), Modality.NIR)
    twin = SameLesion(eye, Modality.FAF).visit(0, 0.6, movement(rng, (SIZE, SIZE), 5, 1.2))
    return vessels(eye.visit(0, 0.6, np.eye(3)).pixels), vessels(twin.pixels)


def link_simulated(name, share):
    pairs = [simulated_pair(seed, share) for seed in range(PAIRS)]
    start = time.process_time()
    links = [align_modalities(first, second) for first, second, _ in pairs]
    took = (time.process_time() - start) / PAIRS
    errors = [
        link.matrix and error_px(as_affine(link.matrix), truth, (SIZE, SIZE), (SIZE, SIZE))
        for link, (_, _, truth) in zip(links, pairs, strict=True)
    ]
    summary(f"{name} ({took:.2f} s each)", errors, [link.score for link in links])


def simulated():
    link_simulated("simulated", 0)


def filled():
    link_simulated("atrophy fills 60% of the field", 0.6)


def real():
    """There is no truth, so each pair is also turned and scaled by a known amount, and must link as before."""
    rng = np.random.default_rng(0)
    for names in REAL_PAIRS:
        first, second = (read(DATA / f"pairs/{name}.png") for name in names)
        link = align_modalities(vessels(first), vessels(second))
        print(f"{' on '.join(names)}: agreement {link.score:.2f}, {'linked' if link.matrix else 'not linked'}")
        errors, scores = [], []
        for _ in range(10):
            known = movement(rng, second.shape, zoom=1.2)
            again = align_modalities(vessels(first), vessels(sample(second, np.linalg.inv(known), second.shape)))
            truth = known @ as_affine(link.matrix)
            errors.append(again.matrix and error_px(as_affine(again.matrix), truth, first.shape, second.shape))
            scores.append(again.score)
        summary("  turned and scaled", errors, scores)


def strangers():
    """Real eyes against each other and against their own mirror image, and simulated ones against each other."""
    paths = [DATA / "pairs/a_nir.png", DATA / "pairs/b_maia.png"]
    paths += sorted(DATA.glob("atrophy/nir-real/images/*.png")) + sorted(DATA.glob("photographs/hrf/**/*.jpg"))[:4]
    fafs = [path for path in sorted(DATA.glob("atrophy/faf-real/**/*.*")) if path.suffix != ".csv"]
    others = [vessels(read(path)) for path in paths]
    pairs = list(itertools.product(others, [vessels(read(path)) for path in fafs]))[::2]
    pairs += [(vessels(read(path)), vessels(read(path)[:, ::-1].copy())) for path in fafs]
    drawn = [
        (simulated_pair(seed, share)[0], simulated_pair((seed + 1) % PAIRS, share)[1])
        for share in (0, 0.6)
        for seed in range(0, PAIRS, 2)
    ]
    twins = [twin_pair(seed) for seed in range(PAIRS // 3)]
    for name, tried in (("real", pairs), ("simulated", drawn), ("same lesion, simulated", twins)):
        links = [align_modalities(*pair) for pair in tried]
        linked = sum(link.matrix is not None for link in links)
        print(
            f"{name} strangers: linked {linked} of {len(links)}; agreement up to {max(one.score for one in links):.2f}"
        )


def fovea():
    """FAF proposals alone, and with the infrared image of their day."""

    def masks(folder, name, *options):
        cli("analyse", folder, "--out", out := scratch(), "--no-reports", *options)
        return [cv2.imread(str(path), 0) > 0 for path in sorted((out / "masks").glob(name))], out

    alone, _ = masks(DATA / "pairs", "a_faf.png", "--visit-by-visit")
    (helped, infrared), out = masks(DATA / "pairs", "a_*.png")
    (link,) = rows(out / "links.csv")
    matrix = as_affine([float(link[name]) for name in ("a", "b", "tx", "c", "d", "ty")])
    infrared = sample_mask(infrared, matrix if link["file"] == "a_faf.png" else np.linalg.inv(matrix), helped.shape)
    shares = [(mask & infrared).sum() / infrared.sum() for mask in (alone[0], helped)]
    print("real eye a, share of the infrared outline that FAF has: alone {:.2f}, helped {:.2f}".format(*shares))

    folder = scratch()
    truths = []
    for seed in range(PAIRS):
        canvas = Canvas(np.random.default_rng(FIRST_SEED + seed), 384, 8.8, (0.4, 0))
        eye = SimulatedEye(canvas, Modality.NIR)
        for one in (eye, SameEye(eye, Modality.FAF)):
            visit = one.visit(0, 0.7, np.eye(3))
            (folder / f"P{seed:02}_OD_2020-01-01_{one.modality}.png").write_bytes(as_png(visit.pixels))
        truths.append(visit.lesion > 0.5)
    near = canvas.distance((0, 0)) < 2
    for name, options in (("alone", ["--visit-by-visit"]), ("helped", [])):
        found, _ = masks(folder, "*FAF.png", "--um-per-px", 1000 * canvas.mm_per_px, *options)
        wrong = [(mask ^ truth)[near].sum() * canvas.mm_per_px**2 for mask, truth in zip(found, truths, strict=True)]
        print(f"simulated, {name}: {np.mean(wrong):.3f} mm² wrong within 2 mm of the fovea")


if __name__ == "__main__":
    run(real, simulated, filled, strangers, fovea)
