"""Judge a new model against the present one, so that the reader need not judge a loss curve."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.imaging.display import outlined
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Example, Modality, Scan, Target, lesion_classes
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.reports import words
from fundus_viewer.simulation import Canvas, SimulatedEye
from fundus_viewer.study.store import Study
from fundus_viewer.workflows import lessons
from fundus_viewer.workflows.lessons import Scope, Split
from fundus_viewer.workflows.outlining import lesion_probability
from fundus_viewer.workflows.proposing import Choice, ask, run_of

LEAST_GAIN = 0.001
MOST_FORGOTTEN = 0.15
"""The loss of F1 on simulated eyes that shows labels to be wrong, however well they were learned."""

PICTURES = 3


@dataclass(frozen=True)
class Verdict:
    model: Model
    """With the scores on its card."""
    scope: Scope
    images: int
    before: float
    after: float
    forgot: bool
    pictures: list[tuple[Array, Array]]
    """Before and after, where they differ most."""

    @property
    def better(self) -> bool:
        return self.after > self.before + LEAST_GAIN and not self.forgot

    @property
    def recommended(self) -> bool:
        return self.better and self.scope is not Scope.PREVIEW

    @property
    def text(self) -> str:
        scores = f"Agreement with the reader's outlines (F1) went from {self.before:.3f} to {self.after:.3f}"
        judged = f"judged with {words.counted(self.images, 'image')} {self.scope}"
        forgot = " The new model fails on plain cases that the present one gets right; check the labels." * self.forgot
        return f"{scores}, {judged}.{forgot}"


def judge(
    study: Study, method: AnyMethod, present: Model, new: Model, split: Split, progress: Progress = silent
) -> Verdict:
    scores: list[tuple[float, float]] = []
    shown: list[tuple[float, tuple[Array, Array]]] = []
    for _, example in zip(
        each(split.test, progress, "Comparing"), lessons.examples(study, method, split.test), strict=True
    ):
        assert example.outline is not None
        old, young = _outline(method, present, example.scan), _outline(method, new, example.scan)
        scores.append((_f1(old, example), _f1(young, example)))
        before, after = (outlined(example.scan, 220, mask, example.outline) for mask in (old, young))
        shown = sorted([*shown, (abs(scores[-1][1] - scores[-1][0]), (before, after))], key=lambda s: -s[0])[:PICTURES]
    old_score, new_score = (fmean(column) for column in zip(*scores, strict=True))
    modalities = {study.series(lesson.visit.series).modality for lesson in split.train}
    forgot = method.shipped_model() is not None and _forgot(method, present, new, modalities)
    scored = new.described(scores={} if split.scope is Scope.PREVIEW else {"before": old_score, "after": new_score})
    return Verdict(scored, split.scope, len(scores), old_score, new_score, forgot, [pair for _, pair in shown])


def _outline(method: AnyMethod, model: Model, scan: Scan) -> Mask:
    (planes,) = ask(Choice(run_of(method, {}, model), model, {}), [scan])
    mapped = method.target is Target.ATROPHY and len(planes) > 1
    chosen = lesion_classes(model.card.mappings, scan.modality, len(planes)) if mapped else None
    return scan.field.outline(lesion_probability(planes, chosen))


def _f1(outline: Mask, example: Example) -> float:
    """Where there is nothing to find, it falls from 1 as false marks grow."""
    assert example.outline is not None
    found, truth = outline & example.labelled, example.outline & example.labelled
    slack = 0 if truth.any() else 0.005 * truth.size
    return float(
        (2 * np.count_nonzero(found & truth) + slack) / (np.count_nonzero(found) + np.count_nonzero(truth) + slack)
    )


def _forgot(method: AnyMethod, present: Model, new: Model, modalities: set[Modality]) -> bool:
    losses = []
    for seed in range(6):
        modality = sorted(modalities)[seed % len(modalities)]
        eye = SimulatedEye(Canvas(np.random.default_rng(1000 + seed), 256, 10.0, (1.5, 0)), modality)
        (visit,) = eye.series([6.0], flaws=0.3)
        example = Example(
            Scan.of(visit.pixels, modality), (visit.disc if method.target is Target.DISC else visit.lesion) > 0.5
        )
        losses.append(
            _f1(_outline(method, present, example.scan), example) - _f1(_outline(method, new, example.scan), example)
        )
    return fmean(losses) > MOST_FORGOTTEN
