"""Drives the real window with mouse and keys, as a reader would."""

import time

from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QMenu

from fundus_viewer.gui.application import create_window

LEFT = Qt.MouseButton.LeftButton


class Driver:
    def __init__(self):
        self.window = create_window()
        self.actions = 0
        self.typed = []
        self.activate()

    def activate(self):
        self.window.activateWindow()
        assert QTest.qWaitForWindowActive(self.window)

    @property
    def space(self):
        return self.window.space

    @property
    def session(self):
        return self.space.session

    @property
    def dialog(self):
        self.wait(QApplication.activeModalWidget)
        return QApplication.activeModalWidget()

    def wait(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.window.message.text()
            QTest.qWait(10)
            time.sleep(0.01)  # lets the window's background threads run

    def settle(self):
        """Until the window has nothing more to do by itself."""
        self.wait(lambda: self.space and self.space.idle)
        QTest.qWait(30)

    def finish_reading(self):
        """Do what the window is waiting for until it has nothing more to ask: a reader who trusts every outline."""
        while QApplication.activeModalWidget() or not self.session.result.signed:
            assert self.actions < 50
            if dialog := QApplication.activeModalWidget():
                self.press(dialog.ok.text())
            else:
                self.key("S")
            self.settle()

    def open(self, path):
        self.window.open_path(path)
        self.settle()

    def drop(self, path):
        self.actions += 1
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path))])
        self.window.dropEvent(
            QDropEvent(QPointF(), Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier)
        )

    def press(self, text):
        holder = QApplication.activeModalWidget() or self.window
        control = next(b for b in holder.findChildren(QAbstractButton) if b.text() == text and b.isVisible())
        assert control.isEnabled(), text
        self.actions += 1
        QTest.mouseClick(
            control, LEFT, pos=control.rect().center() if control.width() < 60 else QPointF(8, 8).toPoint()
        )
        QTest.qWait(10)

    def type_in(self, field, text):
        """A click on the field, and the typing."""
        self.actions += 2
        self.typed.append(text)
        field.setFocus()
        QTest.keySequence(field, QKeySequence(QKeySequence.StandardKey.SelectAll))
        QTest.keyClicks(field, text)

    def click_row(self, row, tick=False):
        """In the import preview, on the row's patient or on its tick box."""
        self.actions += 1
        table = self.dialog.table
        cell = table.visualItemRect(table.item(row, 0 if tick else 1))
        QTest.mouseClick(table.viewport(), LEFT, pos=QPoint(cell.left() + 10, cell.center().y()))
        QTest.qWait(10)

    def key(self, keys):
        self.actions += 1
        self.activate()
        QTest.keySequence(self.window, QKeySequence(keys))
        QTest.qWait(10)

    def menu(self, start):
        self.actions += 2
        next(a for m in self.window.findChildren(QMenu) for a in m.actions() if a.text().startswith(start)).trigger()
        QTest.qWait(10)

    def drag(self, *points):
        """Over the canvas, through points of the visit in view. One point is a click."""
        self.actions += 1
        canvas = self.space.canvas
        places = [canvas.on_screen(point).toPoint() for point in points]
        QTest.mousePress(canvas.surface, LEFT, pos=places[0])
        for place in places[1:]:
            QTest.qWait(20)
            QTest.mouseMove(canvas.surface, place)
        QTest.qWait(20)
        QTest.mouseRelease(canvas.surface, LEFT, pos=places[-1])
        QTest.qWait(20)

    def tab(self, number):
        bar = self.space.tabs.tabBar()
        QTest.mouseClick(bar, LEFT, pos=bar.tabRect(number).center())
        QTest.qWait(10)

    def close(self):
        while dialog := QApplication.activeModalWidget():
            dialog.reject()
        self.window.close()
        self.window.deleteLater()
        QTest.qWait(10)
