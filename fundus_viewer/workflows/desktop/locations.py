"""Where the product keeps what the user has not given a place."""

from pathlib import Path

import platformdirs

from fundus_viewer.study.store import Study


def clinic_study() -> Path:
    """Where images go until the reader opens or starts another study."""
    return platformdirs.user_documents_path() / "Fundus Viewer" / "Clinic"


def is_demo(study: Path) -> bool:
    """The demonstration lies where the system may clear it away."""
    return study.resolve().is_relative_to(platformdirs.user_cache_path("fundus-viewer").resolve())


def demo_images() -> Path:
    from fundus_viewer.simulation.folders import write_series

    folder = platformdirs.user_cache_path("fundus-viewer") / "demo" / "images"
    if not (folder / ".complete").exists():
        write_series(folder)
        (folder / ".complete").touch()
    return folder


def demo_study(images: Path) -> Path:
    from fundus_viewer.workflows.ingest.importer import import_images

    with Study(images.with_name("Demo"), create=True) as study:
        import_images(study, images)
        return study.folder
