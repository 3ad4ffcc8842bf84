"""A form for a method's parameters."""

from enum import Enum
from typing import Any

from magicgui.widgets import Container, create_widget

from fundus_viewer.methods import Parameters

LIMITS = {"ge": "min", "gt": "min", "le": "max", "lt": "max"}
"""From pydantic's names to magicgui's."""


def form_for(parameters: Parameters) -> Container[Any]:
    """A widget for each field, with its title, description, limits and value."""
    widgets = []
    for name, field in type(parameters).model_fields.items():
        options = {
            option: getattr(rule, bound)
            for rule in field.metadata
            for bound, option in LIMITS.items()
            if hasattr(rule, bound)
        }
        options["tooltip"] = field.description
        value = getattr(parameters, name)
        if isinstance(value, Enum):
            options["choices"] = [(str(member.value), member) for member in type(value)]
        title = field.title or name.replace("_", " ").capitalize()
        widgets.append(create_widget(value, field.annotation, name, label=title, options=options))
    form = Container(widgets=widgets)
    form.margins = (0, 0, 0, 0)
    return form
