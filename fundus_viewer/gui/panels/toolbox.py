"""A set of mouse tools, of which one is in hand."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QButtonGroup, QGridLayout, QPushButton, QSlider, QWidget

from fundus_viewer.gui.canvas.view import Tool, ViewerCanvas
from fundus_viewer.gui.widgets import bind_key, button, column, label, row, with_properties


class Toolbox(QWidget):
    def __init__(self, canvas: ViewerCanvas, across: int) -> None:
        super().__init__()
        self._canvas = canvas
        self._across = across
        self._group = QButtonGroup(self)
        self._grid = QGridLayout()
        self._tools: dict[str, Tool] = {}
        self.buttons: dict[str, QPushButton] = {}
        self.width_slider = with_properties(
            QSlider(Qt.Orientation.Horizontal), minimum=3, maximum=80, value=16, singleStep=4
        )
        self.width_slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.width_slider.valueChanged.connect(self.take_up)
        self._grid.setSpacing(4)
        steps = QSlider.SliderAction
        bind_key(self, "[", "A smaller brush", lambda: self.width_slider.triggerAction(steps.SliderSingleStepSub))
        bind_key(self, "]", "A larger brush", lambda: self.width_slider.triggerAction(steps.SliderSingleStepAdd))
        self.setLayout(column(self._grid, row(label("Brush size", "faint", wrap=False), self.width_slider)))

    def add(self, name: str, key: str, tip: str, tool: Tool) -> None:
        self._tools[name] = tool
        self.buttons[name] = widget = button(name, self.take_up, key, tip, checkable=True)
        widget.setChecked(len(self._tools) == 1)
        self._group.addButton(widget)
        self._grid.addWidget(widget, *divmod(len(self._tools) - 1, self._across))

    def take_up(self) -> None:
        self._canvas.use(next(tool for name, tool in self._tools.items() if self.buttons[name].isChecked()))

    def showEvent(self, _: QShowEvent) -> None:
        self.take_up()
