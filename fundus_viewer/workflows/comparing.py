"""Every method's outline of one visit."""

from typing import NamedTuple

from fundus_viewer.arrays import Mask
from fundus_viewer.errors import explain
from fundus_viewer.methods.registry import atrophy_methods
from fundus_viewer.progress import Progress, part, silent
from fundus_viewer.study import history
from fundus_viewer.study.records import Run, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.workflows import choosing, preparing
from fundus_viewer.workflows.outlining import Seen, propose_outlines
from fundus_viewer.workflows.proposing import ask


class Candidate(NamedTuple):
    """One method's outline of a visit, or why it has none."""

    title: str
    run: Run | None
    outline: Mask | None
    failure: str = ""


def candidates(study: Study, visit: Visit, progress: Progress = silent) -> list[Candidate]:
    """Every method's outline of one visit, from that visit alone. No reading changes."""
    scan = preparing.prepared_scans(study, study.series(visit.series), light=True)[visit.id]
    series, frame = study.series(visit.series), history.frame_of(study, visit)
    methods, found = atrophy_methods(), []
    for n, method in enumerate(methods):
        step = part(lambda done, _, title=method.title: progress(done, title), n / len(methods), (n + 1) / len(methods))  # type: ignore[misc]
        try:
            choice = choosing.choose(study, [series], method.name, progress=step)
            seen = Seen(visit, scan, frame, ask(choice, [scan], step)[0])
            (proposal,) = propose_outlines([seen], choice.run, choice.mappings, study.protocol, {})
            found.append(Candidate(method.title, choice.run, proposal.outline))
        except Exception as error:  # one method's fault takes no other down
            found.append(Candidate(method.title, None, None, explain(error)))
    return found
