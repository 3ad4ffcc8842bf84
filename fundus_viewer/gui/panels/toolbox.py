"""A set of mouse tools, of which one is in hand."""

from collections.abc import Callable
from typing import Any

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QButtonGroup, QGridLayout, QSlider, QToolButton, QWidget

from fundus_viewer.gui.canvas.panes import Panes
from fundus_viewer.gui.canvas.view import Tool
from fundus_viewer.gui.icons import tool_button
from fundus_viewer.gui.widgets import bind_key, column, label, panel, slider

ACROSS = 2


class Toolbox(QWidget):
    """The first tool is the usual one. Those that edit are out of reach while `locked`."""

    def __init__(self, panes: Panes) -> None:
        super().__init__()
        self._panes = panes
        self._group = QButtonGroup(self)
        self._grid = QGridLayout()
        self._grid.setSpacing(2)
        self._tools: dict[str, Tool | None] = {}
        self._editing: set[str] = set()
        self._sized: set[str] = set()
        self._chosen = ""
        self._locked = False
        self.buttons: dict[str, QToolButton] = {}
        self.size_slider = slider(3, 80, 16, lambda _: self.take_up())
        self.size_slider.setSingleStep(4)
        self._size = panel(column(label("Size", "faint", wrap=False), self.size_slider, margin=4))
        steps = QSlider.SliderAction
        bind_key(self, "[", "A smaller brush", lambda: self.size_slider.triggerAction(steps.SliderSingleStepSub))
        bind_key(self, "]", "A larger brush", lambda: self.size_slider.triggerAction(steps.SliderSingleStepAdd))
        panes.lent.connect(self._put_down)
        self.setLayout(column(self._grid, self._size, None))

    def add(
        self, icon: str, name: str, key: str, tip: str, tool: Tool | None, edits: bool = False, sized: bool = False
    ) -> None:
        self._tools[name] = tool
        self._chosen = self._chosen or name
        self._editing |= {name} if edits else set()
        self._sized |= {name} if sized else set()
        self._place(name, tool_button(icon, name, lambda: self.choose(name), key, tip, checkable=True))
        self._group.addButton(self.buttons[name])

    def add_command(self, icon: str, name: str, key: str, tip: str, action: Callable[[], Any]) -> QToolButton:
        self._place(name, tool_button(icon, name, action, key, tip))
        return self.buttons[name]

    def _place(self, name: str, widget: QToolButton) -> None:
        self._grid.addWidget(widget, *divmod(len(self.buttons), ACROSS))
        self.buttons[name] = widget

    def lock(self, locked: bool) -> None:
        """The chosen tool comes back on the next visit that is not locked."""
        if locked != self._locked:
            self._locked = locked
            for name in self._editing:
                self.buttons[name].setEnabled(not locked)
            self.take_up()

    def choose(self, name: str = "") -> None:
        self._chosen = name or next(iter(self._tools))
        self.take_up()

    def _put_down(self) -> None:
        self._group.setExclusive(False)
        for widget in self._group.buttons():
            widget.setChecked(False)
        self._group.setExclusive(True)

    def take_up(self) -> None:
        name = next(iter(self._tools)) if self._locked and self._chosen in self._editing else self._chosen
        self.buttons[name].setChecked(True)
        self._size.setVisible(name in self._sized)
        if self.isVisible():
            self._panes.use(self._tools[name])

    def showEvent(self, _: QShowEvent) -> None:
        self.take_up()
