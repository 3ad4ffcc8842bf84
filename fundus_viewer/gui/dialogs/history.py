"""Every version of a visit's outline, any of which can be brought back."""

from PySide6.QtWidgets import QHeaderView, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, label, table
from fundus_viewer.methods.registry import installed
from fundus_viewer.reports import words
from fundus_viewer.study.readings import Reading
from fundus_viewer.study.terms import Status


def show_history(parent: QWidget, session: Session) -> None:
    readings = session.study.history(session.visit)[::-1]
    rows = [
        [
            f"{words.day(one.time.date())} {one.time:%H:%M}",
            _who(one),
            _area(session, one),
            one.status.value,
            one.action,
        ]
        for one in readings
    ]
    versions = table(["When", "Who", "Area", "State", "Why"], rows)
    for number in range(4):
        versions.horizontalHeader().setSectionResizeMode(number, QHeaderView.ResizeMode.ResizeToContents)

    def bring_back() -> None:
        if versions.currentRow() < 0:
            raise UserError("Choose a version first.")
        session.bring_back(readings[versions.currentRow()])

    dialog = Dialog(parent, "History of this visit")
    if readings:
        dialog.resize(820, 400)
        dialog.present(versions, confirm=session.held(bring_back), verb="Bring this version back")
    else:
        dialog.present(label("No reader has changed or signed this visit.", wrap=False))


def _who(reading: Reading) -> str:
    """A proposal is stored under its method's name."""
    method = installed().methods.get(reading.reader) if reading.status is Status.PROPOSED else None
    return method.title if method else reading.reader


def _area(session: Session, reading: Reading) -> str:
    """As it was signed or, for the others, as it would be measured now."""
    if reading.seal:
        pixels = reading.seal.measures.area_px
        mm2 = reading.seal.measures.area_mm2
    else:
        frame = session.current.frame
        outline = session.study.mask(session.visit, reading.outline.mask).unpacked()
        pixels = int((frame.counted(outline) if frame else outline).sum())
        mm2 = frame and frame.mm2(pixels)
    return f"{pixels:,} pixels" if mm2 is None else words.figure(mm2, "mm²")
