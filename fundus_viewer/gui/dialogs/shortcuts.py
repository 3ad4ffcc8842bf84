"""The card of shortcuts. It is gathered from the controls themselves, so it cannot fall behind."""

from collections.abc import Iterator

from PySide6.QtGui import QAction, QKeySequence, QShortcut
from PySide6.QtWidgets import QFormLayout, QMainWindow, QWidget

from fundus_viewer.gui.widgets import Dialog, column, label, row


def _in_order(menu: QWidget) -> Iterator[QAction]:
    for item in menu.actions():
        inner = item.menu()
        yield from _in_order(inner) if isinstance(inner, QWidget) else [item]


def show_shortcuts(window: QMainWindow) -> None:
    in_menus = [(item.shortcut(), item.text().removesuffix("…")) for item in _in_order(window.menuBar())]
    on_screen = [
        (shortcut.key(), shortcut.whatsThis())
        for shortcut in window.findChildren(QShortcut)
        if isinstance(holder := shortcut.parent(), QWidget) and holder.isVisible()
    ]
    held = [(QKeySequence("H"), "Hold to hide all that lies over the image"), (QKeySequence("Esc"), "Back to Look")]
    columns = []
    for title, keys in {"In the menus": in_menus, "On this screen": on_screen + held}.items():
        form = QFormLayout()
        form.setVerticalSpacing(3)
        for key, text in (entry for entry in keys if not entry[0].isEmpty()):
            name = key.toString(QKeySequence.SequenceFormat.NativeText)
            form.addRow(label(name, "heading", wrap=False), label(text, wrap=False))
        columns.append(column(label(title, "title"), form, None, margin=6))
    mouse = label("Scroll to zoom. Drag with the right button to move the image.", "faint")
    Dialog(window, "Shortcuts").present(row(*columns), mouse)
