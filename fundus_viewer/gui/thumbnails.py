"""Small pictures, made in a thread when they are first shown."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor

from PySide6.QtCore import QObject, QRectF, QTimer, Signal
from PySide6.QtGui import QColor, QPainter, QPixmap

from fundus_viewer.arrays import Array
from fundus_viewer.gui import loading
from fundus_viewer.gui.widgets import FIELD, pixmap
from fundus_viewer.study.files import PixelFiles
from fundus_viewer.study.terms import Modality

SIDE_PX = 128
MOST_KEPT = 1000
MOST_WAITING = 60
"""More than a screen holds. What was asked for before those has been scrolled past."""

POLL_MS = 50


class Thumbnails(QObject):
    arrived = Signal()

    def __init__(self, files: PixelFiles) -> None:
        super().__init__()
        self._files = files
        self._thread = ThreadPoolExecutor(1)
        self._kept: OrderedDict[Hashable, QPixmap | None] = OrderedDict()
        self._waiting: dict[Hashable, Future[Array]] = {}
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._collect)

    @property
    def busy(self) -> bool:
        return bool(self._waiting)

    def close(self) -> None:
        self._timer.stop()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def try_again(self) -> None:
        """Make anew those that could not be read, and those under way, whose failure may be yet to arrive."""
        failed = [key for key, picture in self._kept.items() if picture is None]
        begun = [key for key, future in self._waiting.items() if future.running() or future.done()]
        for key in failed:
            del self._kept[key]
        for key in begun:
            del self._waiting[key]
        if failed or begun:
            self.arrived.emit()

    def of_image(self, pixels: str, modality: Modality) -> QPixmap | None:
        return self.get(pixels, lambda: _thumbnail(self._files, pixels, modality))

    def get(self, key: Hashable, make: Callable[[], Array]) -> QPixmap | None:
        """None until it has arrived, and for an image that cannot be read: opening that one says why."""
        if key in self._kept:
            self._kept.move_to_end(key)
            return self._kept[key]
        if key not in self._waiting:
            self._waiting[key] = self._thread.submit(make)
            self._timer.start()
        if len(self._waiting) > MOST_WAITING:
            self._waiting.pop(next(iter(self._waiting))).cancel()
        return None

    def _collect(self) -> None:
        done = [key for key, future in self._waiting.items() if future.done()]
        for key in done:
            future = self._waiting.pop(key)
            self._kept[key] = None if future.exception() else pixmap(future.result())
        while len(self._kept) > MOST_KEPT:
            self._kept.popitem(last=False)
        if not self._waiting:
            self._timer.stop()
        if done:
            self.arrived.emit()


def _thumbnail(files: PixelFiles, pixels: str, modality: Modality) -> Array:
    loading.load(loading.Part.PICTURES).result()
    from fundus_viewer.imaging.display import thumbnail
    from fundus_viewer.imaging.scan import Scan

    return thumbnail(Scan.of(files.read(pixels), modality), SIDE_PX)


def paint_thumbnail(painter: QPainter, picture: QPixmap | None, square: QRectF, share: float = 1.0) -> None:
    """So much of its middle."""
    if picture is None:
        painter.fillRect(square, QColor(FIELD))
        return
    side = share * min(picture.width(), picture.height())
    middle = QRectF((picture.width() - side) / 2, (picture.height() - side) / 2, side, side)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    painter.drawPixmap(square, picture, middle)
