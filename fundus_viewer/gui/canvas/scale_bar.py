"""A scale bar that follows the zoom, and is absent where the scale is unknown."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from fundus_viewer.gui.canvas.view import ViewerCanvas
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import INK


class ScaleBar(QWidget):
    def __init__(self, canvas: ViewerCanvas, session: Session) -> None:
        super().__init__()
        self._canvas = canvas
        self._session = session
        self.setFixedSize(120, 30)
        canvas.viewer.scene.camera.events.zoom.connect(self._zoomed)

    def _zoomed(self) -> None:
        self.update()

    def paintEvent(self, _: QPaintEvent) -> None:
        frame = self._session.current.frame
        if frame is None or frame.scale is None:
            return
        px_per_um = self._canvas.zoom / frame.scale.x
        um = next((um for um in (5000, 2000, 1000, 500, 200, 100, 50, 20) if um * px_per_um <= self.width()), 10)
        with QPainter(self) as painter:
            painter.fillRect(QRectF(self.width() - um * px_per_um, 6, um * px_per_um, 3), QColor(INK))
            painter.drawText(
                QRectF(0, 11, self.width(), 18),
                Qt.AlignmentFlag.AlignRight,
                f"{um // 1000} mm" if um >= 1000 else f"{um} µm",
            )
