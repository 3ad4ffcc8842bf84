"""The widget that outlines atrophy in an image layer, maps classes to lesion and gives the area."""

from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, Container, FloatSpinBox, PushButton, Table
from napari.layers import Image, Labels
from napari.viewer import Viewer

from fundus_viewer.gui.napari_widgets import layers
from fundus_viewer.gui.napari_widgets.background import Background, sentence
from fundus_viewer.gui.napari_widgets.method_choice import Choice, MethodChoice
from fundus_viewer.methods import Target
from fundus_viewer.methods.registry import DEFAULT_METHOD, find_method
from fundus_viewer.progress import Progress, each, part
from fundus_viewer.reports import words
from fundus_viewer.study.flags import WITHHOLDING, Flag
from fundus_viewer.study.records import LARGEST_UM, Facts, Scale
from fundus_viewer.workflows.analysis.outlines import NO_CLASS
from fundus_viewer.workflows.analysis.stacks import OutlinedImage, OutlinedStack, outline_stack

CLASSES = "classes"
PREVIEW = "preview"
LESION_COLOURS = {None: "#ffc828", 0: "transparent"}
OUTLINE_PX = 2


class OutlineAtrophy(Container[Any]):
    """Each result is a new layer, so that running again never costs what was painted."""

    def __init__(self, napari_viewer: Viewer) -> None:
        self._viewer = napari_viewer
        self.um_per_px = FloatSpinBox(label="µm per pixel", max=LARGEST_UM, step=0.001)
        self.um_per_px.native.setSpecialValueText("from the layer")
        self.choice = MethodChoice(Target.ATROPHY, DEFAULT_METHOD, self.um_per_px)
        self.run = PushButton(text="Run")
        self.background = Background()
        self.classes: Container[CheckBox] = Container(labels=False)
        self.map = PushButton(text="Map class to lesion")
        self._mapping = Container(widgets=[self.classes, self.map], labels=False)
        self.area = sentence()
        self.table = Table(tooltip="Select the cells and copy them to a spreadsheet")
        self.table.read_only = True
        self.table.native.horizontalHeader().setStretchLastSection(True)
        super().__init__(
            widgets=[self.choice, self.run, self.background, self._mapping, self.area, self.table], labels=False
        )
        self._mapping.margins = self.classes.margins = (0, 0, 0, 0)
        self._mapping.hide()
        self.table.hide()
        self.native.layout().addStretch()
        self._stack: OutlinedStack | None = None
        self._image: Image | None = None
        self._title = ""
        self._measured: Labels | None = None
        """The layer whose area is shown."""
        self.run.clicked.connect(self._run)
        self.map.clicked.connect(self._map)
        napari_viewer.layers.events.removed.connect(self._forget_removed)

    def _run(self) -> None:
        choice = self.choice.snapshot()
        self._close_mapping()
        self.background.start(partial(_outline, choice, self.um_per_px.value), partial(self._show, choice))

    def _show(self, choice: Choice, stack: OutlinedStack) -> None:
        self._stack = stack
        self._image = choice.image
        self._title = find_method(choice.method).title
        if stack.classes is None:
            self._add_lesion(self._title)
            return
        numbered = np.where(stack.classes == NO_CLASS, 0, stack.classes + 1)
        classes = layers.add_labels(self._viewer, choice.image, CLASSES, numbered, opacity=0.35)
        in_view = layers.number_in_view(self._viewer, classes)
        self._offer_classes(classes, stack.class_counts[in_view], stack.images[in_view].lesion_classes or ())
        self._add_lesion(PREVIEW).editable = False

    def _add_lesion(self, purpose: str) -> Labels:
        assert self._stack and self._image is not None
        lesions = np.stack([one.lesion for one in self._stack.images])
        layer = layers.add_labels(self._viewer, self._image, purpose, lesions, colormap=LESION_COLOURS, opacity=1)
        layer.contour = OUTLINE_PX
        self._measure(layer)
        return layer

    # Mapping classes

    def _offer_classes(self, layer: Labels, count: int, ticked: tuple[int, ...]) -> None:
        self.classes.clear()
        for number in range(count):
            place = {0: ", the darkest", count - 1: ", the brightest"}.get(number, "")
            tick = CheckBox(value=number in ticked, text=f"Class {number}{place}")
            red, green, blue, _ = np.rint(255 * layer.get_color(number + 1)).astype(int)
            tick.native.setStyleSheet(f"QCheckBox {{ border-right: 24px solid rgb({red}, {green}, {blue}); }}")
            tick.changed.connect(self._preview)
            self.classes.append(tick)
        self._mapping.show()

    def _with_ticked(self) -> partial[OutlinedStack]:
        assert self._stack is not None
        ticked = [number for number, tick in enumerate(self.classes) if tick.value]
        return partial(self._stack.mapped, ticked, len(self.classes))

    def _preview(self) -> None:
        def show(stack: OutlinedStack) -> None:
            assert self._image is not None
            self._stack = stack
            preview = layers.made_from(self._viewer, self._image, PREVIEW)
            if preview is None:
                preview = self._add_lesion(PREVIEW)
            preview.data = np.stack([one.lesion for one in stack.images]).view(np.uint8).reshape(preview.data.shape)
            preview.editable = False

        self.background.start(self._with_ticked(), show)

    def _map(self) -> None:
        def keep(stack: OutlinedStack) -> None:
            self._stack = stack
            self._close_mapping()
            self._add_lesion(self._title)

        self.background.start(self._with_ticked(), keep)

    def _close_mapping(self) -> None:
        self._mapping.hide()
        for purpose in (CLASSES, PREVIEW) if self._image is not None else ():
            if (layer := layers.made_from(self._viewer, self._image, purpose)) is not None:
                self._viewer.layers.remove(layer)

    # The area

    def _measure(self, layer: Labels | None) -> None:
        """From now on, whenever it is painted on or another of its images is shown."""
        for event in _changes_of(self._measured):
            event.disconnect(self._show_areas)
        self._measured = layer
        for event in _changes_of(layer):
            event.connect(self._show_areas)
        self._show_areas()

    def _forget_removed(self) -> None:
        if self._measured is not None and self._measured not in self._viewer.layers:
            self._measure(None)

    def _show_areas(self) -> None:
        layer = self._measured
        self.table.visible = layer is not None and layer.ndim == 3
        if layer is None or self._stack is None:
            self.area.value = ""
            return
        planes = layer.data.reshape(-1, *layer.data.shape[-2:])
        rows = [_area(one, int(np.count_nonzero(plane))) for one, plane in zip(self._stack.images, planes, strict=True)]
        area, notes = rows[layers.number_in_view(self._viewer, layer)]
        self.area.value = f"Area in “{layer.name}”: {area}. {notes}".strip()
        self.table.value = {"data": rows, "index": range(len(rows)), "columns": ("Area", "Notes")}


def _changes_of(layer: Labels | None) -> list[Any]:
    """Not `paint`, which a fill announces before it has changed the data."""
    return [] if layer is None else [layer.events.set_data, layer.events.labels_update]


def _outline(choice: Choice, um_per_px: float, progress: Progress) -> OutlinedStack:
    numbers = range(layers.count_images(choice.image))
    reading = each(numbers, part(progress, 0, 0), "Reading images")
    pixels = [layers.read_image(choice.image, number) for number in reading]
    facts = Facts(modality=choice.modality, scale=Scale.square(um_per_px or None) or layers.scale_of(choice.image))
    dates = layers.dates_of(choice.image)
    return outline_stack(pixels, dates, facts, choice.method, choice.values, choice.load_model(), progress)


def _area(image: OutlinedImage, pixels: int) -> tuple[str, str]:
    """In words, and with what the product has to point out about it."""
    mm2 = image.frame.mm2(pixels)
    flags = (*image.flags, Flag.NO_SCALE) if mm2 is None else image.flags
    notes = " ".join(flag.text for flag in flags)
    if any(flag in WITHHOLDING for flag in flags):
        return "withheld", notes
    return words.quantity(pixels, "pixel") if mm2 is None else f"{mm2:.2f} mm²", notes
