"""How well an outline matches a true one."""

from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Mask


class Overlap(NamedTuple):
    """A score whose denominator is 0 is None; so are F1 and IoU where the truth is empty."""

    f1: float | None
    iou: float | None
    precision: float | None
    recall: float | None
    specificity: float | None
    accuracy: float | None
    false_px: int


def overlap(outline: Mask, truth: Mask, unsure: Mask | None = None) -> Overlap:
    total = truth.size
    if unsure is not None:
        outline = outline & ~unsure
        truth = truth & ~unsure
        total = total - int(np.count_nonzero(unsure))
    hit, marked, true = (int(np.count_nonzero(mask)) for mask in (outline & truth, outline, truth))
    rejected = total - marked - true + hit

    def share(part: int, whole: int) -> float | None:
        return part / whole if whole else None

    return Overlap(
        f1=share(2 * hit, true and marked + true),
        iou=share(hit, true and marked + true - hit),
        precision=share(hit, marked),
        recall=share(hit, true),
        specificity=share(rejected, total - true),
        accuracy=share(hit + rejected, total),
        false_px=marked - hit,
    )


def dice(a: Mask, b: Mask) -> float:
    """Between two equals, so two empty outlines agree fully."""
    size = np.count_nonzero(a) + np.count_nonzero(b)
    return float(2 * np.count_nonzero(a & b) / size) if size else 1.0


def mean_of(scores: list[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return sum(known) / len(known) if known else None
