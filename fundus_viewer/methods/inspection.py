"""What can be told of an image before anything is outlined on it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict

from fundus_viewer.arrays import Point
from fundus_viewer.imaging.scan import Scan


class Inspection(BaseModel):
    """It raises doubts, and never sets a fact."""

    model_config = ConfigDict(frozen=True)

    fovea: Point | None
    """In the file's pixels. None if it cannot be found."""
    fovea_error_px: float | None
    """The radius around `fovea` that holds the true one 95 times in 100."""
    wrong_kind: bool
    """It looks like another modality than it is said to be, or like no retina."""
    poor: bool
    """It is too blurred, hazy, dark or noisy to measure."""
    quality: float
    """From 0 to 1, to rank the images of one eye."""


class Inspector(ABC):
    """Subclass it, and name the class in the entry-point group `fundus_viewer.inspectors`."""

    @property
    @abstractmethod
    def version(self) -> str:
        """It differs whenever the answers do, so that stored ones are computed again."""

    @abstractmethod
    def inspect(self, scan: Scan) -> Inspection:
        """From the scan's pixels, field and modality alone."""

    def inspect_all(self, scans: Iterable[Scan], count: int) -> Iterable[Inspection]:
        """The `count` scans of a series, in order. Override it to work on several at once."""
        return map(self.inspect, scans)
