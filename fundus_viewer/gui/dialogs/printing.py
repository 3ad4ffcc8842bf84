"""Show, print and save a PDF that has been made already."""

from collections.abc import Iterator
from pathlib import Path

import pypdfium2
from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QPagedPaintDevice, QPainter, QPixmap
from PySide6.QtPrintSupport import QPrintDialog, QPrinter
from PySide6.QtWidgets import QFileDialog, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.widgets import pixmap
from fundus_viewer.workflows.export.output_folder import safe_name

PRINT_WIDTH_PX = 2480
"""A4 at 300 dots an inch."""


def page_pictures(pdf: bytes, width: int) -> Iterator[QPixmap]:
    with pypdfium2.PdfDocument(pdf) as document:
        for page in document:
            yield pixmap(page.render(width / page.get_width(), rev_byteorder=True).to_numpy())


def ask_for_printer(parent: QWidget) -> QPagedPaintDevice | None:
    printer = QPrinter(QPrinter.PrinterMode.HighResolution)
    dialog = QPrintDialog(printer, parent)
    dialog.setOption(QPrintDialog.PrintDialogOption.PrintPageRange, False)
    return printer if dialog.exec() else None


def print_on(printer: QPagedPaintDevice, pdf: bytes) -> None:
    """Each page is fitted to what the printer can reach of its paper."""
    painter = QPainter()
    if not painter.begin(printer):
        raise UserError("The printer did not answer; check it, or save a PDF instead.")
    with painter:
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        paper = painter.viewport()
        for n, page in enumerate(page_pictures(pdf, PRINT_WIDTH_PX)):
            if n:
                printer.newPage()
            size = page.size().scaled(paper.size(), Qt.AspectRatioMode.KeepAspectRatio)
            painter.drawPixmap(QRect(QPoint((paper.width() - size.width()) // 2, 0), size), page)


def ask_where_to_save(parent: QWidget, title: str, name: str, suffix: str) -> Path | None:
    """The dialog adds a missing suffix itself, so that it asks before replacing that file too."""
    dialog = QFileDialog(parent, title, f"{safe_name(name)}.{suffix}", f"{suffix.upper()} (*.{suffix})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None
