"""One eye on screen: the tools, the panes, the timeline, and the panel of the workspace in use."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtGui import QActionGroup, QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QGridLayout, QMenuBar, QStackedWidget, QToolButton, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui import loading
from fundus_viewer.gui.canvas.comparison import Comparison
from fundus_viewer.gui.canvas.display import Mode
from fundus_viewer.gui.canvas.oct_pane import OctPane
from fundus_viewer.gui.canvas.pane_tasks import PaneTasks
from fundus_viewer.gui.canvas.panes import Panes
from fundus_viewer.gui.canvas.tools import Ruler
from fundus_viewer.gui.dialogs import details
from fundus_viewer.gui.dialogs.treatment import edit_treatment
from fundus_viewer.gui.icons import tool_button
from fundus_viewer.gui.panels.disc_panel import DiscPanel
from fundus_viewer.gui.panels.eye_bar import EyeBar, Work
from fundus_viewer.gui.panels.layer_menu import LayerMenu
from fundus_viewer.gui.panels.method_panel import MethodPanel
from fundus_viewer.gui.panels.reading_tools import ReadingTools
from fundus_viewer.gui.panels.results_panel import Commands, ResultsPanel
from fundus_viewer.gui.panels.timeline import Timeline
from fundus_viewer.gui.panels.toolbox import Toolbox
from fundus_viewer.gui.screens import menus
from fundus_viewer.gui.screens.train_page import TrainPage
from fundus_viewer.gui.screens.upkeep import Upkeep
from fundus_viewer.gui.state.scene import Scene
from fundus_viewer.gui.state.session import Question, Session
from fundus_viewer.gui.widgets import Dialog, column, label, panel, row, rule, scrolling
from fundus_viewer.methods.registry import installed
from fundus_viewer.workflows.analysis.summaries import summarise
from fundus_viewer.workflows.ingest.unseen import mark_seen
from fundus_viewer.workflows.review import overrides
from fundus_viewer.workflows.review.remedies import NeedsReader

if TYPE_CHECKING:
    from fundus_viewer.gui.screens.study_screens import StudyScreens

POLL_MS = 25
SIDE_SHARES = {Work.READING: 0.29, Work.METHODS: 0.29, Work.DISC: 0.38, Work.TRAIN: 0.29}
"""Of the window's width."""

MODES = {Work.READING: Mode.READING, Work.METHODS: Mode.METHODS, Work.DISC: Mode.DISC}


class Workspace(QWidget):
    def __init__(self, screens: StudyScreens) -> None:
        super().__init__()
        self.screens = screens
        self.runner = screens.runner
        self.tell = screens.tell
        self.session = session = Session(screens.study)
        scene = Scene.of(session)
        self.settings = scene.settings
        self.prognosis = scene.prognosis
        self.upkeep = Upkeep(session, self.runner, self.tell, self._unsummarised)
        self.work = Work.READING
        self.layer_menu = LayerMenu(self, self.settings, screens.settings)
        self.panes = Panes(scene)
        self.comparison = Comparison(self.panes)
        self.tasks = PaneTasks(self.panes, self.tell, lambda: self.tools.take_up())
        self.oct = OctPane(self.panes)
        self.bar = EyeBar(scene, screens.show_list, self.choose_work, self.in_reading(self.oct.toggle))
        self.timeline = Timeline(session, self.settings, screens.thumbnails)
        self.reading_tools = ReadingTools(self.panes)
        self.results = ResultsPanel(session, self.prognosis, self._commands())
        self.methods = MethodPanel(self.panes, self.runner)
        self.disc = DiscPanel(self.panes, self.runner, screens.thumbnails, self.tell)
        self.train = TrainPage(session, loading.training_device(), self.tell)
        self._toolboxes: dict[Work, Toolbox] = {
            Work.READING: self.reading_tools,
            Work.METHODS: self.methods.tools,
            Work.DISC: self.disc.tools,
        }
        self._sides = {Work.READING: self.results, Work.METHODS: scrolling(self.methods), Work.DISC: self.disc}
        self.eye_actions = QActionGroup(self, exclusionPolicy=QActionGroup.ExclusionPolicy.None_, enabled=False)
        """Those of the menus that need an eye on screen."""
        self._arrange()

        self._poller = QTimer(self, interval=POLL_MS)
        self._poller.timeout.connect(self._step_prognosis)
        session.measured.connect(self._follow)
        session.moved.connect(self._follow)
        session.opened.connect(self._opened)
        session.asked.connect(self._ask)
        self.train.news.connect(lambda has_news: self.bar.show_work(self.work, has_news))
        self._broken_methods = " ".join(installed().broken.values())
        """To be told with the first eye. This screen may be built long before that."""

    def _commands(self) -> Commands:
        session = self.session
        as_reader = self.screens.as_reader
        return Commands(
            sign=self._sign,
            letter=lambda: as_reader(self._write_letter),
            show_patient=self._show_patient,
            treatment=partial(edit_treatment, self, session),
            measures=partial(details.show_measures, self, session),
            carry_out=self.carry_out,
            is_stalled=lambda: self.upkeep.is_stalled,
        )

    def _sign(self) -> None:
        session = self.session
        self.panes.main.canvas.abandon_gesture()
        if self.tasks.is_under_way:
            raise UserError("Finish what you are doing in the two panes first, or press Esc.")
        if self.panes.flickering:  # the image on screen may be the other one
            self.panes.stop_flicker()
        elif session.current.finished:
            session.sign()
        else:
            self.screens.as_reader(session.held(session.sign))

    def _write_letter(self) -> None:
        from fundus_viewer.gui.dialogs.letter import show_letter

        self.session.catch_up()
        show_letter(self, self.session)

    def _show_patient(self) -> None:
        from fundus_viewer.gui.screens.patient_show import show_patient

        self.session.catch_up()
        show_patient(self, self.session)

    def _arrange(self) -> None:
        rail = panel(column(*self._toolboxes.values(), rule(), self._view_buttons(), margin=4))
        self._side = panel(column(*self._sides.values()))
        middle = column(self.panes, self.timeline)
        middle.setStretch(0, 1)
        middle.setSpacing(0)
        body = row(rail, middle, self._side)
        body.setStretch(1, 1)
        body.setSpacing(0)
        self._pages = QStackedWidget()
        self._pages.addWidget(panel(body))
        self._pages.addWidget(self.train)
        layout = column(self.bar, rule(), self._pages)
        layout.setSpacing(0)
        self.setLayout(layout)
        self.choose_work(Work.READING)

    def _view_buttons(self) -> QGridLayout:
        layers = tool_button("layers-outline", "Layers", lambda: None, tip="Choose what lies over the image")
        layers.setMenu(self.layer_menu)
        layers.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        fit = tool_button("fit-to-screen-outline", "Fit", self.panes.main.display.fit, "0", "Fit the image")
        tip = "Open a second pane with another visit, eye or kind of image"
        self._compare = tool_button("compare", "Compare", self._toggle_comparison, "2", tip, checkable=True)
        tip = "Flicker between this visit and the one before; or another of its visits that is in the second pane"
        self._flicker = tool_button("flip-horizontal", "Flicker", self.toggle_flicker, "Space", tip, checkable=True)
        self.panes.refreshed.connect(self._show_view_buttons)
        grid = QGridLayout()
        grid.setSpacing(2)
        for n, widget in enumerate((self._compare, self._flicker, layers, fit)):
            grid.addWidget(widget, *divmod(n, 2))
        return grid

    def _show_view_buttons(self) -> None:
        self._compare.setChecked(self.comparison.choice is not None)
        self.bar.oct.setChecked(self.oct.isVisible())
        if self._flicker.isChecked() and not self.panes.flickering and self.panes.main.canvas.tool is None:
            self.tools.take_up()
        self._flicker.setChecked(self.panes.flickering)

    def add_menus(self, bar: QMenuBar) -> None:
        menus.add_menus(bar, self)

    # Coming and going

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._side.setFixedWidth(round(SIDE_SHARES[self.work] * self.width()))

    def showEvent(self, _: QShowEvent) -> None:
        self._enable_menus()
        self.window().setFocus()
        self._follow()
        if self._broken_methods:
            self.tell(self._broken_methods)
            self._broken_methods = ""

    def hideEvent(self, _: QHideEvent) -> None:
        self._enable_menus()

    def _enable_menus(self) -> None:
        self.eye_actions.setEnabled(self.isVisible() and self.work is not Work.TRAIN)

    def leave(self) -> None:
        """For the list, which is to show what the reader has just done."""
        session = self.session
        self.settings.hidden = False
        self.panes.close_second()
        self.choose_work(Work.READING)
        session.finish_renewal()
        with suppress(UserError):  # a lost share costs only the summary
            summarise(session.study, [one.id for one in session.study.all_series(session.series.patient)])

    def shut(self) -> None:
        self.upkeep.stop()
        self._poller.stop()
        self.train.runner.cancel()
        self.prognosis.close()
        self.panes.shut()
        self.session.close()

    @property
    def idle(self) -> bool:
        """Whether nothing is under way or about to start."""
        return self.upkeep.idle and not self._poller.isActive()

    @property
    def would_lose_a_model(self) -> bool:
        return self.train.runner.busy or self.train.waiting is not None

    @property
    def tools(self) -> Toolbox:
        return self._toolboxes.get(self.work, self.reading_tools)

    def choose_work(self, work: Work) -> None:
        self.work = work
        self.bar.show_work(work, has_news=self.train.waiting is not None)
        self._pages.setCurrentIndex(work is Work.TRAIN)
        self._enable_menus()
        if work is Work.TRAIN:
            return
        self.panes.close_second()
        self.panes.main.display.mode = MODES[work]
        for shown in (False, True):  # what leaves tidies up before what comes begins
            for one in (one for one in self._sides if (one is work) == shown):
                self._sides[one].setVisible(shown)
                self._toolboxes[one].setVisible(shown)
        for of_visits in (self.timeline, self._compare, self._flicker):
            of_visits.setVisible(work is not Work.DISC)
        self._side.setFixedWidth(round(SIDE_SHARES[work] * self.width()))
        self.panes.stop_flicker()

    def put_down(self) -> None:
        """Whatever the mouse was lent to, or is in the middle of."""
        self.panes.main.canvas.abandon_gesture()
        self.panes.stop_flicker()
        self.tools.choose()

    # Following the session

    def _unsummarised(self) -> list[int]:
        lines = self.screens.patients.model.lines if self.screens.shows_list else []
        return [line.listing.series.id for line in lines if line.summary is None]

    def _opened(self) -> None:
        if self.work is Work.TRAIN:
            self.choose_work(Work.READING)

    def _follow(self) -> None:
        if not self.isVisible():
            return
        if self.prognosis.waiting:
            self._poller.start()
        session = self.session
        with suppress(UserError):  # a lost share costs only the mark
            if session.visit.id in session.study.notes.unseen:
                mark_seen(session.study, session.visit.id)

    def _step_prognosis(self) -> None:
        self.prognosis.step()
        if not self.prognosis.waiting:
            self._poller.stop()

    def _ask(self, question: Question) -> None:
        """Once the dialog that led to it has closed."""
        text = label(question.text)
        text.setMinimumWidth(420)
        dialog = Dialog(self.window(), question.title)

        def present() -> None:
            dialog.present(text, confirm=question.proceed, verb=question.verb)
            dialog.ok.setDefault(False)  # a stray Enter must not answer it

        QTimer.singleShot(0, dialog, present)

    # Comparing

    def _toggle_comparison(self) -> None:
        self._compare.setChecked(self.comparison.choice is not None)
        self.comparison.toggle()

    def in_reading(self, action: Callable[[], None]) -> Callable[[], None]:
        def act() -> None:
            if self.work is not Work.READING:
                self.choose_work(Work.READING)
            action()

        return act

    def toggle_flicker(self) -> None:
        self._flicker.setChecked(self.panes.flickering)
        if self.panes.flickering:
            self.panes.stop_flicker()
        elif len(self.session.result.visits) < 2:
            raise UserError("This eye has only one visit, so there is nothing to flicker it with.")
        else:
            self.panes.start_flicker()

    # What needs more from the reader than one click

    def carry_out(self, task: NeedsReader) -> None:
        self.choose_work(Work.READING)
        match task:
            case NeedsReader.DETAILS:
                details.edit_visit(self, self.session)
            case NeedsReader.ALIGN:
                self.tasks.align_by_hand()
            case NeedsReader.MEASURE_MARK:
                self._ask_for_line("Zoom in, then drag along one arm of the 200 µm mark.", overrides.calibrate_on_mark)
            case NeedsReader.DIVIDE:
                self._ask_for_line("Drag a line between the lesion and the atrophy around the disc.", overrides.divide)
            case NeedsReader.OUTLINE:
                self.upkeep.try_again()
            case NeedsReader.SETTLE:
                self.tasks.settle()
            case NeedsReader.DELETE:
                self.session.ask_to_delete([self.session.visit], "this image")

    def _ask_for_line(self, instruction: str, action: Callable[..., None]) -> None:
        """Lend the mouse to one drag, whose ends go to `action(study, shown visit, ends)`."""

        def done(ends: object) -> None:
            self.tools.take_up()
            self.session.do(action, ends)

        self.panes.lend(Ruler(self.panes, done), partial(self.tell, ""))
        self.tell(instruction)
