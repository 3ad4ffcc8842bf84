"""Where the product keeps what the user has not given a place."""

import hashlib
from pathlib import Path

import platformdirs

from fundus_viewer.simulation.folders import write_series
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.export.output_folder import safe_name
from fundus_viewer.workflows.ingest.importer import import_images


def study_for(images: Path) -> Path:
    """The same folder of images always leads to the same study. The images' own folder is only read."""
    place = images.resolve()
    code = hashlib.sha256(bytes(place)).hexdigest()[:6]
    return platformdirs.user_documents_path() / "Fundus Viewer" / f"{safe_name(place.name)[:60]} {code}"


def demo_images() -> Path:
    folder = platformdirs.user_cache_path("fundus-viewer") / "demo" / "images"
    if not (folder / ".complete").exists():
        write_series(folder)
        (folder / ".complete").touch()
    return folder


def demo_study(images: Path) -> Path:
    with Study(images.with_name("Demo"), create=True) as study:
        import_images(study, images)
        return study.folder
