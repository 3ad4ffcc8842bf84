"""The long work that the window hands to a child process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.basics import eight_bit
from fundus_viewer.imaging.display import as_rgb, fitted
from fundus_viewer.imaging.field import BAR_ROWS, export_side
from fundus_viewer.importing.folders import Problem, find_input
from fundus_viewer.importing.settling import Settled
from fundus_viewer.learning.training import Training
from fundus_viewer.methods.registry import find_method
from fundus_viewer.progress import Progress, each, part
from fundus_viewer.study.records import Facts, Series
from fundus_viewer.study.store import Study
from fundus_viewer.workflows import choosing, exporting, intake, lessons, models, proposing, training

R = TypeVar("R")


def in_study(folder: Path, reader: str, function: Callable[..., R], *arguments: Any, **callbacks: Any) -> R:
    with Study(folder, reader) as study:
        return function(study, *arguments, **callbacks)


@dataclass(frozen=True)
class Arrival:
    """An image that the study lacks, for the import preview."""

    file: str
    settled: Settled
    thumbnail: Array
    bar: Array | None


@dataclass(frozen=True)
class Preview:
    arrivals: list[Arrival]
    known: dict[str, Facts]
    problems: list[Problem]


def preview(study: Study | None, path: Path, progress: Progress) -> Preview:
    result, source = Preview([], {}, []), find_input(path)
    files = set(source.files)
    for found in intake.read_input(source, Facts(), study, progress):
        if isinstance(found, Problem):
            result.problems.append(found)
        elif study and (earlier := intake.earlier_visit(study, found, files, mirror=False)) and earlier.series:
            result.known[found.visit.file] = found.settled.facts
        else:
            pixels = study.pixels.read(found.visit.pixels) if study and found.pixels is None else found.pixels
            assert pixels is not None
            image = eight_bit(pixels)
            side = export_side(image)
            bar = image[side:, : max(side // 2, 400)].copy() if side and len(image) == side + BAR_ROWS else None
            result.arrivals.append(Arrival(found.visit.file, found.settled, as_rgb(fitted(image, 96)), bar))
    return result


def present_choice(study: Study, series: Series) -> proposing.Choice | None:
    """What the series' proposals should come from now; None if no method has run on it."""
    if locked := study.protocol.locked:
        return proposing.choice_of(study, locked)
    if series.run is None:
        return None
    run = study.run(series.run)
    if study.setting(f"model/{run.method}") is not None and (model := models.in_use(study, run.method)):
        run = run.replace(model=model.hash)
    return proposing.choice_of(study, run)


def is_up_to_date(study: Study, series: Series) -> bool:
    choice = present_choice(study, series)
    return choice is not None and proposing.is_settled(study, series, choice)


def update(study: Study, series: Series, progress: Progress) -> None:
    """Bring the proposals up to date with the reader's work, or make the first ones."""
    choice = present_choice(study, series) or choosing.choose(study, [series], progress=progress)
    proposing.propose(study, series, choice, progress)


def update_all(study: Study, unread_too: bool, progress: Progress) -> None:
    everything = [series for series in study.all_series() if unread_too or series.run]
    failures = []
    for n, series in enumerate(each(everything, progress, "Outlining")):
        try:
            update(study, series, part(progress, n / len(everything), (n + 1) / len(everything)))
        except (UserError, OSError) as error:
            failures.append(f"{series.title} was passed over. {error}")
    if failures:
        raise UserError(failures[0])


def run_method(study: Study, series: Series, name: str, values: Mapping[str, Any], progress: Progress) -> None:
    share = 0.8 if find_method(name).learns and models.in_use(study, name) is None else 0
    choice = choosing.choose(study, [series], name, values, progress=part(progress, 0, share))
    proposing.propose(study, series, choice, part(progress, share, 1))


def export(
    study: Study, folder: Path, pseudonymise: bool, grader: str | None, progress: Progress
) -> exporting.Exported:
    update_all(study, True, part(progress, 0, 0.5))
    return exporting.export(study, folder, True, pseudonymise, grader, part(progress, 0.5, 1))


def fine_tune(
    study: Study, name: str, series: int | None, progress: Progress, on_loss: Callable[[float], None]
) -> training.Trained:
    method = find_method(name)
    start, taught = training.present_model(study, method, series), lessons.in_study(study, method.target)
    if start is None:
        raise UserError(f"There is no {method.title} to fine-tune yet; run it on an eye first.")
    return training.train_on_labels(study, method, taught, start, {}, Training(progress=progress, on_loss=on_loss))


def train_on_study(study: Study, name: str, progress: Progress, on_loss: Callable[[float], None]) -> training.Trained:
    return training.train_without_labels(
        study, find_method(name), None, {}, Training(progress=progress, on_loss=on_loss)
    )
