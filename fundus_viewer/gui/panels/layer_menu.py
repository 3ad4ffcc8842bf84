"""The switches for what lies over the image, and its brightness and contrast. They are remembered."""

from functools import partial

from PySide6.QtCore import QSettings
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QFormLayout, QMenu, QWidget, QWidgetAction

from fundus_viewer.gui.state.view_settings import Layer, ViewSettings
from fundus_viewer.gui.widgets import add_action, panel, slider

KEYS = {
    Layer.DOUBT: "U",
    Layer.GHOST: "P",
    Layer.NEW: "N",
    Layer.ONSET: "O",
    Layer.GRID: "G",
    Layer.SLAB: "5",
    Layer.DISAGREEMENT: "6",
    Layer.FORECAST: "Y",
    Layer.SPEED: "Shift+Y",
}
FULLEST = 60
"""The fill's greatest opacity, in percent."""


class LayerMenu(QMenu):
    """The outline itself is on at every start: nobody should take a hidden one for no atrophy."""

    def __init__(self, parent: QWidget, settings: ViewSettings, stored: QSettings) -> None:
        super().__init__("Layers", parent)
        self._settings = settings
        self._stored = stored
        if stored.contains("layers"):
            names = str(stored.value("layers")).split()
            settings.layers = frozenset({Layer.OUTLINE, *(layer for layer in Layer if layer.name in names)})
        settings.fill = float(str(stored.value("fill", settings.fill)))
        self.switches: dict[Layer, QAction] = {}
        for layer in Layer:
            switch = self.switches[layer] = add_action(self, layer, partial(self._toggle, layer), KEYS.get(layer, ""))
            switch.setCheckable(True)
            switch.setChecked(layer in settings.layers)
        self.fill = slider(0, FULLEST, round(100 * settings.fill), self._set_fill)
        self.brightness = slider(-50, 50, 0, lambda value: settings.set(brightness=value / 110))
        self.contrast = slider(-50, 50, 0, lambda value: settings.set(contrast=2 ** (value / 25)))
        form = QFormLayout()
        for title, control in (("Fill", self.fill), ("Brightness", self.brightness), ("Contrast", self.contrast)):
            form.addRow(title, control)
        self.addSeparator()
        sliders = QWidgetAction(self)
        sliders.setDefaultWidget(panel(form))
        self.addAction(sliders)
        add_action(self, "Usual brightness and contrast", self.reset_image)

    def _toggle(self, layer: Layer) -> None:
        self._settings.set(layers=self._settings.layers ^ {layer})
        self._stored.setValue("layers", " ".join(one.name for one in self._settings.layers))

    def _set_fill(self, percent: int) -> None:
        self._settings.set(fill=percent / 100)
        self._stored.setValue("fill", percent / 100)

    def reset_image(self) -> None:
        self.brightness.setValue(0)
        self.contrast.setValue(0)
