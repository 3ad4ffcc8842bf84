"""How images are shown, in every pane."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar

from psygnal import Signal


class Layer(StrEnum):
    OUTLINE = "Outline"
    LANDMARKS = "Disc and fovea"
    GRID = "ETDRS grid"
    GHOST = "Previous outline"
    NEW = "New atrophy"
    ONSET = "Onset map"
    FORECAST = "Forecast, 1 to 3 years on"
    SPEED = "Speed of the border"
    DISAGREEMENT = "Where the other kind of image disagrees"
    SLAB = "OCT under Bruch's membrane"
    DOUBT = "Where the method is unsure"
    RAW = "Outline from this image alone"


@dataclass
class ViewSettings:
    changed: ClassVar[Signal] = Signal()

    layers: frozenset[Layer] = field(default=frozenset({Layer.OUTLINE, Layer.LANDMARKS}))
    hidden: bool = False
    """All that lies over the image, while the key is held."""
    fill: float = 0.1
    """The opacity of the lesion's inside."""
    brightness: float = 0.0
    contrast: float = 1.0
    since: int | None = None
    """The visit that this one is compared with. None is the one before it."""
    beside: int | None = None
    """The other series in the second pane."""
    blend: float = 0.0
    """How much of its image is laid over this one."""

    def set(self, **values: Any) -> None:
        vars(self).update(values)
        self.changed.emit()

    def limits(self, black: float, usual: float, white: float) -> tuple[float, float]:
        """Contrast turns about the image's usual level, so that the retina stays as bright as it was."""
        shift = self.brightness * (white - black)
        return usual + (black - usual - shift) / self.contrast, usual + (white - usual - shift) / self.contrast
