"""Outline images that are in no study."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

from fundus_viewer.arrays import Mask, Pixels
from fundus_viewer.learning.model import Model
from fundus_viewer.learning.training import Training
from fundus_viewer.methods import Example
from fundus_viewer.methods.registry import parameters_of
from fundus_viewer.study.records import Facts, Protocol, Series, Visit
from fundus_viewer.workflows import choosing, preparing, proposing


def outline(
    images: Sequence[Pixels],
    dates: Sequence[datetime.date] | None,
    facts: Facts,
    name: str | None,
    values: Mapping[str, Any],
    model: Model | None,
) -> list[Mask]:
    assert facts.modality is not None
    days: Sequence[datetime.date | None] = dates or [None for _ in images]
    visits = [
        Visit(id=n, series=1, file="", pixels="", shape=image.shape[:2], date=date, scale=facts.scale)
        for n, (image, date) in enumerate(zip(images, days, strict=True), 1)
    ]
    visits.sort(key=lambda visit: visit.date or datetime.date.min)
    series = Series(patient="", eye=None, modality=facts.modality)
    material = preparing.Material(series, visits, [images[visit.id - 1] for visit in visits], {}, None)
    method = choosing.method_for(name, model)
    model = model or method.shipped_model()
    if model is None and method.learns:
        scans, found = preparing.prepare(material, light=True)
        material = preparing.Material(found.series, found.visits, material.pixels, found.new_discs, None)
        parameters = parameters_of(method, values)
        model = method.train(map(Example, scans), parameters, None, Training(seed=getattr(parameters, "seed", 0)))
    choice = proposing.Choice(proposing.run_of(method, values, model), model, model.card.mappings if model else {})
    answer = proposing.compute(proposing.Task(material, choice, Protocol(), {}, {}, ""))
    by_place = {visit.id: proposal.outline for visit, proposal in zip(visits, answer.proposals, strict=True)}
    return [by_place[place] for place in sorted(by_place)]
