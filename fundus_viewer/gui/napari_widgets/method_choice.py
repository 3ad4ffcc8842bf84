"""What both widgets ask first: the image, its kind, the method, its parameters and its model."""

from pathlib import Path
from typing import Any, NamedTuple, cast

from magicgui.widgets import ComboBox, Container, FileEdit, Widget, create_widget
from napari.layers import Image, Layer

from fundus_viewer.gui.forms import form_for
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Modality, Target
from fundus_viewer.methods.registry import find_method, installed
from fundus_viewer.reports import words


def layer_chooser(kind: type[Layer], label: str) -> ComboBox:
    """napari keeps its choices up to date."""
    return cast(ComboBox, create_widget(annotation=kind, label=label))


class Choice(NamedTuple):
    """A snapshot of the form, for a thread to work from."""

    image: Image
    modality: Modality
    method: str
    values: dict[str, Any]
    model_file: Path | None

    def load_model(self) -> Model | None:
        return Model.load(self.model_file) if self.model_file else None


class MethodChoice(Container[Any]):
    def __init__(self, target: Target, first: str, own_field: Widget) -> None:
        methods = [(method.title, name) for name, method in installed().methods.items() if method.target is target]
        modalities = [(name.capitalize(), modality) for modality, name in words.MODALITIES.items()]
        self.image = layer_chooser(Image, "Image")
        self.modality = ComboBox(choices=modalities, label="Kind")
        self.method = ComboBox(choices=methods, value=first, label="Method")
        self.model = FileEdit(label="Model", filter="*.safetensors", tooltip="A model of your own; none is needed")
        super().__init__(widgets=[self.image, self.modality, own_field, self.method, self.model])
        self.margins = (0, 0, 0, 0)
        self.fields: dict[str, Any] = {}
        """The widgets of the method's parameters, by name."""
        self.method.changed.connect(self._follow_method)
        self.image.changed.connect(self._follow_image)
        self._follow_method()

    def _follow_method(self) -> None:
        method = find_method(self.method.value)
        for field in self.fields.values():
            self.remove(field)
        form = form_for(method.parameters())
        self.fields = {field.name: field for field in form}
        form.clear()
        self.extend(self.fields.values())
        self.method.tooltip = method.summary
        self.model.line_edit.value = ""
        self.model.visible = method.learns

    def _follow_image(self) -> None:
        """Only our reader says what kind an image is."""
        known = self.image.value.metadata.get("modality") if self.image.value is not None else None
        if isinstance(known, Modality):
            self.modality.value = known

    def snapshot(self) -> Choice:
        typed = self.model.line_edit.value.strip()
        values = {name: field.value for name, field in self.fields.items()}
        return Choice(self.image.value, self.modality.value, self.method.value, values, Path(typed) if typed else None)
