"""The window's look, and the small pieces that every panel is built from."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QImage, QKeySequence, QPalette, QPixmap, QShortcut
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
    QPushButton,
    QScrollArea,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError

W = TypeVar("W", bound=QWidget)

PANEL = "#22262d"
FIELD = "#16191e"
RAISED = "#363c47"
INK = "#eceff3"
FAINT = "#a3acba"
BLUE = "#56b4e9"
AMBER = "#ffc828"
ALERT = "#f0955a"
STYLE = f"""
QPushButton {{ background: {RAISED}; border: 1px solid {RAISED}; border-radius: 4px; padding: 4px 7px; }}
QPushButton:hover {{ border-color: {FAINT}; }}
QPushButton:checked {{ background: #1f4d68; border-color: {BLUE}; }}
QPushButton[primary="true"] {{ background: #0f6ca3; border-color: #0f6ca3; font-weight: bold; }}
QPushButton:disabled {{ background: #2a2f37; border-color: #2a2f37; color: #6c7583; }}
QPushButton:flat {{ background: none; border: none; color: {FAINT}; text-align: left; padding: 1px 0; }}
QLabel[role="faint"] {{ color: {FAINT}; }}
QLabel[role="alert"] {{ color: {ALERT}; }}
QLabel[role="heading"] {{ color: {FAINT}; font-weight: bold; }}
QLabel[role="large"] {{ font-size: 20px; font-weight: bold; }}
QCheckBox::indicator:unchecked {{ border: 1px solid #6c7583; border-radius: 2px; background: {FIELD}; }}
QListWidget::item {{ padding: 3px; }}
QTabWidget::pane {{ border: none; }}
QTabBar::tab {{ padding: 6px 22px; color: {FAINT}; border-bottom: 2px solid {RAISED}; }}
QTabBar::tab:selected {{ color: {INK}; border-color: {BLUE}; }}
"""


def apply_style(application: QApplication) -> None:
    application.setStyle("Fusion")
    palette = QPalette(QColor(RAISED), QColor(PANEL))
    role = QPalette.ColorRole
    for part, colour in {
        role.Base: FIELD,
        role.Highlight: "#1f4d68",
        role.PlaceholderText: FAINT,
        role.HighlightedText: INK,
    }.items():
        palette.setColor(part, QColor(colour))
    application.setPalette(palette)
    application.setStyleSheet(STYLE)


def with_properties(widget: W, **properties: Any) -> W:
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


def scrolling(widget: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidget(widget)
    return area


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> QTableWidget:
    widget = QTableWidget(len(rows), len(header))
    widget.setHorizontalHeaderLabels(list(header))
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
