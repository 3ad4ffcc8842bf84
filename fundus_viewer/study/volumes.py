"""An OCT volume with its place on a fundus image, and the file in which a study keeps it."""

import hashlib
import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError


@dataclass(frozen=True, eq=False, repr=False)
class Volume:
    """One or more straight B-scans."""

    scans: Array
    """uint8 (scans, rows, columns), on a logarithmic scale as devices show them. The vitreous is at the top."""
    lines: Array
    """(scans, 2, 2): the points of the fundus image at the left and the right edge of each B-scan."""
    um_per_row: float
    um_per_px: float
    """Of the fundus image. It sizes filters and sets the aspect of a B-scan; no area is measured by it."""
    field_known: bool = True
    """False where the file gives angles but not the fundus image's field. `lines` then stand for 30°."""

    @property
    def um_per_column(self) -> float:
        length_px = np.linalg.norm(self.lines[:, 1] - self.lines[:, 0], axis=1).mean()
        return float(length_px * self.um_per_px / self.scans.shape[2])

    @property
    def _geometry(self) -> dict[str, object]:
        return {
            "lines": self.lines.tolist(),
            "um_per_row": float(self.um_per_row),
            "um_per_px": float(self.um_per_px),
            "field_known": self.field_known,
        }

    @cached_property
    def hash(self) -> str:
        digest = hashlib.sha256(f"{self.scans.shape}{self._geometry}".encode())
        digest.update(np.ascontiguousarray(self.scans).data)
        return digest.hexdigest()

    def packed(self) -> bytes:
        """A losslessly compressed TIFF with a page for each B-scan. It holds nothing else of the device's file."""
        import tifffile  # slow to import

        content = io.BytesIO()
        tifffile.imwrite(
            content,
            self.scans,
            photometric="minisblack",
            compression="zlib",
            compressionargs={"level": 1},
            metadata=self._geometry,
        )
        return content.getvalue()

    @staticmethod
    def unpacked(content: bytes) -> Volume:
        import tifffile

        try:
            with tifffile.TiffFile(io.BytesIO(content)) as file:
                (stated,) = file.shaped_metadata or ()
                scans = file.asarray()
        except Exception:  # a damaged file makes the parser raise anything
            raise UserError("An OCT volume of the study is damaged; restore it from a backup.") from None
        scans.flags.writeable = False
        return Volume(
            scans, np.array(stated["lines"]), stated["um_per_row"], stated["um_per_px"], stated["field_known"]
        )
