"""What is in doubt about the visit in view, with a button for each remedy."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QPushButton, QWidget

from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import button, column, label, row
from fundus_viewer.reports import words
from fundus_viewer.study.flags import Flag
from fundus_viewer.workflows.review.remedies import NeedsReader, Remedy, remedies

MOST_REMEDIES = 3


class FlagBar(QWidget):
    """Its height is fixed, so that a flag never moves the image."""

    def __init__(self, session: Session, carry_out: Callable[[NeedsReader], None]) -> None:
        super().__init__()
        self._session = session
        self._carry_out = carry_out
        self._offered: list[Remedy] = []
        self.text = label(role="alert")
        self.text.setFixedHeight(2 * self.fontMetrics().height() + 2)
        self.buttons: list[QPushButton] = [button("", partial(self._apply, n)) for n in range(MOST_REMEDIES)]
        self.setLayout(column(self.text, row(*self.buttons, None), None))
        self.setFixedHeight(self.text.height() + self.buttons[0].sizeHint().height() + 12)
        session.measured.connect(self._follow)
        session.moved.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        current = self._session.current
        sentences = [flag.text for flag in current.warnings]
        if current.withheld or current.left_out is Flag.MIXED_METHODS:
            sentences.append("It is left out of the growth.")
        sentences += words.general_notes(current.flags)
        self.text.setText(" ".join(sentences))
        self.text.setToolTip(self.text.text())
        self._offered = remedies(self._session.result, current)[:MOST_REMEDIES]
        for n, widget in enumerate(self.buttons):
            widget.setVisible(n < len(self._offered))
            widget.setText(self._offered[n].title if n < len(self._offered) else "")

    def _apply(self, number: int) -> None:
        action = self._offered[number].action
        if isinstance(action, NeedsReader):
            self._carry_out(action)
        else:
            self._session.do(action)
