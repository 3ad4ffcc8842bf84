"""Find and read lines of light text on black, with rapidocr's recogniser."""

import os
import threading
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import cv2
import numpy as np

from fundus_viewer.arrays import Array

MODEL = "PP-OCRv6_rec_small.onnx"
"""It comes in rapidocr's wheel. Given its path, rapidocr never tries to download one."""

INK = 100
"""Brighter than the ringing of a poor JPEG."""
START_COLUMNS = 120
"""Every line starts within these, and no logo does."""
LONGEST_LINE = 480
LINE_HEIGHTS = range(7, 34)
END_OF_LINE = 40
"""A gap of this many columns."""

_loading = threading.Lock()


def find_lines(strip: Array) -> list[Array]:
    """The lines at the left of an 8-bit strip, from the top, each cut out closely."""
    ink = strip[:, :LONGEST_LINE] > INK
    inked_rows = np.pad(ink[:, :START_COLUMNS].any(axis=1), 1)
    lines = []
    for top, bottom in np.flatnonzero(np.diff(inked_rows)).reshape(-1, 2).tolist():
        if bottom - top in LINE_HEIGHTS:
            columns = np.flatnonzero(ink[top:bottom].any(axis=0))
            first_run = np.split(columns, np.flatnonzero(np.diff(columns) > END_OF_LINE) + 1)[0]
            lines.append(strip[max(top - 1, 0) : bottom + 1, max(first_run[0] - 1, 0) : first_run[-1] + 2])
    return lines


def read_line(line: Array, stretch: float, margin: int) -> str:
    """The text of a line that is widened by `stretch` and given a margin."""
    return _read(line.tobytes(), len(line), stretch, margin)


@lru_cache(maxsize=4096)
def _read(content: bytes, rows: int, stretch: float, margin: int) -> str:
    line = np.pad(np.frombuffer(content, np.uint8).reshape(rows, -1), margin)
    enlarged = cv2.resize(255 - line, None, fx=2 * stretch, fy=2, interpolation=cv2.INTER_CUBIC)
    with _loading:
        recogniser = _recogniser()
    return " ".join(recogniser(cv2.cvtColor(enlarged, cv2.COLOR_GRAY2BGR)).txts or ())


@cache
def _recogniser() -> Any:
    # Unless this is set before it loads, onnxruntime reports its use to its maker.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from rapidocr import RapidOCR

    onnxruntime.disable_telemetry_events()
    return RapidOCR(
        params={
            "Global.use_det": False,
            "Global.use_cls": False,
            "Global.use_preprocess_img": False,
            "Global.log_level": "critical",
            "Rec.model_path": str(files("rapidocr") / "models" / MODEL),
            "Rec.rec_img_shape": [3, 48, 48],  # short lines are not padded
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # files are read side by side
        }
    )
