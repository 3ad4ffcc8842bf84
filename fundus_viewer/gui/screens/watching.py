"""Which folder is watched for which study. Each computer remembers its own, since each has its own way to a share."""

import hashlib
from pathlib import Path

from PySide6.QtCore import QSettings

from fundus_viewer.gui import loading
from fundus_viewer.gui.panels.watch_bar import WatchBar


def _key(home: Path) -> str:
    return f"watched/{hashlib.sha256(bytes(home.resolve())).hexdigest()[:16]}"


class WatchedFolders:
    def __init__(self, settings: QSettings, bar: WatchBar) -> None:
        self._settings = settings
        self._bar = bar

    def of(self, home: Path) -> Path | None:
        folder = str(self._settings.value(_key(home), ""))
        return Path(folder) if folder else None

    def remember(self, home: Path, folder: Path) -> None:
        self._settings.setValue(_key(home), str(folder.absolute()))

    def stop(self) -> None:
        if watch := self._bar.watch:
            self._settings.remove(_key(watch.home))
        self._bar.follow(None)

    def resume(self, home: Path | None) -> None:
        folder = self.of(home) if home else None
        watch = self._bar.watch
        if not (home and folder):
            self._bar.follow(None)
        elif watch is None or (watch.home, watch.folder) != (home, folder):
            loading.load(loading.Part.WATCHING).result()
            from fundus_viewer.gui.state.folder_watch import FolderWatch

            self._bar.follow(FolderWatch(folder, home))
