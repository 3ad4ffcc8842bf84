"""Run a method over one series: gather from the study, compute anywhere, store the result."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Request
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.methods.registry import find_method, parameters_of
from fundus_viewer.progress import Progress, part, silent
from fundus_viewer.study import history
from fundus_viewer.study.frames import frames_of
from fundus_viewer.study.records import Protocol, Reading, Run, Series, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import DiscStatus, Status
from fundus_viewer.workflows import models, preparing
from fundus_viewer.workflows.outlining import Proposal, Seen, propose_outlines


@dataclass(frozen=True)
class Choice:
    """A method with all that it needs."""

    run: Run
    model: Model | None
    mappings: models.Mappings


@dataclass(frozen=True, repr=False)
class Task:
    """It has no repr, which Dask would log with the patient's name in it."""

    material: preparing.Material
    choice: Choice
    protocol: Protocol
    evidence: dict[int, Array]
    corrected: dict[int, Mask]
    digest: str


@dataclass(frozen=True)
class Answer:
    findings: preparing.Findings
    run: Run
    new_evidence: dict[int, Array]
    proposals: list[Proposal]
    digest: str


def run_of(method: AnyMethod, values: Mapping[str, Any], model: Model | None) -> Run:
    parameters = parameters_of(method, values).model_dump(mode="json")
    return Run(method=method.name, version=method.version, parameters=parameters, model=model.hash if model else None)


def choice_of(study: Study, run: Run) -> Choice:
    """A run that the study has seen before."""
    model = models.of_run(study, run)
    return Choice(study.add_run(run), model, models.mappings(study, run.mapping_key, model))


def digest_of(study: Study, series: Series, choice: Choice) -> str:
    """Of all that people have decided and that the proposals depend on."""
    protocol = study.protocol
    state: list[Any] = [
        choice.run.id,
        choice.mappings.get(series.modality),
        protocol.min_focus_um,
        protocol.whole_series,
    ]
    state += [study.setting("model/disc-unet"), series.modality]
    for visit in study.visits(series.id):
        reading, disc = study.reading(visit, ""), study.disc(visit)
        state += [visit.id, visit.date, visit.scale, visit.ungradable]
        state.append(visit.alignment if visit.alignment and visit.alignment.by_hand else None)
        state.append(reading.drawn if reading else "")
        state.append(disc.id if disc and disc.status is not DiscStatus.PROPOSED else None)
    return hashlib.sha256(repr(state).encode()).hexdigest()


def is_settled(study: Study, series: Series, choice: Choice) -> bool:
    aligned = all(visit.alignment for visit in study.visits(series.id))
    return aligned and series.settled == digest_of(study, series, choice)


def gather(study: Study, series: Series, choice: Choice) -> Task:
    digest, material = digest_of(study, series, choice), preparing.gather(study, series)
    evidence, corrected = {}, {}
    for visit in material.visits:
        if (planes := study.evidence(visit, choice.run.id)) is not None:
            evidence[visit.id] = planes
        if (reading := study.reading(visit, "")) and reading.drawn:
            corrected[visit.id] = study.outline(reading, visit)
    return Task(material, choice, study.protocol, evidence, corrected, digest)


def compute(task: Task, progress: Progress = silent) -> Answer:
    """The whole analysis of one series. It touches no file, so any worker can do it."""
    unseen = [n for n, visit in enumerate(task.material.visits) if visit.id not in task.evidence]
    light = bool(unseen) and find_method(task.choice.run.method).evens_light
    scans, findings = preparing.prepare(task.material, light, part(progress, 0, 0.5))
    answers = ask(task.choice, [scans[n] for n in unseen], part(progress, 0.5, 0.95)) if unseen else []
    new_evidence = {findings.visits[n].id: planes for n, planes in zip(unseen, answers, strict=True)}
    evidence = task.evidence | new_evidence
    frames = frames_of(findings.series, findings.visits)
    seen = [Seen(v, scan, frame, evidence[v.id]) for v, scan, frame in zip(findings.visits, scans, frames, strict=True)]
    proposals = propose_outlines(seen, task.choice.run, task.choice.mappings, task.protocol, task.corrected)
    for visit, proposal in zip(findings.visits, proposals, strict=True):
        if visit.id in findings.new_discs and proposal.peripapillary.any():
            label, masks = findings.new_discs[visit.id]
            masks[1] |= proposal.peripapillary
            findings.new_discs[visit.id] = label.replace(crescent_px=int(np.count_nonzero(masks[1]))), masks
    return Answer(findings, task.choice.run, new_evidence, proposals, task.digest)


def ask(choice: Choice, scans: Sequence[Scan], progress: Progress = silent) -> list[Array]:
    """A method's probabilities as uint8. Whatever goes wrong inside it is reported under its name."""
    method = find_method(choice.run.method)
    request = Request(scans, parameters_of(method, choice.run.parameters), choice.model, progress=progress)
    try:
        answers = [
            np.rint(255 * np.asarray_chkfinite(planes).clip(0, 1)).astype(np.uint8)
            for planes in method.propose(request)
        ]
        if len(answers) != len(scans) or any(planes.ndim != 3 or not 0 < len(planes) < 255 for planes in answers):
            raise ValueError("it must give (planes, rows, columns) for each scan")
    except UserError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"The method {method.name} failed ({type(error).__name__}: {cause}); try another.") from error
    return answers


def store(study: Study, answer: Answer) -> None:
    """The whole series at once, so that no curve is half of one model and half of another."""
    with study.transaction():
        if not preparing.record(study, answer.findings):
            return
        for visit in answer.findings.visits:
            if visit.id in answer.new_evidence:
                study.set_evidence(visit, answer.run.id, answer.new_evidence[visit.id])
        series = study.change(answer.findings.series, run=answer.run.id, settled=answer.digest, log=False)
        store_proposals(study, series, answer.run, answer.proposals)


def store_proposals(study: Study, series: Series, run: Run, proposals: Sequence[Proposal]) -> None:
    with study.transaction():
        visits: list[Visit] = study.visits(series.id)
        for visit, frame, proposal in zip(visits, frames_of(series, visits), proposals, strict=True):
            reading = Reading(
                visit=visit.id,
                reader=run.method,
                status=Status.PROPOSED,
                action="propose",
                run=run.id,
                classes=proposal.classes,
                frame=frame,
                flags=proposal.flags,
                doubt=proposal.doubt,
            )
            history.propose(study, visit, reading, proposal.outline)


def propose(study: Study, series: Series, choice: Choice, progress: Progress = silent) -> None:
    series = study.series(series.id)
    if not is_settled(study, series, choice):
        store(study, compute(gather(study, series, choice), progress))
