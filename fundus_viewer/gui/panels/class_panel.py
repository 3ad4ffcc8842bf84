"""The classes as swatches, and mapping them to lesion."""

from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget

from fundus_viewer.gui.canvas.display import Display, class_rgb
from fundus_viewer.gui.widgets import button, column, label, row

NAMES = {2: ("dark", "bright"), 3: ("dark", "middle", "bright")}


class ClassPanel(QWidget):
    """Ticking a swatch previews the outline; nothing is stored until a button is pressed."""

    def __init__(self, display: Display) -> None:
        super().__init__()
        self.display = display
        self.session = display.session
        self.swatches: list[QPushButton] = []
        self._grid = QGridLayout()
        self.map = button(
            "Map class to lesion",
            self._map,
            tip="Take the chosen classes as lesion, in every visit and eye of this model",
            primary=True,
        )
        self.only_here = button(
            "This visit only", self._override, tip="Take the chosen classes as lesion in this visit alone"
        )
        self.setLayout(column(label("Which class is lesion?", "faint"), self._grid, row(self.map, self.only_here)))
        self.session.measured.connect(self._reset)
        self.session.moved.connect(self._follow)
        self._reset()

    @property
    def chosen(self) -> list[int]:
        return [n for n, swatch in enumerate(self.swatches) if swatch.isChecked()]

    def _reset(self) -> None:
        self.display.preview = None
        self._follow()

    def _follow(self) -> None:
        count = self.session.class_count
        outline = self.session.answered(self.session.current).outline
        self.setVisible(count > 1)
        if count > 1 and count == len(self.swatches) and self.display.preview is not None:
            self.display.preview = self.session.with_classes(self.chosen)
            return
        self.display.preview = None
        if count > 1 and count != len(self.swatches):
            self._build(count)
        for n, swatch in enumerate(self.swatches):
            swatch.setChecked(bool(outline and n in (outline.classes or ())))

    def _build(self, count: int) -> None:
        for swatch in self.swatches:
            swatch.deleteLater()
        self.swatches = []
        for n, name in enumerate(NAMES.get(count) or ("dark", *map(str, range(1, count - 1)), "bright")):
            colour = QPixmap(12, 12)
            colour.fill(QColor(*class_rgb(n)))
            self.swatches.append(button(name, self._preview, checkable=True))
            self.swatches[-1].setIcon(QIcon(colour))
            self._grid.addWidget(self.swatches[-1], *divmod(n, 4))

    def _preview(self) -> None:
        self.display.preview = self.session.with_classes(self.chosen)
        self.display.refresh()

    def _map(self) -> None:
        self.session.map_classes(self.chosen)

    def _override(self) -> None:
        self.session.use_classes_here(self.chosen)
