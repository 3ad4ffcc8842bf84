"""The classes as swatches, and mapping them to lesion."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QColor, QIcon, QPixmap
from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget

from fundus_viewer.gui.canvas.colours import class_rgb
from fundus_viewer.gui.canvas.panes import Panes
from fundus_viewer.gui.widgets import button, column, label, row

NAMES = {2: ("dark", "bright"), 3: ("dark", "middle", "bright")}
ACROSS = 3


class ClassPanel(QWidget):
    """Ticking a swatch previews the outline; nothing is stored until a button is pressed."""

    previewed = Signal()

    def __init__(self, panes: Panes) -> None:
        super().__init__()
        self._display = panes.main.display
        self._session = panes.session
        self._previewed: object = None
        """What the ticks are about: a look, or the series' own method."""
        self.swatches: list[QPushButton] = []
        self._grid = QGridLayout()
        tip = "Take the chosen classes as lesion, in every visit and eye of this model"
        self.map = button("Map class to lesion", self._map, tip=tip, primary=True)
        tip = "Take the chosen classes as lesion in this visit alone"
        self.only_here = button("This visit only", self._override, tip=tip)
        self.setLayout(column(label("Which classes are lesion?", "heading"), self._grid, row(self.map, self.only_here)))

    @property
    def chosen(self) -> list[int]:
        return [n for n, swatch in enumerate(self.swatches) if swatch.isChecked()]

    @property
    def _subject(self) -> object:
        session = self._session
        return session.series, session.look and session.look.run

    def follow(self, shown: bool) -> None:
        """The reader's ticks stay while they step through the visits."""
        session = self._session
        self.setVisible(shown)
        self.only_here.setEnabled(not session.locked)
        if shown and self._previewed == self._subject and len(self.swatches) == session.class_count:
            self._display.preview = session.with_classes(self.chosen)
            return
        self._end_preview()
        if shown and len(self.swatches) != session.class_count:
            self._build(session.class_count)
        outline = session.answered(session.current).outline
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
            self._grid.addWidget(self.swatches[-1], *divmod(n, ACROSS))

    def _preview(self) -> None:
        self._previewed = self._subject
        self.previewed.emit()

    def _end_preview(self) -> None:
        self._previewed = None
        self._display.preview = None

    def _map(self) -> None:
        self._end_preview()
        self._session.map_classes(self.chosen)

    def _override(self) -> None:
        self._end_preview()
        self._session.use_classes_here(self.chosen)
