"""From files to results: import, analyse and export, a series at a time."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fundus_viewer.errors import UserError, explain
from fundus_viewer.execution import cluster
from fundus_viewer.importing.folders import Problem
from fundus_viewer.learning.model import Model
from fundus_viewer.methods.registry import parameters_of
from fundus_viewer.progress import Progress, part, silent
from fundus_viewer.study.changes import set_protocol
from fundus_viewer.study.derived import Purpose
from fundus_viewer.study.records import Facts, Series
from fundus_viewer.study.store import Study, is_study
from fundus_viewer.workflows.analysis import choosing, renew, runs
from fundus_viewer.workflows.analysis.pipeline import Task
from fundus_viewer.workflows.export.exporter import TABLES, Export, Exported
from fundus_viewer.workflows.export.output_folder import Output
from fundus_viewer.workflows.ingest.importer import Imported, import_images
from fundus_viewer.workflows.review import hints, mapping


@dataclass(frozen=True)
class Options:
    method: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
    model: Model | None = None
    classes: tuple[int, ...] | None = None
    """The classes to take as lesion, in every modality."""
    hints: Path | None = None
    typed: Facts = field(default_factory=Facts)
    whole_series: bool | None = None
    """None leaves a study's own setting, which is on in a new one."""
    reports: bool = True
    workers: int | None = None
    scheduler: str | None = None
    waiting: Callable[[str], None] = lambda _: None
    """It is told what the analysis is waiting for."""


def analyse(source: Path, out: Path, options: Options, progress: Progress = silent) -> Exported:
    """Images go into the study `out/study`, so a second run does only what is missing or has changed."""
    parameters_of(runs.method_for(options.method, options.model), options.values)
    if not source.exists():
        raise UserError(f"There is nothing at {source}; check the path.")
    in_place = is_study(source)
    with (
        cluster.workers(options.workers, options.scheduler, options.waiting) as spread,
        Output(out, TABLES, options.waiting) as output,
        Study(source if in_place else out / "study", create=True) as study,
    ):
        imported = Imported()
        if not in_place:
            imported = import_images(study, source, options.typed, mirror=True, progress=part(progress, 0, 0.1))
        everything = study.all_series()
        if everything and not (in_place or imported.added or imported.known):
            return Exported(0, [], imported.problems, imported.skipped)  # the earlier results stay as they are

        clicks, problems = hints.read(study, options.hints, imported.problems)
        if everything:
            _apply_options(study, everything, options, in_place, part(progress, 0.1, 0.3))
        export = Export(study, output, options.reports)
        failures = {}
        for done, (series, failure) in enumerate(_renewed(study, everything, spread, bool(options.scheduler)), 1):
            if failure is None:
                problems += hints.follow(study, series, clicks)
                export.add(series)
            else:
                failures[series.id] = failure
            progress(0.3 + 0.7 * done / len(everything), f"Analysed {done:,} of {len(everything):,} series")
        problems = imported.problems + problems
        if everything and len(failures) == len(everything) and output.holds_results:
            choosing.restore(study, everything)
            problems += [Problem(visit.file, failures[visit.series]) for visit in study.all_visits()]
            return Exported(0, [], problems, imported.skipped)  # likewise
        for series in (series for series in everything if series.id in failures):
            export.add(series, failures[series.id])
        return export.finish(problems, imported.skipped)


def _apply_options(
    study: Study, series: Sequence[Series], options: Options, in_place: bool, progress: Progress
) -> None:
    run = choosing.choose(study, series, options.method, options.values, options.model, progress)
    usual = study.protocol.whole_series if in_place else True
    with study.transaction():
        set_protocol(study, whole_series=usual if options.whole_series is None else options.whole_series)
        choosing.adopt(study, series, run)
        mapping.set_typed(study, runs.ready(study, run).run, options.classes)
        hints.withdraw(study)


class _Waiting(NamedTuple):
    series: Series
    computing: bool
    failure: str | None = None
    follows_sibling: bool = False
    """Whether the task of another series of its eye computes it too."""


def _renewed(
    study: Study, everything: Sequence[Series], spread: cluster.Spread[Any, Any], sends: bool
) -> Iterator[tuple[Series, str | None]]:
    """Each series, in order, once it is up to date; or with the reason why it is not."""
    waiting: deque[_Waiting] = deque()
    eyes_under_way: set[object] = set()

    def tasks() -> Iterator[Task]:
        for series in everything:
            if series.eye and (series.patient, series.eye) in eyes_under_way:
                waiting.append(_Waiting(series, False, follows_sibling=True))
                continue
            try:
                task = None if renew.is_up_to_date(study, series.id) else renew.gather(study, series.id, sends)
            except (UserError, OSError, MemoryError) as error:
                waiting.append(_Waiting(series, False, explain(error)))
                continue
            waiting.append(_Waiting(series, task is not None))
            if task:
                eyes_under_way.add((series.patient, series.eye))
                yield task

    def outcome(entry: _Waiting) -> tuple[Series, str | None]:
        number = entry.series.id
        return entry.series, renew.renew_each(study, [number]).get(number) if entry.follows_sibling else entry.failure

    for fetch in spread(renew.compute, tasks()):
        while not (entry := waiting.popleft()).computing:
            yield outcome(entry)
        try:
            derived = fetch()
        except Exception as error:  # a bad series never stops the rest
            yield entry.series, explain(error)
        else:
            study.keep_derived(derived, Purpose.RESULT)
            yield entry.series, None
    yield from map(outcome, waiting)
