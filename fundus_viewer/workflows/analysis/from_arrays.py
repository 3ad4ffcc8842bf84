"""Outline images that are in no study."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

from fundus_viewer.arrays import Mask, Pixels
from fundus_viewer.learning.model import Model
from fundus_viewer.learning.training import Training
from fundus_viewer.methods import Example, Target
from fundus_viewer.methods.registry import parameters_of
from fundus_viewer.progress import Progress, silent
from fundus_viewer.study.derived import Derived
from fundus_viewer.study.records import Facts, Patient, Series, Settings, Source, Visit
from fundus_viewer.study.series_records import SeriesRecords
from fundus_viewer.workflows.analysis.findings import Findings
from fundus_viewer.workflows.analysis.layout import lay_out
from fundus_viewer.workflows.analysis.pipeline import Task, analyse
from fundus_viewer.workflows.analysis.renew import ImagesInMemory
from fundus_viewer.workflows.analysis.runs import ReadyRun, method_for


def outline(
    pixels: Sequence[Pixels],
    dates: Sequence[datetime.date] | None,
    facts: Facts,
    name: str | None,
    values: Mapping[str, Any],
    model: Model | None,
) -> list[Mask]:
    proposals = analyse(task_of(pixels, dates, facts, name, values, model)).proposals
    return [proposals[number].mask.unpacked() for number in sorted(proposals)]


def task_of(
    pixels: Sequence[Pixels],
    dates: Sequence[datetime.date | None] | None,
    facts: Facts,
    name: str | None,
    values: Mapping[str, Any],
    model: Model | None,
    progress: Progress = silent,
) -> Task:
    """The visits are numbered from 1. A method that needs a model and has none is trained on these images first."""
    records = _records(pixels, dates or [None for _ in pixels], facts)
    images = ImagesInMemory({str(number): image for number, image in enumerate(pixels, 1)})
    disc_method = method_for(None, None, Target.DISC)
    disc_run = ReadyRun.of(disc_method, {}, disc_method.shipped_model())
    derived = Derived()
    method = method_for(name, model)
    model = model or method.shipped_model()
    if model is None and method.learns:
        findings = Findings(records, derived, disc_run, images)
        scans = findings.prepared_scans(lay_out(findings).frames, light=True).values()
        parameters = parameters_of(method, values)
        training = Training(seed=getattr(parameters, "seed", 0), progress=progress)
        model = method.train(map(Example, scans), parameters, None, training)
    return Task(records, ReadyRun.of(method, values, model), disc_run, derived, images)


def _records(pixels: Sequence[Pixels], dates: Sequence[datetime.date | None], facts: Facts) -> SeriesRecords:
    """Each image is known by its place in the list."""
    assert facts.modality is not None
    visits = [
        Visit(
            id=n,
            series=1,
            pixels=str(n),
            shape=image.shape[:2],
            source=Source(file=str(n)),
            date=date,
            scale=facts.scale,
        )
        for n, (image, date) in enumerate(zip(pixels, dates, strict=True), 1)
    ]
    visits.sort(key=lambda visit: visit.date or datetime.date.max)
    return SeriesRecords(
        series=Series(id=1, patient=1, eye=None, modality=facts.modality),
        patient=Patient(id=1, code="arrays", pseudonym="arrays", shift_days=1),
        settings=Settings(id=1),
        visits={visit.id: visit for visit in visits},
    )
