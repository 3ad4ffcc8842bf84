"""From a dropped folder through the preview into a study."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from fundus_viewer.gui.dialogs.import_dialog import ImportDialog, show_refusals
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.widgets import reader_is_engaged
from fundus_viewer.reports import words
from fundus_viewer.study.store import Study, is_study
from fundus_viewer.workflows.ingest.draft import Decision, Draft, carry_out
from fundus_viewer.workflows.ingest.importer import Imported
from fundus_viewer.workflows.ingest.preview import Preview, preview


class Importing:
    def __init__(
        self,
        window: QWidget,
        runner: Runner,
        reader: Callable[[], str | None],
        tell: Callable[[str], None],
        activity: Callable[[], object],
        imported: Callable[[Path, Imported, bool], None],
    ) -> None:
        """`imported` is also told whether the reader has waited for it, which is so if `activity` has not changed."""
        self._activity = activity
        self._window = window
        self._runner = runner
        self._reader = reader
        self._tell = tell
        self._imported = imported

    def start(self, path: Path, home: Path, waiting: Sequence[str] | None = None) -> None:
        """`waiting` names the files of a watched folder that are to be looked at."""

        def previewed(found: Preview) -> None:
            self._previewed(path, home, waiting, found)

        if not is_study(home):
            self._runner.start(None, preview, path, waiting, done=previewed)
            return
        with Study(home, self._reader()) as study:
            self._runner.start(study, preview, path, waiting, done=previewed)

    def _previewed(self, path: Path, home: Path, waiting: Sequence[str] | None, found: Preview) -> None:
        def confirm(decision: Decision) -> None:
            with Study(home, self._reader(), create=True) as study:
                self._runner.start(study, carry_out, path, decision, waiting, done=partial(done, self._activity()))

        def done(activity: object, outcome: Imported) -> None:
            has_waited = activity == self._activity() and not reader_is_engaged()
            self._imported(home, outcome, has_waited)
            self._report(found, outcome, has_waited)

        if found.arrivals:
            ImportDialog(self._window, Draft(found, None if waiting is None else path), confirm)
        elif found.known or (found.has_treatments and found.eyes):
            confirm(Decision({}, {}))
        elif len(refusals := [*found.problems, *found.skipped]) > 1:
            show_refusals(self._window, refusals)
        elif refusals:
            self._tell(": ".join(refusals[0]))
        elif waiting is None:
            self._tell(f"There are no fundus images in {path}; choose another folder.")

    def _report(self, found: Preview, outcome: Imported, is_shown: bool) -> None:
        """What the preview has shown is not said again."""
        shown = found.problems if found.arrivals else []
        problems = [problem for problem in outcome.problems if problem not in shown]
        sentences = []
        if outcome.added and not is_shown:
            sentences.append(f"Added {words.quantity(outcome.added, 'image')}; see the list of patients.")
        if outcome.restored:
            sentences.append(f"Restored {words.quantity(outcome.restored, 'image')} that the study had lost.")
        if outcome.injections:
            sentences.append(f"Added {words.quantity(outcome.injections, 'injection')}.")
        if problems:
            more = f" {len(problems) - 1:,} more could not be imported either." if problems[1:] else ""
            sentences.append(f"Not imported: {': '.join(problems[0])}{more}")
        if sentences or not found.arrivals:
            self._tell(" ".join(sentences) or "The study has all of this already.")
