"""Say which of a method's classes are lesion."""

from collections.abc import Sequence

from fundus_viewer.study.changes import changing
from fundus_viewer.study.records import Run, Series
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Modality
from fundus_viewer.workflows.analysis import choosing, runs


def map_classes(study: Study, series: Series, chosen: Run, classes: Sequence[int], count: int) -> None:
    """For the run's model and this modality, in every eye. The series adopts the run.

    Without a model the number of classes can vary, so they are counted from the end where lesion lies.
    """
    run = runs.ready(study, chosen).run
    from_brightest = run.model is None and series.modality is not Modality.FAF
    mapped = tuple(number - count if from_brightest else number for number in classes)
    with study.transaction():
        set_typed(study, run, None)
        with changing(study, "classes were mapped to lesion") as change:
            choosing.adopt_in(change, [series], chosen)
            made = study.settings.mappings
            own = made.get(run.mapping_key, {}) | {series.modality: mapped}
            change.update(study.settings, mappings=made | {run.mapping_key: own})


def set_typed(study: Study, run: Run, classes: tuple[int, ...] | None) -> None:
    """The mapping of `--map`. It holds for every modality, until the next analysis or a reader's own mapping."""
    with changing(study, "classes were mapped to lesion", undoable=False) as change:
        others = {key: typed for key, typed in study.settings.typed_mappings.items() if key != run.mapping_key}
        change.update(study.settings, typed_mappings=others | {run.mapping_key: classes} if classes else others)
