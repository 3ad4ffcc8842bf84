"""The menus of an open study."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog, QMenu, QMenuBar

from fundus_viewer.gui.dialogs import history, patient, study_dialogs
from fundus_viewer.gui.dialogs.treatment import edit_treatment
from fundus_viewer.gui.widgets import add_action as add
from fundus_viewer.reports import words
from fundus_viewer.study.records import Visit
from fundus_viewer.workflows.review import overrides
from fundus_viewer.workflows.review.remedies import NeedsReader

if TYPE_CHECKING:
    from fundus_viewer.gui.screens.workspace import Workspace


def add_menus(bar: QMenuBar, space: Workspace) -> None:
    for title, fill in (("&Visit", _visit_menu), ("&Patient", _patient_menu), ("Vie&w", _view_menu)):
        menu = bar.addMenu(title)
        fill(menu, space)
        for action in [*menu.actions(), *space.layer_menu.actions()]:
            space.eye_actions.addAction(action)
    _study_menu(bar.addMenu("&Study"), space)


def _visit_menu(menu: QMenu, space: Workspace) -> None:
    session = space.session
    add(menu, "Next visit", lambda: session.go_to(session.index + 1), "Right")
    add(menu, "Previous visit", lambda: session.go_to(session.index - 1), "Left")
    add(menu, "Next eye", lambda: space.screens.step(1), "Down")
    add(menu, "Previous eye", lambda: space.screens.step(-1), "Up")
    menu.addSeparator()
    add(menu, "Details, acuity, comment, ungradable…", partial(space.carry_out, NeedsReader.DETAILS), "I")
    add(menu, "History", lambda: history.show_history(space.window(), session))
    add(menu, "Undo my last change to a fact or landmark", session.undo_change, "Ctrl+Alt+Z")
    menu.addSeparator()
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

    add(menu, "ID, name and birth date…", lambda: patient.edit_patient(space.window(), session))
    add(menu, "Treatment…", lambda: edit_treatment(space.window(), session))
    menu.addSeparator()
    add(menu, "Save the long report of this eye…", partial(_save_report, space, whole_patient=False))
    add(menu, "Save the long report of both eyes…", partial(_save_report, space, whole_patient=True))
    menu.addSeparator()
    add(menu, "Delete this patient…", delete)


def _save_report(space: Workspace, whole_patient: bool) -> None:
    from fundus_viewer.gui.dialogs.printing import ask_where_to_save
    from fundus_viewer.workflows.export.report import report_name, write_report

    study = space.session.study
    series = space.session.series
    code = space.session.result.patient.code
    chosen = study.all_series(series.patient) if whole_patient else [series]
    name = code if whole_patient else report_name(code, series)
    if path := ask_where_to_save(space, "Save the report", name, "pdf"):
        told = f"The report is saved as {path}."
        space.runner.start(study, write_report, chosen, path, done=lambda _: space.tell(told))


def _view_menu(menu: QMenu, space: Workspace) -> None:
    menu.addMenu(space.layer_menu)
    add(menu, "The other eye beside this one", space.in_reading(space.comparison.show_other_series), "W")
    add(menu, "The other kind of image beside this one", space.in_reading(space.comparison.show_other_modality), "3")


def _study_menu(menu: QMenu, space: Workspace) -> None:
    session = space.session
    study = session.study

    def export(pseudonymise: bool = False, grader: str | None = None) -> None:
        from fundus_viewer.workflows.export import exporter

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

    def settle(visit: Visit) -> None:
        space.screens.open_eye(visit.series, visit.id)
        space.carry_out(NeedsReader.SETTLE)

    add(menu, "Outline all eyes", space.upkeep.whole_study)
    add(menu, "Protocol…", lambda: study_dialogs.edit_protocol(space.window(), session))
    add(
        menu,
        "Agreement and disagreements",
        lambda: study_dialogs.show_agreement(space.window(), session, partial(export, False), settle),
    )
    menu.addSeparator()
    add(menu, "Export tables, masks and reports…", export)
    add(menu, "Export without identifiers…", lambda: export(True))
