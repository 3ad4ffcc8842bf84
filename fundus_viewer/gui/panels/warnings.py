"""What is in doubt about the visit in view, in full, with a button for each remedy."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QFrame, QPushButton

from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import button, column, label
from fundus_viewer.reports import words
from fundus_viewer.study.flags import Flag
from fundus_viewer.workflows.review.remedies import NeedsReader, Remedy, remedies

MOST_REMEDIES = 3


class Warnings(QFrame):
    """It is orange only where the reader has something to do."""

    def __init__(
        self, session: Session, carry_out: Callable[[NeedsReader], None], is_stalled: Callable[[], bool]
    ) -> None:
        super().__init__()
        self._is_stalled = is_stalled
        self._session = session
        self._carry_out = carry_out
        self._offered: list[Remedy] = []
        self.text = label()
        self.buttons: list[QPushButton] = [button("", partial(self._apply, n)) for n in range(MOST_REMEDIES)]
        self.setLayout(column(self.text, *self.buttons, margin=8))
        session.measured.connect(self._follow)
        session.moved.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        current = self._session.current
        sentences = [flag.text for flag in current.warnings]
        if current.withheld or current.left_out is Flag.MIXED_METHODS:
            sentences.append("It is left out of the growth.")
        sentences += words.general_notes(current.flags)
        offered = remedies(self._session.result, current)
        if self._session.dispute:
            sentences.insert(0, "The two blind readers disagree about this visit.")
            offered.insert(0, Remedy("See both readings", NeedsReader.SETTLE))
        if current.version is None and self._is_stalled():
            sentences.insert(0, "Its outlining was cancelled, or failed.")
            offered.insert(0, Remedy("Outline it now", NeedsReader.OUTLINE))
        self.text.setText(" ".join(sentences))
        self._offered = offered[:MOST_REMEDIES]
        for n, widget in enumerate(self.buttons):
            widget.setVisible(n < len(self._offered))
            widget.setText(self._offered[n].title if n < len(self._offered) else "")
        role = "warning" if self._session.needs_a_look(current) else "card"
        if role != self.property("role"):
            self.setProperty("role", role)
            self.style().polish(self)
        self.setVisible(bool(sentences))

    def _apply(self, number: int) -> None:
        action = self._offered[number].action
        if isinstance(action, NeedsReader):
            self._carry_out(action)
        else:
            self._session.do(action)
