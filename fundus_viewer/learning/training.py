"""What every training run is told, whatever the method."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

from fundus_viewer.progress import Progress, part, silent


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"
    MPS = "mps"


DEVICE_VARIABLE = "FUNDUS_VIEWER_DEVICE"
"""It says what `AUTO` means, also in the processes that this one starts."""


@dataclass(frozen=True)
class Training:
    epochs: int | None = None
    """Passes over the images. None leaves the length to the method."""
    seed: int = 0
    device: Device = Device.AUTO
    progress: Progress = silent
    on_loss: Callable[[float], None] | None = None
    mixed_on_processor: bool = False
    """Train in bfloat16 on a processor that has it: faster, but the result depends on the computer."""

    def steps(self, images: int, batch: int, default: int) -> int:
        return default if self.epochs is None else self.epochs * -(-images // batch)

    def part(self, start: float, end: float) -> Training:
        return replace(self, progress=part(self.progress, start, end))
