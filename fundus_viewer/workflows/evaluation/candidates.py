"""Every method's outline of one visit."""

from typing import NamedTuple

from fundus_viewer.arrays import Mask
from fundus_viewer.errors import explain
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.methods.registry import atrophy_methods
from fundus_viewer.progress import Progress, part, silent
from fundus_viewer.study.records import Run, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import choosing, renew, runs
from fundus_viewer.workflows.analysis.outlines import AnsweredVisit, Rules, propose_outlines


class Candidate(NamedTuple):
    """One method's outline of a visit, or why it has none."""

    title: str
    run: Run | None
    outline: Mask | None
    failure: str = ""


def candidates(study: Study, visit: Visit, progress: Progress = silent) -> list[Candidate]:
    """Each without the steadying. No result changes."""
    scans = renew.prepared_scans(study, visit.series)
    methods = atrophy_methods()
    found = []
    for n, method in enumerate(methods):
        step = _under_title(method.title, part(progress, n / len(methods), (n + 1) / len(methods)))
        try:
            found.append(_candidate(study, visit, scans, method.name, step))
        except Exception as error:  # one method's fault takes no other down
            found.append(Candidate(method.title, None, None, explain(error)))
    return found


def _under_title(title: str, progress: Progress) -> Progress:
    return lambda done, _: progress(done, title)


def _candidate(study: Study, visit: Visit, scans: dict[int, Scan], name: str, progress: Progress) -> Candidate:
    series = study.series(visit.series)
    run = runs.ready(study, choosing.choose(study, [series], name, progress=progress))
    asked = scans if run.method.whole_series else {visit.id: scans[visit.id]}
    answers = dict(zip(asked, run.ask(list(asked.values()), progress), strict=True))
    rules = Rules(series.modality, run.mappings, study.protocol)
    (proposed,) = propose_outlines([AnsweredVisit.of(scans[visit.id], answers[visit.id])], rules)
    return Candidate(run.method.title, run.run, proposed.outline)
