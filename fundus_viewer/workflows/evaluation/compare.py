"""Compare methods on a labelled set, by the protocol of Royer et al. (2021)."""

import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError, explain
from fundus_viewer.importing.folders import Problem
from fundus_viewer.learning.training import Training
from fundus_viewer.measures.overlap import Overlap, overlap
from fundus_viewer.measures.series import title_of
from fundus_viewer.methods import Example, Modality, Preset, Target, lesion_classes
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.methods.registry import atrophy_methods, installed
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.reports import words
from fundus_viewer.study.records import Facts, Mappings
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import renew
from fundus_viewer.workflows.analysis.outlines import AnsweredVisit, Rules, lesion_probability, propose_outlines
from fundus_viewer.workflows.analysis.runs import ReadyRun
from fundus_viewer.workflows.evaluation.comparison_tables import TABLES, Case, Tally, mean_scores, write_comparison
from fundus_viewer.workflows.export.output_folder import Output
from fundus_viewer.workflows.ingest.importer import opened
from fundus_viewer.workflows.training import dataset

JOINED = {"wnet": "wnet+previous"}
"""The methods that are also scored with each outline united with the previous visit's."""

MOST_MAPPED_CLASSES = 8


class Answered(NamedTuple):
    """A method's answers for one case, by visit."""

    planes: dict[int, Array]
    seconds: float


def compare(
    source: Path, out: Path, masks: Path | None, splits: int, typed: Facts, preset: Preset, progress: Progress = silent
) -> tuple[list[list[str]], list[Problem]]:
    """Random splits by patient, two thirds to train. Models and mappings come from that side alone."""
    with opened(source, typed, part(progress, 0, 0.03)) as (study, problems), Output(out, TABLES) as output:
        masks = masks or next(
            (folder for folder in (source / "masks", source.parent / "masks") if folder.is_dir()), None
        )
        cases = _cases(study, dataset.collect(study, Target.ATROPHY, masks, None, problems), part(progress, 0.03, 0.1))
        patients = list(dict.fromkeys(case.series.patient for case in sorted(cases, key=lambda case: case.patient)))
        if len(patients) < 2:
            raise UserError("A comparison needs true outlines of at least two patients; give them with --masks.")
        rng = np.random.default_rng(0)
        a_third = max(round(len(patients) / 3), 1)
        tested = [set(rng.permutation(patients)[:a_third].tolist()) for _ in range(splits)]
        problems += [Problem(name, why) for name, why in installed().broken.items()]
        methods = atrophy_methods()
        tallies: dict[str, Tally] = {}
        for n, method in enumerate(methods):
            step = part(progress, 0.1 + 0.9 * n / len(methods), 0.1 + 0.9 * (n + 1) / len(methods))
            try:
                tallies |= _score(study, method, preset, cases, tested, step)
            except Exception as error:  # one method's fault takes no other down
                problems.append(Problem(method.name, explain(error)))
        sizes = f"{len(patients)} patients, {words.quantity(splits, 'random split')}"
        subtitle = f"The {preset} preset; {sizes}; mean ± SD over splits"
        return write_comparison(output, cases, tallies, preset, subtitle), problems


def _cases(study: Study, labelled: list[dataset.LabelledImage], progress: Progress) -> list[Case]:
    cases = []
    for number in each(sorted({one.series.id for one in labelled}), progress, "Preparing images"):
        series = study.series(number)
        patient = study.patient(series.patient)
        scans = renew.prepared_scans(study, number)
        own = [one for one in labelled if one.series.id == number]
        truths = {one.visit.id: dataset.example_of(study, Target.ATROPHY, one, scans[one.visit.id]) for one in own}
        cases.append(Case(series, patient.code, title_of(patient, series), scans, truths))
    return cases


def _score(
    study: Study, method: AnyMethod, preset: Preset, cases: list[Case], tested: list[set[int]], progress: Progress
) -> dict[str, Tally]:
    tallies: dict[str, Tally] = defaultdict(Tally)
    variants = {method.name: False} | ({JOINED[method.name]: True} if method.name in JOINED else {})
    values = {"preset": preset} if "preset" in method.parameters.model_fields else {}
    model = method.shipped_model()
    trains = model is None and method.learns
    answers: dict[int, Answered] = {}
    for seed, patients in enumerate(each(tested, progress, method.title)):
        train = [case for case in cases if case.series.patient not in patients]
        test = [case for case in cases if case.series.patient in patients]
        if trains:
            unlabelled = [Example(scan) for case in train for scan in case.scans.values()]
            model = method.train(unlabelled, method.parameters(**values), None, Training(seed=seed))
        if trains or not answers:  # a method that is not trained here answers once for all splits
            answers = {case.series.id: _answer(ReadyRun.of(method, values, model), case) for case in cases}
        mappings = best_mappings(
            [(answers[case.series.id].planes[visit], truth) for case in train for visit, truth in case.truths.items()]
        )
        seconds = sum(answers[case.series.id].seconds for case in test) / sum(len(case.scans) for case in test)
        for name, join_previous in variants.items():
            tally = tallies[name]
            scores = []
            for case in test:
                rules = Rules(case.series.modality, mappings, study.protocol, join_previous)
                scores += _score_case(case, answers[case.series.id].planes, rules, tally)
            tally.splits.append(mean_scores(scores) | {"seconds": seconds})
    return tallies


def _answer(run: ReadyRun, case: Case) -> Answered:
    start = time.perf_counter()
    planes = run.ask(list(case.scans.values()))
    return Answered(dict(zip(case.scans, planes, strict=True)), time.perf_counter() - start)


def _score_case(case: Case, planes: dict[int, Array], rules: Rules, tally: Tally) -> list[Overlap]:
    visits = [AnsweredVisit.of(scan, planes[visit]) for visit, scan in case.scans.items()]
    scores = []
    for visit, proposed in zip(case.scans, propose_outlines(visits, rules), strict=True):
        if (truth := case.truths.get(visit)) and truth.outline is not None:
            scores.append(overlap(proposed.outline, truth.outline, truth.unsure))
            if not rules.join_previous:
                tally.histogram += _histogram(planes[visit], proposed.classes, truth)
    tally.by_series[case.series.id] += scores
    return scores


def best_mappings(labelled: Sequence[tuple[Array, Example]]) -> Mappings:
    """For each modality, the classes with the best mean F1, counted from the end where lesion lies."""
    mappings = {}
    for modality in Modality:
        own = [(planes, truth) for planes, truth in labelled if truth.scan.modality is modality and len(planes) > 1]
        counts = [count for count in (_class_counts(*pair) for pair in own) if count[1].any()]
        if counts:
            most = min(max(count.shape[1] for count in counts), MOST_MAPPED_CLASSES)
            numbers = range(most) if modality is Modality.FAF else range(-1, -most - 1, -1)
            choices = (chosen for size in range(1, most) for chosen in combinations(numbers, size))
            scores = {chosen: _mean_f1(chosen, modality, counts) for chosen in choices}
            mappings[modality] = max(scores, key=lambda chosen: scores[chosen])
    return mappings


def _mean_f1(classes: tuple[int, ...], modality: Modality, counts: Sequence[Array]) -> float:
    scores = []
    for count in counts:
        false, hit = count[:, list(lesion_classes({modality: classes}, modality, count.shape[1]))].sum(axis=1)
        scores.append(2 * hit / (false + hit + count[1].sum()))
    return float(np.mean(scores))


def _class_counts(planes: Array, truth: Example) -> Array:
    """Pixels of each class, outside the true outline and inside."""
    share, weight = truth.targets(planes.shape[1:])
    weight = weight * truth.scan.retina(share.shape)
    classes = planes.argmax(axis=0).ravel()
    return np.array([np.bincount(classes, (side * weight).ravel(), len(planes)) for side in (1 - share, share)])


def _histogram(planes: Array, classes: Sequence[int] | None, truth: Example) -> Array:
    levels = np.rint(255 * lesion_probability(planes, classes).clip(0, 1)).astype(int)
    share, weight = truth.targets(levels.shape)
    return np.array([np.bincount(levels.ravel(), (side * weight).ravel(), 256) for side in (1 - share, share)])
