"""What came of a training: how the new model compares, and the reader's decision."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from fundus_viewer.gui.training.parts import Card, PictureGrid, icon_button, set_primary
from fundus_viewer.gui.widgets import label, row
from fundus_viewer.imaging.display import outline_colours
from fundus_viewer.reports import words
from fundus_viewer.workflows.training.acceptance import Compared, Verdict
from fundus_viewer.workflows.training.train import Trained


class VerdictCard(Card):
    def __init__(self, adopt: Callable[[], None], discard: Callable[[], None]) -> None:
        super().__init__()
        self.headline = label(role="large")
        self.detail = label()
        self.grid = PictureGrid("help-circle-outline")
        self._legend = QLabel(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self.adopt = icon_button("check", "Adopt the new model", adopt)
        self.discard = icon_button("delete-outline", "Discard it", discard)
        effect = label(
            "Eyes that use this method get new proposals. Corrected and signed visits stay, and you can roll back.",
            "faint",
        )
        decision = row(self.adopt, self.discard, effect)
        decision.setStretch(2, 1)
        self.fill(label("What came of it", "heading"), self.headline, self.detail, self.grid, self._legend, decision)

    def show_verdict(self, trained: Trained) -> None:
        verdict = trained.verdict
        self.headline.setText(_headline(verdict))
        self.detail.setText(f"{_detail(verdict)} {trained.note}".strip())
        shown = verdict.shown if verdict else []
        before = [(f"Before: {one.scores[0]:.0%} agreement", one.pictures[0]) for one in shown]
        after = [(f"After: {one.scores[1]:.0%} agreement\n{one.name}", one.pictures[1]) for one in shown]
        self.grid.show_pictures(before + after, columns=max(len(shown), 2))
        self._legend.setText(_legend(shown))
        set_primary(self.adopt, bool(verdict and verdict.recommended))
        set_primary(self.discard, bool(verdict and not verdict.better))


def _headline(verdict: Verdict | None) -> str:
    if verdict is None or not verdict.images:
        return "The new model could not be tested"
    if verdict.recommended:
        return "The new model is better"
    return "The new model fits your label, but is untested" if verdict.better else "The new model is not better"


def _detail(verdict: Verdict | None) -> str:
    if verdict is None:
        return "There is no earlier model with labels to compare it on. Adopt it, and judge its outlines yourself."
    if not verdict.images:
        return verdict.text
    scores = f"Its agreement with the reader's outlines went from {verdict.before:.1%} to {verdict.after:.1%}."
    return f"{scores} That was {verdict.basis}.{verdict.warning}"


def _legend(shown: Sequence[Compared]) -> str:
    """As markup. It holds none of the reader's text."""
    by_colours: dict[tuple[tuple[int, ...], ...], list[str]] = {}
    for modality in sorted({one.modality for one in shown}):
        by_colours.setdefault(outline_colours(modality), []).append(words.MODALITIES[modality])
    keys = []
    for (model, reader), modalities in by_colours.items():
        where = f" ({', '.join(modalities)})" if len(by_colours) > 1 else ""
        keys.append(f"{_line(model)} the model &nbsp; {_line(reader)} the reader{where}")
    return " &nbsp; &nbsp; ".join(keys)


def _line(colour: tuple[int, ...]) -> str:
    return f'<span style="color: rgb{colour}">━━</span>'
