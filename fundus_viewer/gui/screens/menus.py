"""The menus of an open study, and the card of shortcuts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtGui import QAction, QKeySequence, QShortcut
from PySide6.QtWidgets import QFileDialog, QFormLayout, QMenu, QMenuBar, QWidget

from fundus_viewer.gui.dialogs import comparisons, details, history, patient, study_dialogs
from fundus_viewer.gui.screens.workspace import Workspace
from fundus_viewer.gui.widgets import Dialog, column, label, row
from fundus_viewer.reports import words
from fundus_viewer.workflows.evaluation.candidates import Candidate, candidates
from fundus_viewer.workflows.export import exporter
from fundus_viewer.workflows.review import overrides
from fundus_viewer.workflows.review.remedies import NeedsReader


def add(menu: QMenu, text: str, action: Callable[[], Any], key: str = "") -> None:
    item = menu.addAction(text)
    item.setShortcut(QKeySequence(key))
    item.triggered.connect(lambda: action())


def add_menus(bar: QMenuBar, space: Workspace) -> None:
    _visit_menu(bar.addMenu("&Visit"), space)
    _patient_menu(bar.addMenu("&Patient"), space)
    _view_menu(bar.addMenu("&Compare"), space)
    _study_menu(bar.addMenu("&Study"), space)


def _visit_menu(menu: QMenu, space: Workspace) -> None:
    session = space.session
    add(menu, "Next visit", lambda: session.go_to(session.index + 1), "Right")
    add(menu, "Previous visit", lambda: session.go_to(session.index - 1), "Left")
    add(menu, "Next eye", lambda: space.eyes.step(1), "Down")
    add(menu, "Previous eye", lambda: space.eyes.step(-1), "Up")
    add(menu, "Fit the image", space.display.fit, "0")
    menu.addSeparator()
    add(menu, "Details, comment, ungradable…", partial(space.carry_out, NeedsReader.DETAILS), "I")
    add(menu, "History", lambda: history.show_history(space, session))
    add(menu, "Undo my last change to a fact or landmark", session.undo_change, "Ctrl+Alt+Z")
    menu.addSeparator()
    add(menu, "Place the fovea", partial(space.carry_out, NeedsReader.PLACE_FOVEA))
    add(menu, "Draw the dividing line", partial(space.carry_out, NeedsReader.DIVIDE))
    add(menu, "Remove the dividing line", lambda: session.do(overrides.divide, None))
    scale = menu.addMenu("Scale")
    add(scale, "Measure the 200 µm mark", partial(space.carry_out, NeedsReader.MEASURE_MARK))
    add(scale, "Type it in…", partial(space.carry_out, NeedsReader.DETAILS))
    add(scale, "Estimate it from disc and fovea", lambda: session.do(overrides.estimate_scale))
    menu.addSeparator()
    add(menu, "Align by hand…", partial(space.carry_out, NeedsReader.ALIGN))
    add(menu, "Make this the reference", lambda: session.do(overrides.pin_reference))
    add(menu, "Use this image for its day", lambda: session.do(overrides.prefer))
    menu.addSeparator()
    add(menu, "Delete this image…", partial(space.carry_out, NeedsReader.DELETE))


def _patient_menu(menu: QMenu, space: Workspace) -> None:
    session = space.session

    def delete() -> None:
        visits = session.study.visits_of(session.series.patient)
        name = words.patient_name(session.result.patient)
        session.ask_to_delete(visits, f"{name} and their {words.quantity(len(visits), 'image')}")

    add(menu, "ID, name and birth date…", lambda: patient.edit_patient(space, session))
    add(menu, "Treatment…", lambda: details.edit_treatment(space, session))
    menu.addSeparator()
    add(menu, "Delete this patient…", delete)


def _view_menu(menu: QMenu, space: Workspace) -> None:
    session = space.session

    def methods() -> None:
        visit = session.visit

        def show(found: list[Candidate]) -> None:
            session.open(visit.series, visit.id)
            comparisons.choose_outline(space, session, "The methods on this visit", found)

        space.runner.start(session.study, candidates, visit, done=show)

    add(menu, "Flicker", space.toggle_flicker, "Space")
    add(menu, "Side by side", lambda: comparisons.side_by_side(space, session, space.other_visit), "2")
    add(menu, "The whole patient", lambda: comparisons.patient_view(space, session), "W")
    add(menu, "The methods on this visit", methods)


def _study_menu(menu: QMenu, space: Workspace) -> None:
    session = space.session
    study = session.study

    def export(pseudonymise: bool = False, grader: str | None = None) -> None:
        if path := QFileDialog.getExistingDirectory(space, "Export to"):
            space.runner.start(
                study,
                exporter.export,
                Path(path),
                True,
                pseudonymise,
                grader or study.grader,
                done=lambda result: space.tell(f"Exported {words.quantity(result.images, 'image')} to {path}."),
            )

    add(menu, "Outline all eyes", space.upkeep.whole_study)
    add(menu, "Protocol…", lambda: study_dialogs.edit_protocol(space, session))
    add(
        menu,
        "Agreement and disagreements",
        lambda: study_dialogs.show_agreement(space, session, partial(export, False)),
    )
    menu.addSeparator()
    add(menu, "Report for this eye…", space.save_report)
    add(menu, "Report for this patient…", lambda: space.save_report(whole_patient=True))
    add(menu, "Export tables, masks and reports…", export)
    add(menu, "Export without identifiers…", lambda: export(True))


def show_shortcuts(window: QWidget, space: Workspace | None) -> None:
    """Gathered from the controls themselves, so the card cannot fall behind."""

    def of_controls(holder: QWidget) -> list[tuple[QKeySequence, str]]:
        return [(shortcut.key(), shortcut.whatsThis()) for shortcut in holder.findChildren(QShortcut)]

    general = [(item.shortcut(), item.text().removesuffix("…")) for item in window.findChildren(QAction)]
    groups = {"Anywhere": [*general, (QKeySequence("H"), "Hold to hide the outline")]}
    if space:
        groups["Anywhere"] += of_controls(space.layers)
        groups |= {"Atrophy": of_controls(space.atrophy), "Disc": of_controls(space.disc)}
    columns = []
    for title, keys in groups.items():
        form = QFormLayout()
        for key, text in (entry for entry in keys if not entry[0].isEmpty()):
            form.addRow(
                label(key.toString(QKeySequence.SequenceFormat.NativeText), "heading", wrap=False),
                label(text, wrap=False),
            )
        columns.append(column(label(title, "large"), form, None, margin=6))
    Dialog(window, "Shortcuts").present(
        row(*columns), label("Scroll to zoom. Drag with the right button to move the image.", "faint")
    )
