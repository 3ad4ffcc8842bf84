"""The window's look, and the small pieces that every panel is built from."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QColor, QImage, QKeySequence, QPalette, QPixmap, QShortcut
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QBoxLayout,
    QDialog,
    QDialogButtonBox,
    QFrame,
    QHBoxLayout,
    QHeaderView,
    QLabel,
    QLayout,
    QMenu,
    QPushButton,
    QScrollArea,
    QSlider,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError

PANEL = "#22262d"
FIELD = "#16191e"
RAISED = "#363c47"
INK = "#eceff3"
FAINT = "#a3acba"
BLUE = "#56b4e9"
AMBER = "#ffd838"
ALERT = "#f0955a"
SELECTED = "#1f4d68"
CARD = "#2b3039"
STYLE = f"""
QPushButton {{ background: {RAISED}; border: 1px solid {RAISED}; border-radius: 4px; padding: 5px 10px; }}
QPushButton:hover {{ border-color: {FAINT}; }}
QPushButton:checked {{ background: {SELECTED}; border-color: {BLUE}; }}
QPushButton[primary="true"] {{ background: #0f6ca3; border-color: #0f6ca3; font-weight: bold; }}
QPushButton:disabled {{ background: #2a2f37; border-color: #2a2f37; color: #6c7583; }}
QPushButton:flat {{ background: none; border: none; color: {FAINT}; text-align: left; padding: 1px 0; }}
QPushButton:flat:hover {{ color: {INK}; }}
QPushButton[role="tab"] {{ background: none; border: none; border-bottom: 2px solid transparent; border-radius: 0;
    color: {FAINT}; padding: 8px 14px; }}
QPushButton[role="tab"]:hover {{ color: {INK}; }}
QPushButton[role="tab"]:checked {{ color: {INK}; border-color: {BLUE}; }}
QToolButton[role="tool"] {{ background: none; border: 1px solid transparent; border-radius: 4px; font-size: 11px; }}
QToolButton[role="tool"]:hover {{ border-color: {FAINT}; }}
QToolButton[role="tool"]:checked {{ background: {SELECTED}; border-color: {BLUE}; }}
QToolButton[role="tool"]:disabled {{ background: none; border-color: transparent; color: #6c7583; }}
QToolButton[role="tool"]::menu-indicator {{ image: none; }}
QLabel[role="faint"] {{ color: {FAINT}; }}
QLabel[role="alert"] {{ color: {ALERT}; }}
QLabel[role="heading"] {{ color: {FAINT}; font-weight: bold; }}
QLabel[role="title"] {{ font-size: 15px; font-weight: bold; }}
QLabel[role="large"] {{ font-size: 20px; font-weight: bold; }}
QLabel[role="plate"] {{ background: rgba(0, 0, 0, 170); border-radius: 4px; padding: 5px 8px; }}
QFrame[role="card"] {{ background: {CARD}; border-radius: 6px; }}
QFrame[role="warning"] {{ background: {CARD}; border-left: 3px solid {ALERT}; }}
QFrame[role="message"] {{ background: {SELECTED}; border: 1px solid {BLUE}; border-radius: 6px; }}
QLineEdit[role="search"] {{ border: 1px solid {RAISED}; border-radius: 4px; padding: 5px 8px; }}
QCheckBox::indicator:unchecked {{ border: 1px solid #6c7583; border-radius: 2px; background: {FIELD}; }}
QListWidget::item {{ padding: 3px; }}
QHeaderView[role="plain"]::section {{ background: {PANEL}; color: {FAINT}; border: none; padding: 6px 10px; }}
QSlider::groove:horizontal {{ height: 4px; border-radius: 2px; background: #59616e; }}
QSlider::handle:horizontal {{ width: 14px; margin: -5px 0; border-radius: 7px; background: {BLUE}; }}
QStatusBar::item {{ border: none; }}
"""


def apply_style(application: QApplication) -> None:
    application.setStyle("Fusion")
    palette = QPalette(QColor(RAISED), QColor(PANEL))
    role = QPalette.ColorRole
    for part, colour in {
        role.Base: FIELD,
        role.Highlight: SELECTED,
        role.PlaceholderText: FAINT,
        role.HighlightedText: INK,
    }.items():
        palette.setColor(part, QColor(colour))
    application.setPalette(palette)
    application.setStyleSheet(STYLE)


def reader_is_engaged() -> bool:
    """In a dialog or a gesture, under which nothing may change."""
    return bool(QApplication.activeModalWidget()) or QApplication.mouseButtons() != Qt.MouseButton.NoButton


def with_properties[W: QWidget](widget: W, **properties: Any) -> W:
    for name, value in properties.items():
        widget.setProperty(name, value)
    return widget


def label(text: str = "", role: str = "", wrap: bool = True) -> QLabel:
    """Its text is never taken for markup."""
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("role", role)
    return widget


def bind_key(widget: QWidget, key: str, what: str, action: Callable[[], Any]) -> None:
    """The key works while the widget is on screen and enabled, and is listed on the card of shortcuts."""
    shortcut = QShortcut(QKeySequence(key), widget)
    shortcut.activated.connect(action)
    shortcut.setWhatsThis(what)


def add_action(menu: QMenu, text: str, action: Callable[[], Any], key: str = "") -> QAction:
    item = menu.addAction(text)
    item.setShortcut(QKeySequence(key))
    item.triggered.connect(lambda: action())
    return item


def explain_control(control: QAbstractButton, tip: str, key: str = "") -> None:
    control.setStatusTip(tip)
    control.setToolTip(f"{tip} ({key})" if key else tip)
    if key:  # a button's own shortcut acts late, and drops a key that follows quickly
        bind_key(control, key, tip.partition(";")[0], control.click)


def button(
    text: str, action: Callable[[], Any], key: str = "", tip: str = "", primary: bool = False, checkable: bool = False
) -> QPushButton:
    widget = with_properties(QPushButton(text), checkable=checkable, autoDefault=False, primary=primary)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    explain_control(widget, tip, key)
    widget.clicked.connect(lambda: action())
    return widget


Part = QWidget | QLayout | None
"""None is empty space that stretches."""


def _filled(layout: QBoxLayout, parts: tuple[Part, ...], margin: int) -> QBoxLayout:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(5)
    for part in parts:
        if part is None:
            layout.addStretch()
        elif isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part)
    return layout


def row(*parts: Part, margin: int = 0) -> QBoxLayout:
    return _filled(QHBoxLayout(), parts, margin)


def column(*parts: Part, margin: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), parts, margin)


def panel(layout: QLayout) -> QWidget:
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def card(layout: QLayout, role: str = "card") -> QFrame:
    frame = with_properties(QFrame(), role=role)
    frame.setLayout(layout)
    return frame


def rule() -> QFrame:
    line = QFrame()
    line.setFixedHeight(1)
    line.setStyleSheet(f"background: {RAISED};")
    return line


def slider(least: int, most: int, value: int, changed: Callable[[int], Any]) -> QSlider:
    widget = with_properties(QSlider(Qt.Orientation.Horizontal), minimum=least, maximum=most, value=value)
    widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    widget.valueChanged.connect(changed)
    return widget


class Choices(QWidget):
    """A row of buttons of which one is down."""

    def __init__(self, chosen: Callable[[Any], Any], role: str = "") -> None:
        super().__init__()
        self._chosen = chosen
        self._role = role
        self.buttons: dict[Any, QPushButton] = {}
        self._row = row()
        self._row.setSpacing(2)
        self.setLayout(self._row)

    def offer(self, titles: Mapping[Any, str], current: Any) -> None:
        if list(titles) != list(self.buttons):
            for old in self.buttons.values():
                old.hide()
                old.deleteLater()
            self.buttons = {key: self._button(key) for key in titles}
        for key, widget in self.buttons.items():
            widget.setText(titles[key])
            widget.setChecked(key == current)

    def _button(self, key: Any) -> QPushButton:
        widget = with_properties(button("", lambda: self._chosen(key), checkable=True), autoExclusive=True)
        widget.setProperty("role", self._role)
        self._row.addWidget(widget)
        return widget


def scrolling(widget: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidget(widget)
    return area


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> QTableWidget:
    widget = QTableWidget(len(rows), len(header))
    widget.setHorizontalHeaderLabels(list(header))
    widget.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
    widget.verticalHeader().hide()
    widget.verticalHeader().setDefaultSectionSize(22)
    widget.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
    widget.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
    widget.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
    for n, cells in enumerate(rows):
        for place, text in enumerate(cells):
            widget.setItem(n, place, QTableWidgetItem(text))
    return widget


def pixmap(image: Array) -> QPixmap:
    """From 8-bit grey or RGB."""
    image = np.ascontiguousarray(image)
    kind = QImage.Format.Format_RGB888 if image.ndim == 3 else QImage.Format.Format_Grayscale8
    return QPixmap.fromImage(QImage(image.data, image.shape[1], image.shape[0], image.strides[0], kind).copy())


class Dialog(QDialog):
    """It opens without holding up the caller. With `confirm`, it stays open if that call is refused."""

    def __init__(self, parent: QWidget, title: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.message = label(role="alert")

    def present(self, *parts: Part, confirm: Callable[[], Any] | None = None, verb: str = "Save") -> None:
        buttons = QDialogButtonBox()
        buttons.addButton(button("Cancel" if confirm else "Close", self.reject), QDialogButtonBox.ButtonRole.RejectRole)
        if confirm:
            self.ok = button(verb, lambda: self._confirm(confirm), primary=True)
            buttons.addButton(self.ok, QDialogButtonBox.ButtonRole.AcceptRole)
            self.ok.setDefault(True)
        footer = row(self.message, buttons)
        footer.setStretch(0, 1)
        self.setLayout(column(*parts, footer, margin=12))
        self.open()

    def _confirm(self, confirm: Callable[[], Any]) -> None:
        try:
            confirm()
        except UserError as error:
            self.message.setText(str(error))
        else:
            self.accept()
