"""The widget that makes a label of the optic disc, from a box in a Shapes layer or without one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from magicgui.widgets import Container, PushButton
from napari.layers import Shapes
from napari.viewer import Viewer

from fundus_viewer.arrays import Mask
from fundus_viewer.errors import UserError
from fundus_viewer.gui.napari_widgets import layers
from fundus_viewer.gui.napari_widgets.background import Background
from fundus_viewer.gui.napari_widgets.method_choice import Choice, MethodChoice, layer_chooser
from fundus_viewer.methods import Prompts, Scan, Target
from fundus_viewer.methods.registry import BOX_METHOD
from fundus_viewer.progress import Progress
from fundus_viewer.study.records import Box
from fundus_viewer.workflows.review.disc_labels import outline_disc

DISC = "disc"
DISC_COLOURS = {None: "#56b4e9", 0: "transparent"}
EDGES_ACROSS = 300
"""A box's edge is this many times narrower than the image."""


class LabelDisc(Container[Any]):
    """It works on the image in view. The discs of a stack collect in one layer."""

    def __init__(self, napari_viewer: Viewer) -> None:
        self._viewer = napari_viewer
        self.boxes = layer_chooser(Shapes, "Boxes")
        self.choice = MethodChoice(Target.DISC, BOX_METHOD, self.boxes)
        self.draw = PushButton(text="Draw a box", tooltip="Then drag a box around the optic disc")
        self.make = PushButton(text="Make disc label", tooltip="From the selected shape, or else the newest")
        self.background = Background()
        super().__init__(widgets=[self.choice, self.draw, self.make, self.background], labels=False)
        self.native.layout().addStretch()
        self.draw.clicked.connect(lambda: self._refusing(self._draw))
        self.make.clicked.connect(lambda: self._refusing(self._make))

    def _refusing(self, action: Callable[[], None]) -> None:
        try:
            layers.count_images(self.choice.image.value)
            action()
        except UserError as error:
            self.background.message.value = str(error)

    def _draw(self) -> None:
        image = self.choice.image.value
        if self.boxes.value is None:
            width = max(layers.shape_of(image)[-2:]) / EDGES_ACROSS
            style = {"face_color": "transparent", "edge_color": "white", "edge_width": width}
            self._viewer.add_shapes(name="disc boxes", ndim=image.ndim, **style, **layers.placement_of(image))
            self.boxes.reset_choices()
        self._viewer.layers.selection.active = self.boxes.value
        self.boxes.value.mode = "add_rectangle"

    def _make(self) -> None:
        choice = self.choice.snapshot()
        number = layers.number_in_view(self._viewer, choice.image)
        box = None if self.boxes.value is None else layers.box_on(choice.image, self.boxes.value, number)
        self.background.start(partial(_outline, choice, number, box), partial(self._show, choice, number))

    def _show(self, choice: Choice, number: int, disc: Mask) -> None:
        if not disc.any():
            raise UserError("No optic disc was found; draw a box around it, and choose GrabCut.")
        active = self._viewer.layers.selection.active
        layer = layers.made_from(self._viewer, choice.image, DISC)
        if layer is None:
            empty = np.zeros(layers.shape_of(choice.image), np.uint8)
            layer = layers.add_labels(self._viewer, choice.image, DISC, empty, colormap=DISC_COLOURS, opacity=0.4)
        plane = layer.data[number] if layer.ndim == 3 else layer.data
        rows, columns = np.nonzero((plane > 0) != disc)
        place = (np.full_like(rows, number), rows, columns)[-layer.ndim :]
        layer.data_setitem(place, disc[rows, columns].astype(np.uint8))  # as a step that napari can undo
        self._viewer.layers.selection.active = active
        self.background.message.value = f"The disc is in “{layer.name}”."


def _outline(choice: Choice, number: int, box: Box | None, progress: Progress) -> Mask:
    progress(0, "Outlining the disc")
    scan = Scan.of(layers.read_image(choice.image, number), choice.modality)
    masks = outline_disc(scan, Prompts(box=box), choice.values, choice.load_model(), choice.method)
    return np.asarray(masks[0])
