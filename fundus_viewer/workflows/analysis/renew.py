"""Bring a series' derived results up to date: gather from the study, compute anywhere, store what is new."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from fundus_viewer.arrays import Pixels
from fundus_viewer.errors import UserError, explain
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.measures.series import OctView
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.study.derived import Derived, Purpose, key_of
from fundus_viewer.study.records import Run
from fundus_viewer.study.series_records import SeriesRecords
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import runs
from fundus_viewer.workflows.analysis.findings import Findings, oct_inputs
from fundus_viewer.workflows.analysis.layout import lay_out
from fundus_viewer.workflows.analysis.pipeline import Task, analyse


@dataclass(frozen=True, repr=False)
class ImagesInMemory:
    by_hash: dict[str, Pixels]

    def read(self, name: str) -> Pixels:
        return self.by_hash[name]


@dataclass(frozen=True, repr=False)
class VolumesInMemory:
    by_hash: dict[str, bytes]

    def content(self, name: str) -> bytes:
        return self.by_hash[name]


def task_for(study: Study, records: SeriesRecords, to_compute: bool, look: Run | None = None) -> Task:
    """It has no images. `look` is another run than the series' own."""
    run = runs.ready(study, look) if look else runs.run_for(study, records.series)
    siblings = []
    for sibling in records.siblings:
        with suppress(UserError):  # a series whose method is gone holds up no other
            siblings.append((sibling, runs.run_for(study, sibling.series)))
    return Task(records, run, runs.disc_run_for(study), study.derived(records, to_compute), siblings=tuple(siblings))


def _on_disk(task: Task, study: Study) -> Task:
    return replace(task, images=study.pixels, volumes=study.volumes)


def is_up_to_date(study: Study, series: int) -> bool:
    """False too where its method or its model is gone."""
    try:
        with study.snapshot():
            records = study.records(series)
            return not records.visits or analyse(task_for(study, records, to_compute=False)).complete
    except UserError:
        return False


def gather(study: Study, series: int, to_send: bool = False) -> Task:
    """With `to_send` it holds the images themselves, for a worker that shares no disk."""
    with study.snapshot():
        task = task_for(study, study.records(series), to_compute=True)
    if not to_send:
        return _on_disk(task, study)
    eye = task.records, *task.records.siblings
    names = [visit.pixels for records in eye for visit in records.visits.values()]
    unseen = [
        inputs[0]
        for records in eye
        for visit, inputs in oct_inputs(records).items()
        if (visit, key_of(OctView, inputs)) not in task.derived.entries
    ]
    return replace(
        task,
        images=ImagesInMemory(dict(zip(names, in_threads(study.pixels.read, names), strict=True))),
        volumes=VolumesInMemory({name: study.volumes.content(name) for name in unseen}),
    )


def compute(task: Task, progress: Progress = silent) -> Derived:
    """What is to be stored."""
    analyse(task, progress)
    derived = task.derived
    return replace(derived, entries={key: derived.entries[key] for key in derived.used})


def renew(
    study: Study, series: int, progress: Progress = silent, look: Run | None = None, quickly: bool = False
) -> bool:
    """Whether the series is now up to date.

    With `quickly` no image is read and no method is run, which does for most changes of a fact or an outline.
    """
    with study.snapshot():
        records = study.records(series)
        if not records.visits:
            return True
        task = task_for(study, records, to_compute=True, look=look)
    complete = analyse(task if quickly else _on_disk(task, study), progress).complete
    if complete and look:
        _keep_look(study, records, task.derived)
    elif complete:
        study.keep_derived(task.derived, Purpose.RESULT)
    return complete


def _keep_look(study: Study, records: SeriesRecords, derived: Derived) -> None:
    """An earlier look may have been adopted since, and what the results now use must stay."""
    with suppress(UserError):
        present = task_for(study, records, to_compute=False)
        analyse(present)
        derived.used |= present.derived.used & derived.entries.keys()
    study.keep_derived(derived, Purpose.LOOK)


def renew_each(study: Study, series: Sequence[int], progress: Progress = silent) -> dict[int, str]:
    """Those that need it. One that fails stops no other; the result says why, by series."""
    failures = {}
    for n, number in enumerate(each(series, progress, "Outlining")):
        try:
            if not is_up_to_date(study, number):
                renew(study, number, part(progress, n / len(series), (n + 1) / len(series)))
        except (UserError, OSError) as error:
            failures[number] = explain(error)
    return failures


def prepared_scans(study: Study, series: int) -> dict[int, Scan]:
    """By visit, with the light evened out: what a method learns from, or is compared on."""
    with study.snapshot():
        records = study.records(series)
        derived = study.derived(records, to_compute=True)
    findings = Findings(records, derived, runs.disc_run_for(study), study.pixels, volumes=study.volumes)
    scans = findings.prepared_scans(lay_out(findings).frames, light=True)
    if derived.new:
        _keep_look(study, records, derived)
    return scans
