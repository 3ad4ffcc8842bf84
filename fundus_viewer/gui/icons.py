"""Buttons with icons. The list of patients uses none, since the fonts take a moment to load."""

from collections.abc import Callable
from typing import Any

import qtawesome
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QPushButton, QToolButton

from fundus_viewer.gui.widgets import INK, button, explain_control, with_properties

TOOL_SIZE = QSize(62, 46)


def icon(name: str) -> QIcon:
    found: QIcon = qtawesome.icon(f"mdi6.{name}", color=INK, color_disabled="#6c7583")
    return found


def icon_button(
    name: str, text: str, action: Callable[[], Any], key: str = "", tip: str = "", primary: bool = False
) -> QPushButton:
    return with_properties(button(text, action, key, tip, primary), icon=icon(name))


def tool_button(
    name: str, text: str, action: Callable[[], Any], key: str = "", tip: str = "", checkable: bool = False
) -> QToolButton:
    widget = with_properties(QToolButton(), text=text, role="tool", checkable=checkable, icon=icon(name))
    widget.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
    widget.setIconSize(QSize(20, 20))
    widget.setFixedSize(TOOL_SIZE)
    widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    explain_control(widget, tip, key)
    widget.clicked.connect(lambda: action())
    return widget
