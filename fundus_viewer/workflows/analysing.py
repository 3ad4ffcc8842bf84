"""From files to results: import, propose and export, a series at a time."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fundus_viewer.errors import UserError, explain
from fundus_viewer.importing.folders import Problem
from fundus_viewer.importing.prompt_sheets import read_hints
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Click
from fundus_viewer.methods.registry import parameters_of
from fundus_viewer.progress import Progress, part, silent
from fundus_viewer.study.records import Facts, Series
from fundus_viewer.study.store import Study, is_study
from fundus_viewer.workflows import choosing, cluster, editing, models, proposing
from fundus_viewer.workflows.exporting import TABLES, Export, Exported
from fundus_viewer.workflows.intake import import_images
from fundus_viewer.workflows.output import Output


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


def analyse(source: Path, out: Path, options: Options, progress: Progress = silent) -> Exported:
    """Images go into the study `out/study`, so a second run does only what is missing or has changed."""
    parameters_of(choosing.method_for(options.method, options.model), options.values)
    if not source.exists():
        raise UserError(f"There is nothing at {source}; check the path.")
    own = not is_study(source)
    with (
        cluster.workers(options.workers, options.scheduler) as spread,
        Output(out, TABLES) as output,
        Study(out / "study" if own else source, create=True) as study,
    ):
        editing.withdraw_hints(study)
        problems = (
            import_images(study, source, options.typed, mirror=True, progress=part(progress, 0, 0.1)).problems
            if own
            else []
        )
        whole_series = options.whole_series if options.whole_series is not None else own or study.protocol.whole_series
        if whole_series != study.protocol.whole_series:
            study.set_protocol(whole_series=whole_series)
        everything, export = study.all_series(), Export(study, output, options.reports)
        if everything:
            hints, unknown = _hints(study, options.hints, problems)
            choice = choosing.choose(
                study, everything, options.method, options.values, options.model, part(progress, 0.1, 0.3)
            )
            models.set_typed_mapping(study, choice.run.mapping_key, options.classes)
            choice = proposing.choice_of(study, choice.run)
            for done, (series, failure) in enumerate(_proposed(study, everything, choice, spread), 1):
                if failure is None:
                    unknown += _follow_hints(study, series, choice, hints)
                export.add(series, failure)
                progress(0.3 + 0.7 * done / len(everything), f"Analysed {done:,} of {len(everything):,} series")
            problems += unknown
        return export.finish(problems)


def _proposed(
    study: Study, everything: Sequence[Series], choice: proposing.Choice, spread: cluster.Spread[Any, Any]
) -> Iterator[tuple[Series, str | None]]:
    """Each series, in order, once its proposals are stored; or with the reason why it has none."""
    waiting: deque[tuple[Series, bool, str | None]] = deque()

    def tasks() -> Iterator[proposing.Task]:
        for series in everything:
            try:
                task = None if proposing.is_settled(study, series, choice) else proposing.gather(study, series, choice)
            except (UserError, OSError, MemoryError) as error:
                waiting.append((series, False, explain(error)))
                continue
            waiting.append((series, task is not None, None))
            if task:
                yield task

    for fetch in spread(proposing.compute, tasks()):
        while not waiting[0][1]:
            yield waiting.popleft()[::2]
        series, failure = waiting.popleft()[::2]
        try:
            answer = fetch()
        except Exception as error:  # a bad series never stops the rest
            failure = explain(error)
        else:
            proposing.store(study, answer)
        yield series, failure
    yield from (entry[::2] for entry in waiting)


def _hints(study: Study, sheet: Path | None, failed: list[Problem]) -> tuple[dict[str, list[Click]], list[Problem]]:
    if sheet is None:
        return {}, []
    hints, missing = read_hints(
        sheet, [visit.file for visit in study.all_visits()] + [problem.file for problem in failed]
    )
    unknown = [
        Problem(file, f"{sheet.name} has hints for it, but there is no such image; check the name.") for file in missing
    ]
    return {file: [Click(*hint) for hint in clicks] for file, clicks in hints.items()}, unknown


def _follow_hints(
    study: Study, series: Series, choice: proposing.Choice, hints: Mapping[str, list[Click]]
) -> list[Problem]:
    problems = []
    hinted = [visit for visit in study.visits(series.id) if visit.file in hints] if hints else []
    for visit in hinted:
        try:
            editing.apply_hints(study, visit, hints[visit.file])
        except UserError as error:
            problems.append(Problem(visit.file, f"Its hints were not used. {error}"))
    if hinted:
        proposing.propose(study, series, choice)  # the corrected visits inform the others
    return problems
