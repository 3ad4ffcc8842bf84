"""Drives the real window with mouse and keys, as a reader would."""

import time
from unittest.mock import patch

from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QKeySequence, QMouseEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QMenu

from fundus_viewer.gui.application import create_window

LEFT = Qt.MouseButton.LeftButton


def hover_over(widget, place):
    """QTest would move the screen's pointer instead, which does nothing if an earlier test has left it there."""
    nothing = Qt.MouseButton.NoButton
    move = QMouseEvent(QEvent.Type.MouseMove, place, place, nothing, nothing, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(widget, move)


class Driver:
    def __init__(self, name="Reader A"):
        """Without a name, the window will ask for one."""
        self.window = create_window()
        if name:
            self.window.settings.setValue("reader", name)
        self.window.show()
        self.actions = 0
        self.typed = []
        self.activate()

    def activate(self):
        self.window.activateWindow()
        assert QTest.qWaitForWindowActive(self.window)

    @property
    def space(self):
        return self.window.screens.space

    @property
    def patients(self):
        return self.window.screens.patients

    @property
    def canvas(self):
        return self.space.panes.main.canvas

    @property
    def told(self):
        return self.window.message.text.text()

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
            assert time.monotonic() < deadline, self.told
            QTest.qWait(1)
            time.sleep(0.02)  # qWait keeps a core busy, and the window's background threads waiting

    def settle(self):
        """Until the window has nothing more to do by itself."""
        self.wait(lambda: self.window.screens and self.space.idle)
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

    def open(self, path, visit=0):
        """The first eye in the list, at one of its visits."""
        self.window.open_path(path)
        self.choose_line(0)
        self.session.go_to(visit)
        self.settle()

    def lines(self):
        self.patients.read_again()
        return self.patients.model.lines

    def choose_line(self, row):
        self.actions += 1
        QTest.qWait(10)
        table = self.patients.table
        QTest.mouseClick(table.viewport(), LEFT, pos=table.visualRect(table.model().index(row, 2)).center())
        QTest.qWait(10)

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

    def _method_item(self, title):
        return self.space.methods.methods.findItems(title, Qt.MatchFlag.MatchStartsWith)[0]

    def choose_method(self, title):
        table = self.space.methods.methods
        table.scrollToItem(self._method_item(title))
        QTest.mouseClick(table.viewport(), LEFT, pos=table.visualItemRect(self._method_item(title)).center())
        QTest.qWait(10)

    def method_cells(self, title):
        return [self._method_item(title).text(column) for column in range(3)]

    def save_letter(self, path):
        self.press("Letter")
        self.actions += 1  # in the system's dialog
        with patch.object(QFileDialog, "exec"), patch.object(QFileDialog, "selectedFiles", return_value=[str(path)]):
            self.press("Save as PDF…")
        self.settle()

    def hover(self, point, canvas=None):
        canvas = canvas or self.canvas
        hover_over(canvas.surface, canvas.on_screen(point))

    def drag(self, *points, canvas=None, then=lambda: None):
        """Over the canvas, through points of its visit. One point is a click. `then` runs before the release."""
        self.actions += 1
        canvas = canvas or self.canvas
        places = [canvas.on_screen(point).toPoint() for point in points]
        QTest.mousePress(canvas.surface, LEFT, pos=places[0])
        for place in places[1:]:
            QTest.mouseMove(canvas.surface, place)
            QTest.qWait(5)
        then()
        QTest.mouseRelease(canvas.surface, LEFT, pos=places[-1])
        QTest.qWait(20)

    def close(self):
        while dialog := QApplication.activeModalWidget():
            dialog.reject()
        self.window.quit()
        self.window.deleteLater()
        QTest.qWait(10)
