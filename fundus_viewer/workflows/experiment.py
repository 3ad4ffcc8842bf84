"""Compare methods on a labelled set, by the protocol of Royer et al. (2021)."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError, explain
from fundus_viewer.importing.folders import Problem
from fundus_viewer.learning.model import Model
from fundus_viewer.learning.training import Training
from fundus_viewer.measures.overlap import Overlap, mean_of, overlap
from fundus_viewer.methods import Example, Modality, Scan, Target, lesion_classes
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.methods.registry import atrophy_methods, installed
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.reports import words
from fundus_viewer.study.frames import frames_of
from fundus_viewer.study.records import Facts, Series, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.workflows import lessons, models, preparing
from fundus_viewer.workflows.intake import opened
from fundus_viewer.workflows.outlining import Seen, lesion_probability, propose_outlines
from fundus_viewer.workflows.output import Output, Rows
from fundus_viewer.workflows.proposing import Choice, ask, run_of

TABLES = {
    "comparison.csv": ("method", "split", "f1", "precision", "recall", "seconds"),
    "comparison_by_series.csv": ("patient", "eye", "modality", "method", "f1", "precision", "recall", "images"),
}
SCORES = ("f1", "precision", "recall")
JOINED = {"wnet": "wnet+previous"}


@dataclass
class Case:
    """A prepared series with its true outlines."""

    series: Series
    visits: list[Visit]
    scans: list[Scan]
    truths: dict[int, Example]


@dataclass
class Tally:
    """One method's scores."""

    splits: list[dict[str, float | None]] = field(default_factory=list)
    by_series: dict[int, list[Overlap]] = field(default_factory=lambda: defaultdict(list))
    histogram: Array = field(default_factory=lambda: np.zeros((2, 256)))
    """Of the probability, over healthy pixels and over lesion."""


def compare(
    source: Path, out: Path, masks: Path | None, splits: int, typed: Facts, progress: Progress = silent
) -> tuple[list[list[str]], list[Problem]]:
    """Random splits by patient, two thirds to train. Models and mappings come from that side alone."""
    with opened(source, typed, part(progress, 0, 0.03)) as (study, problems), Output(out, TABLES) as output:
        masks = masks or next((f for f in (source / "masks", source.parent / "masks") if f.is_dir()), None)
        cases = _cases(study, lessons.collect(study, Target.ATROPHY, masks, None, problems), part(progress, 0.03, 0.1))
        patients = sorted({case.series.patient for case in cases})
        if len(patients) < 2:
            raise UserError("A comparison needs true outlines of at least two patients; give them with --masks.")
        rng = np.random.default_rng(0)
        tested = [set(rng.permutation(patients)[: max(round(len(patients) / 3), 1)]) for _ in range(splits)]
        tallies: dict[str, Tally] = {}
        problems += [Problem(name, why) for name, why in installed().broken.items()]
        for n, method in enumerate(methods := atrophy_methods()):
            try:
                tallies |= _score(
                    study,
                    method,
                    cases,
                    tested,
                    part(progress, 0.1 + 0.9 * n / len(methods), 0.1 + 0.9 * (n + 1) / len(methods)),
                )
            except Exception as error:  # one method's fault takes no other down
                problems.append(Problem(method.name, explain(error)))
        return _write(
            output,
            cases,
            tallies,
            f"{len(patients)} patients, {words.counted(splits, 'random split')}; mean ± SD over splits",
        ), problems


def _cases(study: Study, taught: list[lessons.Lesson], progress: Progress) -> list[Case]:
    cases = []
    for number in each(sorted({lesson.visit.series for lesson in taught}), progress, "Preparing images"):
        scans = preparing.prepared_scans(study, study.series(number), light=True)
        truths = {
            lesson.visit.id: lessons.example_of(study, Target.ATROPHY, lesson, scans[lesson.visit.id])
            for lesson in taught
            if lesson.visit.series == number
        }
        cases.append(Case(study.series(number), study.visits(number), list(scans.values()), truths))
    return cases


def _score(
    study: Study, method: AnyMethod, cases: list[Case], tested: list[set[str]], progress: Progress
) -> dict[str, Tally]:
    tallies: dict[str, Tally] = defaultdict(Tally)
    answers: dict[tuple[str, int], tuple[list[Seen], float]] = {}

    def answer(case: Case, model: Model | None) -> tuple[list[Seen], float]:
        """With the seconds that it took. A method that is not trained here answers once for all splits."""
        key = model.hash if model else "", case.series.id
        if key not in answers:
            start = time.perf_counter()
            evidence = ask(Choice(run_of(method, {}, model), model, {}), case.scans)
            seen = list(map(Seen, case.visits, case.scans, frames_of(case.series, case.visits), evidence))
            answers[key] = seen, time.perf_counter() - start
        return answers[key]

    for split, patients in enumerate(each(tested, progress, method.title)):
        train, test = ([case for case in cases if (case.series.patient in patients) is side] for side in (False, True))
        model = method.shipped_model()
        if model is None and method.learns:
            answers.clear()
            model = method.train(
                [Example(scan) for case in train for scan in case.scans],
                method.parameters(),
                None,
                Training(seed=split),
            )
        mappings = best_mappings(
            [
                (seen, case.truths[seen.visit.id])
                for case in train
                for seen in answer(case, model)[0]
                if seen.visit.id in case.truths
            ]
        )
        for name, values in {
            method.name: {},
            **({JOINED[method.name]: {"join_previous": True}} if method.name in JOINED else {}),
        }.items():
            scores, seconds, tally = [], 0.0, tallies[name]
            for case in test:
                seen, took = answer(case, model)
                seconds += took
                for one, proposal in zip(
                    seen,
                    propose_outlines(seen, run_of(method, values, model), mappings, study.protocol, {}),
                    strict=True,
                ):
                    if (truth := case.truths.get(one.visit.id)) and truth.outline is not None:
                        scores.append(overlap(proposal.outline, truth.outline, truth.unsure))
                        tally.by_series[case.series.id].append(scores[-1])
                        tally.histogram += 0 if values else _histogram(one, proposal.classes, truth)
            tally.splits.append(_means(scores) | {"seconds": seconds / sum(len(case.scans) for case in test)})
    return tallies


def best_mappings(labelled: Sequence[tuple[Seen, Example]]) -> models.Mappings:
    """For each modality, the classes with the best mean F1, counted from the end where lesion lies."""
    mappings = {}
    for modality in Modality:
        counts = [
            _class_counts(seen, truth)
            for seen, truth in labelled
            if seen.scan.modality is modality and len(seen.evidence) > 1
        ]
        counts = [count for count in counts if count[1].any()]
        if not counts:
            continue
        most = min(max(count.shape[1] for count in counts), 8)
        numbers = range(most) if modality is Modality.FAF else range(-1, -most - 1, -1)

        def mean_f1(classes: tuple[int, ...], modality: Modality = modality, counts: list[Array] = counts) -> float:
            picked = [
                (c[:, list(lesion_classes({modality: classes}, modality, c.shape[1]))].sum(axis=1), c[1].sum())
                for c in counts
            ]
            return float(np.mean([2 * hit / (false + hit + true) for (false, hit), true in picked]))

        mappings[modality] = max(
            (chosen for size in range(1, most) for chosen in combinations(numbers, size)), key=mean_f1
        )
    return mappings


def _class_counts(seen: Seen, truth: Example) -> Array:
    """Pixels of each class, outside the true outline and inside."""
    share, weight = truth.targets(seen.evidence.shape[1:])
    classes, weight = seen.evidence.argmax(axis=0).ravel(), weight * seen.scan.retina(share.shape)
    return np.array([np.bincount(classes, (side * weight).ravel(), len(seen.evidence)) for side in (1 - share, share)])


def _histogram(seen: Seen, classes: Sequence[int] | None, truth: Example) -> Array:
    levels = np.rint(255 * lesion_probability(seen.evidence, classes).clip(0, 1)).astype(int)
    share, weight = truth.targets(levels.shape)
    return np.array([np.bincount(levels.ravel(), (side * weight).ravel(), 256) for side in (1 - share, share)])


def _means(scores: Sequence[Overlap]) -> dict[str, float | None]:
    """Over the images with lesion. Marking nothing there counts as a precision of 0."""
    return {name: mean_of([getattr(s, name) or 0.0 for s in scores if s.f1 is not None]) for name in SCORES}


def _spread(values: Iterator[float | None]) -> str:
    known = [value for value in values if value is not None]
    return f"{np.mean(known):.3f} ± {np.std(known, ddof=len(known) > 1):.3f}" if known else "–"


def _write(output: Output, cases: list[Case], tallies: Mapping[str, Tally], subtitle: str) -> list[list[str]]:
    from fundus_viewer.reports.summaries import comparison

    overall = [
        [name, *(_spread(split[key] for split in t.splits) for key in (*SCORES, "seconds"))]
        for name, t in tallies.items()
    ]
    scored = [
        (case, name, _means(t.by_series[case.series.id]))
        for case in cases
        for name, t in tallies.items()
        if case.series.id in t.by_series
    ]
    by_series = [
        [case.series.title[:42], name, *(words.figure(means[key], digits=3) for key in SCORES), str(len(case.truths))]
        for case, name, means in scored
    ]
    rates = {
        name: np.cumsum(np.pad(t.histogram[:, ::-1], ((0, 0), (1, 0))), axis=1)
        for name, t in tallies.items()
        if t.histogram[1].any()
    }
    curves = {name: (false / false[-1], true / true[-1]) for name, (false, true) in rates.items()}
    rows: Rows = {
        "comparison.csv": [
            {"method": name, "split": n, **split} for name, t in tallies.items() for n, split in enumerate(t.splits)
        ],
        "comparison_by_series.csv": [
            {
                "patient": c.series.patient,
                "eye": c.series.eye,
                "modality": c.series.modality,
                "method": name,
                "images": len(c.truths),
                **means,
            }
            for c, name, means in scored
        ],
    }
    output.write("comparison", {"comparison.pdf": comparison(subtitle, overall, by_series, curves)}, rows)
    output.finish(TABLES)
    return overall
