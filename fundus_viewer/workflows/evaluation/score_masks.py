"""Score one folder of masks against another."""

from pathlib import Path

from fundus_viewer.errors import UserError, explain
from fundus_viewer.importing.folders import Problem
from fundus_viewer.importing.mask_folders import MaskFolder
from fundus_viewer.importing.pictures import read_mask
from fundus_viewer.measures.overlap import Overlap, overlap
from fundus_viewer.reports.tables import write_table


def evaluate(predicted: Path, truth: Path, out: Path | None = None) -> tuple[dict[str, Overlap], list[Problem]]:
    """Score every true mask. One with no prediction is a problem, so that it cannot flatter the mean unseen."""
    predictions = MaskFolder(predicted)
    truths = MaskFolder(truth)
    scores = {}
    problems = []
    for file in truths.files:
        try:
            values = read_mask(truth / file)
            if (found := predictions.read(file, values.shape)) is None:
                raise UserError(f"There is no predicted mask for it in {predicted}.")
            scores[file] = overlap(found.outline, values == 255, values == 128)
        except (UserError, OSError) as error:
            problems.append(Problem(file, explain(error)))
    if out and scores:
        columns = ("file", *Overlap._fields)
        if out.exists() and out.stat().st_size and not out.read_bytes().startswith(",".join(columns).encode()):
            raise UserError(f"{out} exists and is no table of scores; choose another name.")
        out.parent.mkdir(parents=True, exist_ok=True)
        write_table(out, columns, ({"file": file, **score._asdict()} for file, score in scores.items()))
    return scores, problems
