"""The gate: judge a new model against the present one, so that the reader need not judge a loss curve."""

from collections.abc import Collection, Sequence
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
from fundus_viewer.workflows.analysis.outlines import lesion_probability
from fundus_viewer.workflows.analysis.runs import ReadyRun
from fundus_viewer.workflows.training import dataset, holding_out
from fundus_viewer.workflows.training.dataset import LabelledImage
from fundus_viewer.workflows.training.holding_out import Scope, Split

LEAST_GAIN = 0.001
MOST_FORGOTTEN = 0.15
"""The loss of F1 on simulated eyes that shows labels to be wrong, however well they were learned."""

OWN_OUTLINE = 0.993
"""A label that a model reproduces with this F1 is its own outline, whatever file it came in."""

EMPTY_SLACK = 0.005
"""Where there is nothing to find, marking this share of the image halves the score."""

SIMULATED_EYES = 6
PICTURES = 4
PICTURE_PX = 360


@dataclass(frozen=True)
class Compared:
    """One image as both models outline it, each over the reader's outline."""

    name: str
    modality: Modality
    pictures: tuple[Array, Array]
    scores: tuple[float, float]
    """Both are before, then after."""

    @property
    def difference(self) -> float:
        return abs(self.scores[1] - self.scores[0])


@dataclass(frozen=True)
class Verdict:
    model: Model
    """With the scores on its card."""
    scope: Scope
    images: int
    before: float
    after: float
    forgot: bool
    shown: list[Compared]
    """The images on which the two models differ most."""

    @property
    def better(self) -> bool:
        return self.after > self.before + LEAST_GAIN and not self.forgot

    @property
    def recommended(self) -> bool:
        return self.better and self.scope is not Scope.PREVIEW

    @property
    def basis(self) -> str:
        return f"judged with {words.quantity(self.images, 'image')} {self.scope}"

    @property
    def warning(self) -> str:
        """Empty, or a sentence with a space before it."""
        forgot = " The new model fails on plain cases that the present one gets right; check the labels."
        return forgot if self.forgot else ""

    @property
    def text(self) -> str:
        if not self.images:
            return "Every outline is the present model's own, so none can judge a new model; correct some first."
        scores = f"Agreement with the reader's outlines (F1) went from {self.before:.3f} to {self.after:.3f}"
        return f"{scores}, {self.basis}.{self.warning}"


def split_for(
    study: Study, method: AnyMethod, present: Model, labelled: Sequence[LabelledImage], seen: Collection[str]
) -> Split:
    """A model would always win on outlines that it made itself, so those may teach but never judge."""
    changed = [one for one in labelled if one.changed]
    examples = dataset.examples(study, method, changed)
    scores = (_f1(_outline(method, present, example.scan), example) for example in examples)
    judges = [one for one, score in zip(changed, scores, strict=True) if score < OWN_OUTLINE]
    return holding_out.split(study, method.target, labelled, judges, seen)


def judge(
    study: Study, method: AnyMethod, present: Model, new: Model, split: Split, progress: Progress = silent
) -> Verdict:
    if not split.test:
        return Verdict(new, split.scope, images=0, before=0, after=0, forgot=False, shown=[])
    old_scores = []
    new_scores = []
    shown: list[Compared] = []
    examples = dataset.examples(study, method, each(split.test, progress, "Comparing"))
    for one, example in zip(split.test, examples, strict=True):
        old_outline = _outline(method, present, example.scan)
        new_outline = _outline(method, new, example.scan)
        old_scores.append(_f1(old_outline, example))
        new_scores.append(_f1(new_outline, example))
        before = outlined(example.scan, PICTURE_PX, old_outline, example.outline)
        after = outlined(example.scan, PICTURE_PX, new_outline, example.outline)
        name = dataset.name_of(study, one)
        shown.append(Compared(name, one.series.modality, (before, after), (old_scores[-1], new_scores[-1])))
        shown = sorted(shown, key=lambda compared: -compared.difference)[:PICTURES]
    scores = {"before": fmean(old_scores), "after": fmean(new_scores)}
    modalities = {one.series.modality for one in split.train}
    return Verdict(
        model=new.described(scores={} if split.scope is Scope.PREVIEW else scores),
        scope=split.scope,
        images=len(split.test),
        before=scores["before"],
        after=scores["after"],
        forgot=method.shipped_model() is not None and _forgot(method, present, new, modalities),
        shown=shown if study.grader is None else [],
    )


def _outline(method: AnyMethod, model: Model, scan: Scan) -> Mask:
    (planes,) = ReadyRun.of(method, {}, model).ask([scan])
    mapped = method.target is Target.ATROPHY and len(planes) > 1
    chosen = lesion_classes(model.card.mappings, scan.modality, len(planes)) if mapped else None
    return scan.field.outline(lesion_probability(planes, chosen))


def _f1(outline: Mask, example: Example) -> float:
    """Where there is nothing to find, it falls from 1 as false marks grow."""
    assert example.outline is not None
    found = outline & example.labelled
    truth = example.outline & example.labelled
    slack = 0 if truth.any() else EMPTY_SLACK * truth.size
    hits = np.count_nonzero(found & truth)
    return float((2 * hits + slack) / (np.count_nonzero(found) + np.count_nonzero(truth) + slack))


def _forgot(method: AnyMethod, present: Model, new: Model, modalities: set[Modality]) -> bool:
    losses = []
    for seed in range(SIMULATED_EYES):
        modality = sorted(modalities)[seed % len(modalities)]
        eye = SimulatedEye(Canvas(np.random.default_rng(1000 + seed), 256, 10.0, (1.5, 0)), modality)
        (visit,) = eye.series([6.0], flaws=0.3)
        truth = visit.disc if method.target is Target.DISC else visit.lesion
        example = Example(Scan.of(visit.pixels, modality), truth > 0.5)
        before, after = (_f1(_outline(method, model, example.scan), example) for model in (present, new))
        losses.append(before - after)
    return fmean(losses) > MOST_FORGOTTEN
