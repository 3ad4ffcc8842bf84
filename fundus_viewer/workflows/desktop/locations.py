"""Where the product keeps what the user has not given a place."""

from pathlib import Path

import platformdirs

from fundus_viewer.progress import Progress, part, silent
from fundus_viewer.study.store import Study


def clinic_study() -> Path:
    """Where images go until the reader opens or starts another study."""
    return platformdirs.user_documents_path() / "Fundus Viewer" / "Clinic"


def is_demo(study: Path) -> bool:
    """The demonstration lies where the system may clear it away."""
    return study.resolve().is_relative_to(platformdirs.user_cache_path("fundus-viewer").resolve())


def demo_images() -> Path:
    from fundus_viewer.simulation.demo import write_demo

    folder = platformdirs.user_cache_path("fundus-viewer") / "simulated eye" / "images"
    if not (folder / ".complete").exists():
        write_demo(folder)
        (folder / ".complete").touch()
    return folder


def demo_study(_: None = None, progress: Progress = silent) -> Path:
    """It takes what a window's runner gives to work that has no study."""
    from fundus_viewer.workflows.ingest.importer import import_images

    progress(0, "Simulating an eye")
    images = demo_images()
    with Study(images.with_name("Demo"), create=True) as study:
        import_images(study, images, progress=part(progress, 0.6, 1))
        return study.folder
