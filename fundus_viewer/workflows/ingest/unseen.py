"""The visits that a watched folder brought in, until a reader has looked at them."""

from collections import defaultdict
from collections.abc import Sequence

from fundus_viewer.study.store import Study


def mark_unseen(study: Study, visits: Sequence[int]) -> None:
    with study.transaction():
        study.note(unseen=(*study.notes.unseen, *visits))


def mark_seen(study: Study, visit: int) -> None:
    """Those that have been deleted are dropped too."""
    with study.transaction():
        study.note(unseen=[other for other in study.notes.unseen if other != visit and study.find_visit(other)])


def unseen_by_series(study: Study) -> dict[int, list[int]]:
    found = defaultdict(list)
    for visit in filter(None, map(study.find_visit, study.notes.unseen)):
        found[visit.series].append(visit.id)
    return dict(found)
