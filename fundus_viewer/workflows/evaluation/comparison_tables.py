"""The scores of a comparison, and its tables and PDF."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.measures.overlap import Overlap, mean_of
from fundus_viewer.methods import Example, Preset, Scan
from fundus_viewer.reports import words
from fundus_viewer.study.records import Series
from fundus_viewer.workflows.export.output_folder import Output, Rows

SCORES = ("f1", "precision", "recall")
TABLES = {
    "comparison.csv": ("method", "split", *SCORES, "seconds", "preset"),
    "comparison_by_series.csv": ("patient", "eye", "modality", "method", *SCORES, "images", "preset"),
}
TITLE_LENGTH = 42


@dataclass
class Case:
    """A prepared series with its true outlines, by visit."""

    series: Series
    patient: str
    title: str
    scans: dict[int, Scan]
    truths: dict[int, Example]


@dataclass
class Tally:
    """One method's scores."""

    splits: list[dict[str, float | None]] = field(default_factory=list)
    by_series: dict[int, list[Overlap]] = field(default_factory=lambda: defaultdict(list))
    histogram: Array = field(default_factory=lambda: np.zeros((2, 256)))
    """Of the probability, over healthy pixels and over lesion."""

    def roc(self) -> tuple[Array, Array]:
        false, true = np.cumsum(np.pad(self.histogram[:, ::-1], ((0, 0), (1, 0))), axis=1)
        return false / false[-1], true / true[-1]


def mean_scores(scores: Sequence[Overlap]) -> dict[str, float | None]:
    """Over the images with lesion. Marking nothing there counts as a precision of 0."""
    with_lesion = [score for score in scores if score.f1 is not None]
    return {name: mean_of([getattr(score, name) or 0.0 for score in with_lesion]) for name in SCORES}


def _spread(values: Iterable[float | None]) -> str:
    known = [value for value in values if value is not None]
    return f"{np.mean(known):.3f} ± {np.std(known, ddof=len(known) > 1):.3f}" if known else "–"


def write_comparison(
    output: Output, cases: list[Case], tallies: Mapping[str, Tally], preset: Preset, subtitle: str
) -> list[list[str]]:
    """It gives a line for each method."""
    from fundus_viewer.reports.summaries import comparison

    overall = []
    rows: Rows = {name: [] for name in TABLES}
    for method, tally in tallies.items():
        overall.append([method, *(_spread(split[name] for split in tally.splits) for name in (*SCORES, "seconds"))])
        rows["comparison.csv"] += [
            {"method": method, "preset": preset, "split": n, **split} for n, split in enumerate(tally.splits)
        ]
    by_series = []
    for case in cases:
        identity = {"patient": case.patient, "eye": case.series.eye, "modality": case.series.modality}
        for method, tally in tallies.items():
            if case.series.id in tally.by_series:
                means = mean_scores(tally.by_series[case.series.id])
                figures = [words.figure(means[name], digits=3) for name in SCORES]
                by_series.append([case.title[:TITLE_LENGTH], method, *figures, str(len(case.truths))])
                rows["comparison_by_series.csv"].append(
                    {**identity, "method": method, "preset": preset, "images": len(case.truths), **means}
                )
    curves = {method: tally.roc() for method, tally in tallies.items() if tally.histogram[1].any()}
    output.write("comparison", {"comparison.pdf": comparison(subtitle, overall, by_series, curves)}, rows)
    output.finish(TABLES)
    return overall
