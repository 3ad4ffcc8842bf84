"""Export what another computer needs to train a model, without identifiers."""

from pathlib import Path

import numpy as np

from fundus_viewer.errors import UserError
from fundus_viewer.imaging.basics import eight_bit
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.reports.tables import Row
from fundus_viewer.study.files import as_png, mask_png
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.export.output_folder import Output
from fundus_viewer.workflows.export.pseudonyms import file_code
from fundus_viewer.workflows.training import dataset
from fundus_viewer.workflows.training.acceptance import split_for
from fundus_viewer.workflows.training.train import present_model


def export_job(study: Study, method: AnyMethod, folder: Path, progress: Progress = silent) -> str:
    """Write the training side's images and labels, and give the command that trains on them.

    The held-out patients stay here, to judge the model when it comes back.
    """
    start = present_model(study, method)
    labelled = dataset.labelled_images(study, method.target)
    if not (labelled and start and method.shipped_model()):
        raise UserError("A training job needs corrections or disc labels, and the atrophy or disc network.")
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} holds other files, which may name patients; choose a new or empty folder.")
    chosen = split_for(study, method, start, labelled, start.card.seen).train
    by_code = {file_code(study, study.patient(one.series.patient), one.visit): one for one in chosen}
    codes = sorted(by_code)  # not in the order of the names
    examples = dataset.examples(study, method, [by_code[code] for code in codes])
    command = f"fundus-viewer train {method.target} . --masks masks --model start.safetensors --out trained.safetensors"
    with Output(folder, ()) as output:
        for file, example in zip(each(codes, progress, "Exporting"), examples, strict=True):
            assert example.outline is not None
            field = example.scan.field
            pixels = np.where(np.atleast_3d(field.mask), np.atleast_3d(eight_bit(example.scan.pixels)), 0)[field.box]
            files = {file: as_png(pixels.squeeze()), f"masks/{file}": mask_png(example.outline[field.box].copy())}
            row: Row = {"file": file, "patient": file.partition("/")[0], "modality": example.scan.modality}
            output.write(file, files, {"visits.csv": [row]})
        # The card carries what the job holds, so that the model that comes back is never judged on it.
        seen = tuple(sorted({*start.card.seen, *(one.fingerprint for one in chosen)}))
        notes = f"Run this in this folder, then import trained.safetensors in the Train workspace:\n\n{command}\n"
        files = {"start.safetensors": start.described(seen=seen).to_bytes(), "README.txt": notes.encode()}
        output.write("job", files, {})
        output.finish({"visits.csv": ("file", "patient", "modality")})
    return command
