"""What a study has for a method to learn from, in counts and pictures."""

from dataclasses import dataclass

from fundus_viewer.arrays import Array
from fundus_viewer.imaging.display import outlined
from fundus_viewer.methods import Target
from fundus_viewer.study.packing import PackedMask
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.review.corrections import plain_scan
from fundus_viewer.workflows.training import dataset

MOST_PICTURES = 12
PICTURE_PX = 300


@dataclass(frozen=True)
class Overview:
    labels: int
    corrected: int
    """Labels that a reader made or changed. The others are proposals that were only signed."""
    from_boxes: int
    patients: int
    pictures: list[tuple[str, Array]]
    """Some of the labels, each with the name of its visit."""


def overview(study: Study, target: Target) -> Overview:
    """The pictures are of corrections first, and then of the images that came in last. A blind reader gets none."""
    labelled = dataset.labelled_images(study, target)
    in_order = sorted(labelled, key=lambda one: (one.changed, one.visit.id), reverse=True)
    shown = in_order[:MOST_PICTURES] if study.grader is None else []
    return Overview(
        labels=len(labelled),
        corrected=sum(one.changed for one in labelled),
        from_boxes=sum(not one.exact for one in labelled),
        patients=len({one.series.patient for one in labelled}),
        pictures=[(dataset.name_of(study, one), _picture(study, one)) for one in shown],
    )


def _picture(study: Study, one: dataset.LabelledImage) -> Array:
    assert isinstance(one.label, PackedMask)
    return outlined(plain_scan(study, one.visit), PICTURE_PX, one.label.unpacked())
