"""Start whatever analysis a change has made necessary, without the reader's asking."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtWidgets import QApplication

from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.state.session import Session
from fundus_viewer.workflows.analysis import renew
from fundus_viewer.workflows.analysis.summaries import renew_and_summarise, summarise

POLL_MS = 40


class Upkeep(QObject):
    """The open series comes first, then the patient's others, and after a change to the whole study the rest.

    Last come the summaries that the list of patients lacks.
    """

    def __init__(
        self, session: Session, runner: Runner, tell: Callable[[str], None], unsummarised: Callable[[], list[int]]
    ) -> None:
        super().__init__()
        self._unsummarised = unsummarised
        self._summaries_declined = False
        self._session = session
        self._runner = runner
        self._tell = tell
        self._requests = 0
        """How often the whole study has been asked for. A request made during a run needs another run."""
        self._served = 0
        """How many of those the run under way answers."""
        self._under_way: list[int] = []
        self._declined: set[int] = set()
        """Series whose analysis failed or was cancelled. They wait until the reader changes something."""
        self._timer = QTimer(self, singleShot=True, interval=POLL_MS)
        self._timer.timeout.connect(self._step)
        session.measured.connect(self.soon)
        session.changed_everywhere.connect(self.whole_study)
        runner.ended.connect(self._work_ended)

    @property
    def idle(self) -> bool:
        return not (self._runner.busy or self._timer.isActive())

    @property
    def is_stalled(self) -> bool:
        """Whether the open series waits for the reader to ask again."""
        return self._session.series.id in self._declined

    def try_again(self) -> None:
        self._declined.discard(self._session.series.id)
        self._session.reload()

    def stop(self) -> None:
        self._runner.ended.disconnect(self._work_ended)
        self._session.measured.disconnect(self.soon)
        self._timer.stop()

    def whole_study(self) -> None:
        self._requests += 1
        self._summaries_declined = False
        self._declined.clear()
        self.soon()

    def soon(self) -> None:
        self._timer.start()

    def _step(self) -> None:
        session = self._session
        if QApplication.mouseButtons() != Qt.MouseButton.NoButton:  # nothing is redrawn under a stroke
            self.soon()
            return
        session.finish_renewal(wait=False)
        if session.renewing:
            self.soon()
        elif not self._runner.busy or (self._runner.upkeep and self._open_one_waits()):
            self._start_next()

    def _open_one_waits(self) -> bool:
        number = self._session.series.id
        return not self._session.up_to_date and number not in self._declined and self._under_way != [number]

    def _start_next(self) -> None:
        session = self._session
        study = session.study
        siblings = [one.id for one in study.all_series(session.series.patient) if one.id != session.series.id]
        waiting = [
            number for number in siblings if number not in self._declined and not renew.is_up_to_date(study, number)
        ]
        self._served = 0
        if not session.up_to_date and session.series.id not in self._declined:
            waiting = [session.series.id]
        elif not waiting and self._requests:
            others = (one.id for one in study.all_series() if one.patient != session.series.patient)
            waiting = [number for number in others if number not in self._declined]
            if not waiting:
                self._requests = 0
            self._served = self._requests
        if waiting:
            self._under_way = waiting
            self._runner.start(study, renew_and_summarise, waiting, done=self._renewed, upkeep=True)
        elif not self._summaries_declined and (lacking := self._unsummarised()):
            self._runner.start(study, summarise, lacking, upkeep=True)

    def _renewed(self, failures: dict[int, str]) -> None:
        session = self._session
        self._declined |= failures.keys()
        self._requests -= self._served
        if failures:
            self._tell(
                failures.get(session.series.id) or f"Another eye could not be analysed. {next(iter(failures.values()))}"
            )

    def _work_ended(self, completed: bool) -> None:
        if not completed and self._runner.upkeep:
            self._declined |= set(self._under_way)
            self._summaries_declined = not self._under_way
            self._requests = 0
        elif not self._runner.upkeep:
            self._declined.clear()
        self._under_way = []
        self._session.listed.emit()
        if QApplication.mouseButtons() == Qt.MouseButton.NoButton:  # a stroke under way reloads when it ends
            self._session.reload()
        self.soon()
