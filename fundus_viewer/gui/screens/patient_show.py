"""The full screen that is turned to the patient. `reports.film` draws it."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event

from PySide6.QtCore import QElapsedTimer, QRectF, QSizeF, Qt, QTimer
from PySide6.QtGui import QColor, QKeySequence, QPainter, QPaintEvent, QPixmap, QShortcut
from PySide6.QtWidgets import QDialog, QSizePolicy, QWidget

from fundus_viewer.errors import UserError, explain
from fundus_viewer.gui.dialogs import printing
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import button, column, label, pixmap, row
from fundus_viewer.progress import Cancelled
from fundus_viewer.reports.film import BACKGROUND, Film
from fundus_viewer.study.files import write_whole
from fundus_viewer.workflows.export.for_patient import eyes_to_show, handout_pdf

TICK_MS = 33
BAR_HEIGHT = 50
WIDEST_PX = 1920
"""A finer screen shows the frames enlarged, so that they still come in time."""


def show_patient(parent: QWidget, session: Session) -> PatientShow:
    if not session.result.complete:
        session.do(lambda *_: None)  # it brings the other visits up to date after a stroke
    return PatientShow(parent, session)


class _Stage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.picture = QPixmap()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paintEvent(self, _: QPaintEvent) -> None:
        place = QRectF()
        place.setSize(QSizeF(self.picture.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)))
        place.moveCenter(QRectF(self.rect()).center())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.fillRect(self.rect(), QColor(*BACKGROUND))
            painter.drawPixmap(place.toRect(), self.picture)


class PatientShow(QDialog):
    """It plays once when the images are read, and rests on the latest. Escape leaves."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent)
        self.setWindowTitle("Your eyes")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._pixels = session.study.pixels
        self._code = session.result.patient.code
        self._eyes = eyes_to_show(session.study, session.series)
        self.film = Film(self._eyes, self._pixels, self._frame_size())
        self.day: float | None = None
        """The one in view."""
        self.playing = False
        self._played = QElapsedTimer()
        self._from_seconds = 0.0
        self._worker = ThreadPoolExecutor(1)
        self._stopping = Event()
        self._doing = ""
        self._job: tuple[Future[None], Callable[[], None]] | None = None
        self.stage = _Stage()
        self.note = label(role="faint", wrap=False)
        self.note.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._lay_out()
        self._show_day(self.film.day_at(0))
        self._begin(lambda: self.film.load(self._report), then=self.play_or_pause)
        self._ticks = QTimer(self, interval=TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._ticks.timeout.connect(lambda: self._attempt(self._tick))
        self._ticks.start()
        self.stage.setFocus()
        self.setModal(True)
        self.setGeometry(self.screen().geometry())
        self.showFullScreen()
        self.activateWindow()

    def _frame_size(self) -> tuple[int, int]:
        screen = self.screen().size()
        ratio = min(self.screen().devicePixelRatio(), WIDEST_PX / screen.width())
        return round(screen.width() * ratio), round((screen.height() - BAR_HEIGHT) * ratio)

    def _lay_out(self) -> None:
        self.play_button = button("Play", self.play_or_pause, "Space", "Play or pause; the arrow keys step", True)
        self.film_button = button("Save film…", lambda: self._attempt(self._save_film), tip="Save it as an MP4 film")
        self.print_button = button("Print handout…", lambda: self._attempt(self._print), tip="A page in large print")
        self.save_button = button("Save handout…", lambda: self._attempt(self._save), tip="That page as a PDF")
        close = button("Close", self.reject, tip="Back to the reading (Escape)")
        self.play_button.setMinimumWidth(110)
        controls = row(self.play_button, self.note, self.film_button, self.print_button, self.save_button, close)
        controls.setStretch(1, 1)
        controls.setContentsMargins(12, 0, 12, 0)
        bar = QWidget()
        bar.setFixedHeight(BAR_HEIGHT)
        bar.setLayout(controls)
        layout = column(self.stage, bar)
        layout.setSpacing(0)
        self.setLayout(layout)
        for control in (self.play_button, self.film_button):
            control.setVisible(bool(self.film.days))
        QShortcut(QKeySequence("Left"), self).activated.connect(lambda: self.step(-1))
        QShortcut(QKeySequence("Right"), self).activated.connect(lambda: self.step(1))

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except (UserError, OSError) as error:
            self._set_playing(False)
            self.note.setText(explain(error))

    # Playing

    def _show_day(self, day: float) -> None:
        if day != self.day:
            self.stage.picture = pixmap(self.film.frame(day))
            self.stage.update()
            self.day = day

    def _set_playing(self, playing: bool) -> None:
        self.playing = playing
        self.play_button.setText("Pause" if playing else "Play")

    def play_or_pause(self) -> None:
        if self.film.days and self.day is not None:
            at_an_end = self.day in (self.film.days[0], self.film.days[-1])
            self._from_seconds = 0.0 if at_an_end else self.film.seconds_at(self.day)
            self._played.start()
            self._set_playing(not self.playing)

    def step(self, way: int) -> None:
        """To the next visit, or with −1 to the one before."""
        self._set_playing(False)
        beyond = [day for day in self.film.days[::way] if way * (day - (self.day or 0)) > 0]
        if beyond:
            self._attempt(lambda: self._show_day(beyond[0]))

    def _tick(self) -> None:
        if self.playing:
            self._show_day(self.film.day_at(self._from_seconds + self._played.elapsed() / 1000))
            self._set_playing(self.day != self.film.days[-1])
        if self._job is None:
            return
        job, then = self._job
        self.note.setText("" if job.done() else self._doing)
        if job.done():
            self._job = None
            self.film_button.setEnabled(True)
            job.result()
            then()

    # Work in the background, which touches no database

    def _begin(self, work: Callable[[], None], then: Callable[[], None]) -> None:
        self.film_button.setEnabled(False)
        self._job = self._worker.submit(work), then

    def _report(self, fraction: float, stage: str) -> None:
        if self._stopping.is_set():
            raise Cancelled
        self._doing = f"{stage}… {fraction:.0%}"

    def _save_film(self) -> None:
        def write(path: Path) -> None:
            write_whole(path, Film(self._eyes, self._pixels).as_mp4(self._report))

        if path := printing.ask_where_to_save(self, "Save the film", f"{self._code} film", "mp4"):
            self._begin(lambda: write(path), then=lambda: self.note.setText(f"The film is saved as {path.name}."))

    def _print(self) -> None:
        if printer := printing.ask_for_printer(self):
            printing.print_on(printer, handout_pdf(self._eyes, self._pixels))
            self.note.setText("The handout has gone to the printer.")

    def _save(self) -> None:
        if path := printing.ask_where_to_save(self, "Save the handout", f"{self._code} handout", "pdf"):
            write_whole(path, handout_pdf(self._eyes, self._pixels))
            self.note.setText(f"The handout is saved as {path.name}.")

    def done(self, result: int) -> None:
        """A film that is not finished is given up, and leaves no file."""
        self._ticks.stop()
        self._stopping.set()
        self._worker.shutdown(cancel_futures=True)
        super().done(result)
