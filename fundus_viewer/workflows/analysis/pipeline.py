"""The whole analysis of one series. It touches no study, so any process can do it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from fundus_viewer.execution.threads import in_threads
from fundus_viewer.measures.series import AnswerKey, Disc, Link, OctResult
from fundus_viewer.progress import Progress, part, silent
from fundus_viewer.study.derived import Computed, Derived, NotComputed, Stored
from fundus_viewer.study.history import Version
from fundus_viewer.study.series_records import SeriesRecords
from fundus_viewer.workflows.analysis.eye import LinkedEye, Member
from fundus_viewer.workflows.analysis.findings import Answer, Findings, Images, Volumes
from fundus_viewer.workflows.analysis.layout import Layout, lay_out
from fundus_viewer.workflows.analysis.ordering import OwnSize, check_order
from fundus_viewer.workflows.analysis.outlines import Rules, own_size
from fundus_viewer.workflows.analysis.proposals import Proposer
from fundus_viewer.workflows.analysis.runs import ReadyRun


@dataclass(frozen=True, repr=False)
class Task:
    """It has no repr, which Dask would log with the patient's name in it."""

    records: SeriesRecords
    run: ReadyRun
    disc_run: ReadyRun
    derived: Derived
    images: Images | None = None
    volumes: Volumes | None = None
    siblings: tuple[tuple[SeriesRecords, ReadyRun], ...] = ()
    """The eye's other series, each with its own run."""

    @property
    def rules(self) -> Rules:
        join_previous = bool(self.run.run.parameters.get("join_previous"))
        return Rules(self.records.series.modality, self.run.mappings, self.records.settings.protocol, join_previous)


@dataclass
class Analysis:
    """By visit. It is filled in this order, and stops at the first step that is not stored and may not be computed."""

    octs: dict[int, OctResult] = field(default_factory=dict)
    discs: dict[int, Disc] = field(default_factory=dict)
    layout: Layout | None = None
    links: tuple[Link, ...] = ()
    answers: dict[int, AnswerKey] = field(default_factory=dict)
    sizes: dict[int, OwnSize] = field(default_factory=dict)
    proposals: dict[int, Version] = field(default_factory=dict)
    crescents_px: dict[int, int | None] = field(default_factory=dict)
    complete: bool = False


def analyse(task: Task, progress: Progress = silent) -> Analysis:
    """The series of one eye rest on each other, so where it may compute it completes them all."""
    analysis = Analysis()
    with suppress(NotComputed):
        _fill(analysis, task, progress)
    return analysis


def _fill(analysis: Analysis, task: Task, progress: Progress) -> None:
    tasks = [task, *(replace(task, records=records, run=run, siblings=()) for records, run in task.siblings)]
    shares = [part(progress, n / len(tasks), (n + 1) / len(tasks)) for n in range(len(tasks))]
    analyses = [analysis, *(Analysis() for _ in task.siblings)]
    members = [_by_itself(*each) for each in zip(analyses, tasks, shares, strict=True)]
    eye = LinkedEye(members)
    wanted = len(tasks) if task.derived.may_compute else 1
    for one, own_task, member in list(zip(analyses, tasks, members, strict=True))[:wanted]:
        _within_eye(one, own_task, member, eye, shares[-1])


def _by_itself(analysis: Analysis, task: Task, progress: Progress) -> Member:
    findings = Findings(task.records, task.derived, task.disc_run, task.images, progress, task.volumes)
    layout = lay_out(findings)
    if layout.fixed and not task.siblings:
        analysis.layout = layout
    analysis.octs = {visit: OctResult(stored.key, stored.value) for visit, stored in findings.oct_views.items()}
    analysis.discs = findings.discs
    answers = findings.answers(task.run, layout.frames)
    sizes = _own_sizes(findings, answers, task.rules)

    # Only now can the reference be seen to be out of order. A reader's strokes never move it.
    order = check_order(task.records, layout, sizes)
    if layout.basis.reference in order.flags and order.decided and not layout.fixed:
        layout = lay_out(findings, barred=order.flags)
        answers = findings.answers(task.run, layout.frames)
        sizes = _own_sizes(findings, answers, task.rules)
    return Member(findings, layout, answers, sizes)


def _within_eye(analysis: Analysis, task: Task, member: Member, eye: LinkedEye, progress: Progress) -> None:
    layout = eye.layout(member)
    analysis.layout = layout
    analysis.links = eye.links(member)
    analysis.answers = {visit: AnswerKey(answer.key, task.run.run) for visit, answer in member.answers.items()}
    analysis.sizes = member.sizes

    member.findings.progress = progress
    joinable = _joinable(task.records, layout, member.sizes)
    proposer = Proposer(
        member.findings, layout, member.answers, joinable, task.run.run, task.rules, eye.infrared(member)
    )
    proposals = proposer.proposals()
    for visit, proposal in proposals.items():
        assert proposal.mask is not None
        analysis.proposals[visit] = Version(proposal.value.outline, proposal.mask)
    analysis.crescents_px = proposer.crescents(proposals)
    analysis.complete = True


def _own_sizes(findings: Findings, answers: Mapping[int, Stored[Answer]], rules: Rules) -> dict[int, OwnSize]:
    classes = {visit: rules.classes(answer.value.planes) for visit, answer in answers.items()}

    def measure(visit: int) -> Computed[OwnSize]:
        return Computed(
            own_size(answers[visit].unpacked(), findings.field(visit), findings.zone(visit), classes[visit])
        )

    inputs = {visit: (answer.key, findings.discs[visit].key, classes[visit]) for visit, answer in answers.items()}
    found = findings.derived.each(OwnSize, inputs, lambda visits: in_threads(measure, visits))
    return {visit: stored.value for visit, stored in found.items()}


def _joinable(records: SeriesRecords, layout: Layout, sizes: Mapping[int, OwnSize]) -> list[int]:
    """The visits that have passed the checks without each other's help."""
    corrected = {visit: OwnSize.of(reading.outline) for visit, reading in records.corrections.items()}
    order = check_order(records, layout, {**sizes, **corrected})
    if not order.decided:
        return []
    sound = [
        visit for visit, placement in layout.placements.items() if placement.frame.matrix and not placement.doubted
    ]
    return [visit for visit in sound if visit not in order.flags and not records.visits[visit].ungradable]
