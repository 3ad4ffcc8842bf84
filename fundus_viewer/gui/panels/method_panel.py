"""Choose a method, set its parameters, and run it."""

from collections.abc import Callable
from enum import Enum
from typing import Any

from magicgui.widgets import Container, create_widget
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QWidget

from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import button, column, label, panel, row
from fundus_viewer.methods import Parameters
from fundus_viewer.methods.registry import atrophy_methods, find_method
from fundus_viewer.reports import words
from fundus_viewer.study.records import Run


def form_for(parameters: Parameters) -> Container[Any]:
    """A widget for each field, with its title, description, limits and value."""
    widgets = []
    for name, field in type(parameters).model_fields.items():
        limits = {
            option: getattr(rule, bound)
            for rule in field.metadata
            for bound, option in (("ge", "min"), ("gt", "min"), ("le", "max"), ("lt", "max"))
            if hasattr(rule, bound)
        }
        options = limits | {"tooltip": field.description}
        if isinstance(value := getattr(parameters, name), Enum):
            options["choices"] = [(str(member.value), member) for member in type(value)]
        widgets.append(
            create_widget(
                value, field.annotation, name, label=field.title or name.replace("_", " ").capitalize(), options=options
            )
        )
    form = Container(widgets=widgets)
    form.margins = (0, 0, 0, 0)
    return form


class MethodPanel(QWidget):
    def __init__(self, session: Session, run: Callable[[str, dict[str, Any]], None]) -> None:
        super().__init__()
        self.session = session
        self.methods = QComboBox()
        self.methods.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        for n, method in enumerate(atrophy_methods()):
            self.methods.addItem(method.title, method.name)
            self.methods.setItemData(n, method.summary, Qt.ItemDataRole.ToolTipRole)
        self.run = button(
            "Run",
            lambda: run(self.methods.currentData(), self.form.asdict()),
            tip="Show this method's outlines beside the present ones; no result changes",
        )
        self.advanced = button("▸ Advanced", self._unfold, checkable=True)
        self.advanced.setFlat(True)
        self.form: Container[Any] = Container()
        top = row(self.methods, self.run)
        top.setStretch(0, 1)
        self.looked_at = label(role="faint")
        adopt = button(
            "Adopt for this eye", session.adopt_look, tip="Use it for every visit that no reader has worked on"
        )
        self.look_box = panel(column(self.looked_at, row(adopt, button("Close", lambda: session.look_at(None)))))
        self._layout = column(top, self.advanced, self.form.native, self.look_box)
        self.setLayout(self._layout)
        self.methods.currentIndexChanged.connect(self._build_form)
        session.opened.connect(self._follow)
        session.measured.connect(self._follow_look)
        session.moved.connect(self._follow_look)
        self._follow()
        self._follow_look()

    @property
    def _chosen(self) -> Run | None:
        return self.session.study.protocol.locked or self.session.series.adopted

    def _follow(self) -> None:
        self.methods.setCurrentIndex(max(self.methods.findData(self._chosen and self._chosen.method), 0))
        self._build_form()

    def _follow_look(self) -> None:
        look = self.session.look
        self.look_box.setVisible(look is not None)
        if look:
            size = words.how_large(self.session.answered(self.session.current)).value
            self.looked_at.setText(
                f"{find_method(look.run.method).title} is the second line: {size}. No result has changed."
            )

    def _build_form(self) -> None:
        method = find_method(self.methods.currentData())
        run = self._chosen
        known = run.parameters if run and run.method == method.name and run.version == method.version else {}
        old = self.form.native
        self.form = form_for(method.parameters(**known))
        self._layout.replaceWidget(old, self.form.native)
        old.setParent(None)
        self.advanced.setVisible(bool(len(self.form)))
        self._unfold()

    def _unfold(self) -> None:
        self.advanced.setText("▾ Advanced" if self.advanced.isChecked() else "▸ Advanced")
        self.form.native.setVisible(self.advanced.isChecked() and bool(len(self.form)))
