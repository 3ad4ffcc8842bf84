"""Put a visit in its series, and keep the series' reference and alignments true."""

import numpy as np

from fundus_viewer.study import history
from fundus_viewer.study.frames import move
from fundus_viewer.study.records import IDENTITY, Alignment, Facts, Series, Visit, as_matrix
from fundus_viewer.study.store import Study

HINTS = "hints file"
"""The reader's name on corrections that came from `--hints`."""


def facts_of(study: Study, visit: Visit) -> Facts:
    series = study.series(visit.series)
    return Facts(patient=series.patient, eye=series.eye, modality=series.modality, date=visit.date, scale=visit.scale)


def place(study: Study, visit: Visit, facts: Facts) -> Visit:
    """Give a visit these facts. Another patient, eye or modality moves it, with its readings."""
    assert facts.patient and facts.modality
    with study.transaction():
        old = facts_of(study, visit) if visit.series else Facts()
        series = visit.series
        if (old.patient, old.eye, old.modality) != (facts.patient, facts.eye, facts.modality):
            if series:
                withdraw(study, visit)
            if old.modality != facts.modality:
                study.database.rows("DELETE FROM evidence WHERE visit = ?", visit.id)
            series = study.series_for(facts.patient, facts.eye, facts.modality).id
        visit = study.change(visit, series=series, date=facts.date, scale=facts.scale, log=old.patient is not None)
        if old.patient is not None:
            history.remeasure(study, series)
        return visit


def withdraw(study: Study, visit: Visit) -> None:
    """Take a visit out of its series. It stays in the study, with its history."""
    with study.transaction():
        series = study.series(visit.series)
        others = [other for other in study.visits(series.id) if other.id != visit.id]
        if series.reference == visit.id:
            heir = next((other for other in others if other.transform is not None), others[0] if others else None)
            rebase(study, series, heir)
        study.change(visit, series=0, alignment=None)
        history.remeasure(study, series.id)


def rebase(study: Study, series: Series, reference: Visit | None) -> None:
    """Make another visit the reference, and carry alignments and landmarks over to its frame."""
    to_new = reference.transform if reference else None
    for visit in study.visits(series.id):
        alignment = None
        if reference and visit.id == reference.id:
            alignment = Alignment(matrix=IDENTITY)
        elif to_new is not None and visit.alignment and visit.transform is not None:
            alignment = visit.alignment.replace(matrix=as_matrix(visit.transform @ np.linalg.inv(to_new)))
        study.change(visit, alignment=alignment)
    if to_new is None:
        study.change(series, reference=reference and reference.id, fovea=None, fovea_by_hand=False, divider=None)
    else:
        line = series.divider and tuple(move(to_new, end) for end in series.divider)
        study.change(
            series,
            reference=reference and reference.id,
            fovea=series.fovea and move(to_new, series.fovea),
            divider=line,
        )
