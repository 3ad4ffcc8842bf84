"""The switches for what lies over the image, and its brightness and contrast."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QSlider, QWidget

from fundus_viewer.gui.canvas.display import Display, Layer
from fundus_viewer.gui.widgets import column, explain_control, label, row, with_properties
from fundus_viewer.reports import words

KEYS = {Layer.DOUBT: "U", Layer.GHOST: "P", Layer.NEW: "N", Layer.ONSET: "O", Layer.GRID: "G"}
TIPS = {
    Layer.DOUBT: "Show where the method is unsure",
    Layer.RAW: "Show the method's outline before the other visits steadied it",
    Layer.GHOST: "Show the previous visit's outline",
    Layer.NEW: "Show the atrophy that is new since the chosen visit",
    Layer.ONSET: "Colour each part by when it was first seen, as on the timeline",
    Layer.GRID: "Show the ETDRS grid",
}


class LayerPanel(QWidget):
    def __init__(self, display: Display, changed: Callable[[], None]) -> None:
        super().__init__()
        self.display = display
        self._changed = changed
        self.boxes = {layer: self._box(layer) for layer in Layer}
        self.since = QComboBox()
        self.since.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.since.activated.connect(self._adjust)
        self.brightness = self._slider()
        self.contrast = self._slider()
        sliders = QFormLayout()
        sliders.addRow(label("Brightness", wrap=False), self.brightness)
        sliders.addRow(label("Contrast", wrap=False), self.contrast)
        switches = (row(box, self.since) if layer is Layer.NEW else box for layer, box in self.boxes.items())
        layout = column(label("Layers", "heading"), *switches, sliders)
        layout.setSpacing(2)
        self.setLayout(layout)
        display.session.measured.connect(self._follow)
        self._follow()

    def _box(self, layer: Layer) -> QCheckBox:
        box = with_properties(QCheckBox(layer.value), checked=layer in self.display.layers)
        box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        explain_control(box, TIPS.get(layer, ""), KEYS.get(layer, ""))
        box.toggled.connect(self._adjust)
        return box

    def _slider(self) -> QSlider:
        slider = with_properties(QSlider(Qt.Orientation.Horizontal), minimum=-50, maximum=50)
        slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        slider.valueChanged.connect(self._adjust)
        return slider

    def _adjust(self) -> None:
        display = self.display
        display.layers = {layer for layer, box in self.boxes.items() if box.isChecked()}
        display.since = self.since.currentIndex()
        display.brightness = self.brightness.value() / 110
        display.contrast = 2 ** (self.contrast.value() / 25)
        self._changed()

    def _follow(self) -> None:
        session = self.display.session
        names = [words.visit_name(session.result, one) for one in session.result.visits]
        if names != [self.since.itemText(n) for n in range(self.since.count())]:
            self.since.clear()
            self.since.addItems(names)
            self.display.since = 0
        self.boxes[Layer.CLASSES].setVisible(session.class_count > 1)
