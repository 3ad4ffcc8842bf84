"""The B-scan under the cursor, beside the fundus image that shows its line."""

import numpy as np
from PySide6.QtWidgets import QWidget

from fundus_viewer.arrays import Mask
from fundus_viewer.gui.canvas import colours
from fundus_viewer.gui.canvas.b_scan import BScanView
from fundus_viewer.gui.canvas.drawings import Drawing
from fundus_viewer.gui.canvas.panes import Panes
from fundus_viewer.gui.icons import icon_button
from fundus_viewer.gui.widgets import button, column, label, row, with_properties
from fundus_viewer.reports import words
from fundus_viewer.study.frames import move

FOLLOW = "Follow the cursor"


class OctPane(QWidget):
    def __init__(self, panes: Panes) -> None:
        super().__init__()
        self._panes = panes
        self._session = panes.session
        self.view = BScanView()
        self.caption = label(role="plate", wrap=False)
        tip = "Switch it off to keep this B-scan while the mouse crosses the image"
        self.follow = with_properties(button(FOLLOW, lambda: None, "J", tip, checkable=True), checked=True)
        close = icon_button("close", "", panes.close_second, tip="Close this pane")
        layout = column(row(self.caption, None, self.follow, close, margin=8), self.view)
        layout.setSpacing(0)
        self.setLayout(layout)
        self.setAutoFillBackground(True)
        palette = self.palette()
        palette.setColor(self.backgroundRole(), "black")
        self.setPalette(palette)
        self.hide()
        self.view.scan_changed.connect(self._draw_line)
        self.view.pointed.connect(self._point)
        self.view.corrected.connect(self._correct)
        panes.camera.pointed.connect(self._follow_cursor)
        panes.refreshed.connect(self._refresh)
        panes.second_closed.connect(self._closed)

    def toggle(self) -> None:
        if self.isVisible():
            self._panes.close_second()
            return
        self._panes.open_beside(self)
        self._panes.refresh()
        frame = self._session.current.frame
        if frame and frame.fovea:
            self.view.show_point(frame.fovea.point)

    def _closed(self) -> None:
        self.hide()
        self._panes.sketch(name="b-scan")

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        others = self._panes.scene.others
        holder, _ = others.with_oct()
        self.view.set_volume(*others.volume())
        self.view.set_outline(None if self._panes.settings.hidden else self._session.outline)
        self.view.set_read_only(self._session.locked or self._panes.settings.hidden)
        self.caption.setText(f"OCT · {words.day(holder.visit.date)}")
        self._draw_line()

    def _draw_line(self) -> None:
        volume = self.view.volume
        lines = [np.array(volume.line(self.view.scan))] if volume else []
        self._panes.sketch(Drawing(lines, colours.PEN, closed=False, width=1), name="b-scan")

    def _follow_cursor(self) -> None:
        cursor = self._panes.camera.cursor
        if cursor and self.isVisible() and self.follow.isChecked() and self._panes.main.canvas.surface.has_mouse:
            self.view.show_point(move(self._panes.main.canvas.to_visit, cursor))

    def _point(self, x: float, y: float) -> None:
        self._panes.camera.point_at(move(np.linalg.inv(self._panes.main.canvas.to_visit), (x, y)))

    def _correct(self, outline: Mask) -> None:
        self._session.correct(outline, "drag a mark on the B-scan")
