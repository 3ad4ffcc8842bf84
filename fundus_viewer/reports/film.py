"""What the patient is shown: their eyes on one clock, with large, plain words. The screen and the film share it."""

import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.measures.series import SeriesResult
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.reports import patient_words
from fundus_viewer.reports.fonts import font_file
from fundus_viewer.reports.pictures import Pictures
from fundus_viewer.reports.time_lapse import TimeLapse, comparable_visits
from fundus_viewer.reports.words import DISCLAIMER
from fundus_viewer.study.files import PixelFiles

FILM_SIZE = (1280, 720)
FRAMES_A_SECOND = 25
CODEC = "mp4v"
"""MPEG-4 part 2, which Windows and macOS play as they come. OpenCV's wheels cannot write H.264."""

MOVING_SECONDS = 7.0
HOLD_SECONDS = 0.9
LAST_HOLD_SECONDS = 3.0
MOST_HOLDS = 8
"""With more visits than this, the clock passes some without stopping."""

BACKGROUND = (14, 16, 20)
INK = (245, 247, 250)
FAINT = (176, 185, 198)
SMALL_PRINT = (130, 139, 152)
TRACK = (84, 92, 106)
BLUE = (86, 180, 233)

TITLE = 5.2
WORDS = 3.5
KEY = 2.7
"""The sizes of lettering, in hundredths of the picture's height."""
LEADING = 1.28


class _Pane(NamedTuple):
    """Where an eye's picture stands."""

    lapse: TimeLapse
    left: int
    top: int


@cache
def _font(size: int, bold: bool = False) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font_file(bold), size)


def _wrapped(text: str, font: ImageFont.FreeTypeFont, width: float) -> list[str]:
    lines: list[str] = []
    for word in text.split(" "):
        if lines and font.getlength(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


class Film:
    """Of one or two eyes, in the order given. It names nobody."""

    def __init__(self, eyes: Sequence[SeriesResult], pixels: PixelFiles, size: tuple[int, int] = FILM_SIZE) -> None:
        self.size = size
        self._eyes = eyes
        self._pixels = pixels
        self._unit = min(size[1], size[0] * 9 / 16) / 100
        self._panes: list[_Pane] = []
        self._page = Image.new("RGB", size, BACKGROUND)
        self._pen = ImageDraw.Draw(self._page)
        self._lay_out()
        self._backdrop = np.asarray(self._page)
        self.days = sorted({day for pane in self._panes for day in pane.lapse.days})
        """Of the visits that it runs through. Empty if nothing moves."""
        self._times, self._clock = _schedule(self.days)

    # What stands still

    def _lettering(self, size: float, bold: bool = False) -> ImageFont.FreeTypeFont:
        return _font(max(round(size * self._unit), 1), bold)

    def _write(self, lines: Sequence[str], x: float, y: float, size: float, anchor: str = "ma") -> float:
        """It gives the y below them."""
        for line in lines:
            self._pen.text((x, y), line, FAINT if size == KEY else INK, self._lettering(size, size == TITLE), anchor)
            y += LEADING * size * self._unit
        return y

    def _lines(self, sentences: Sequence[str], size: float, width: float) -> list[str]:
        return [line for sentence in sentences for line in _wrapped(sentence, self._lettering(size), width)]

    def _key(self) -> list[str]:
        shown = map(comparable_visits, self._eyes)
        with_first = any(len(visits) > 1 and patient_words.has_patch(visits[0]) for visits in shown)
        unchecked = any(result.latest and not result.signed for result in self._eyes)
        return patient_words.key(self._eyes, with_first) + [patient_words.UNCHECKED] * unchecked

    def _add_pane(self, result: SeriesResult, centre: float, top: float, side: float) -> None:
        if result.latest:
            lapse = TimeLapse(Pictures(result, self._pixels, side=int(side), close_up=True))
            self._panes.append(_Pane(lapse, round(centre - side / 2), round(top)))

    @property
    def _strip(self) -> int:
        """The height of the clock and the date below a picture."""
        return round(9.5 * self._unit)

    def _lay_out(self) -> None:
        if len(self._eyes) == 1:
            self._lay_out_one(self._eyes[0])
        else:
            self._lay_out_both()
        corner = self.size[0] - self._unit, self.size[1] - self._unit / 2
        self._pen.text(corner, DISCLAIMER, SMALL_PRINT, self._lettering(KEY / 2 + 0.2), "rd")

    def _lay_out_one(self, result: SeriesResult) -> None:
        width, height = self.size
        margin = 4 * self._unit
        side = min(height - 1.5 * margin - self._strip, width / 2) if result.latest else 0
        self._add_pane(result, margin + side / 2, margin, side)
        left = side + 2.5 * margin
        y = self._write([patient_words.title(result)], left, 2 * margin, TITLE, "la")
        for sentences, size in ((patient_words.sentences(result), 1.3 * WORDS), (self._key(), KEY)):
            y += margin
            for sentence in sentences:
                y = self._write(self._lines([sentence], size, width - left - margin), left, y, size, "la")
                y += size * self._unit / 2

    def _lay_out_both(self) -> None:
        width, height = self.size
        margin = 2.5 * self._unit
        column = width / 2 - 2 * margin
        unbroken = (part.replace(" ", "\N{NO-BREAK SPACE}") for part in self._key())
        key = self._lines(["  ".join(unbroken)], KEY, width - 2 * margin)
        said = [self._lines(patient_words.sentences(result), WORDS, column) for result in self._eyes]
        key_top = height - margin - len(key) * LEADING * KEY * self._unit
        words_top = key_top - margin - max(map(len, said)) * LEADING * WORDS * self._unit
        self._write(key, width / 2, key_top, KEY)
        for result, lines, centre in zip(self._eyes, said, (width / 4, 3 * width / 4), strict=True):
            top = self._write([patient_words.title(result)], centre, margin, TITLE) + self._unit
            self._add_pane(result, centre, top, min(words_top - self._strip - top, column))
            self._write(lines, centre, words_top if result.latest else height / 3, WORDS)

    # What moves

    @property
    def seconds(self) -> float:
        return self._times[-1]

    def day_at(self, seconds: float) -> float:
        return float(np.interp(seconds, self._times, self._clock))

    def seconds_at(self, day: float) -> float:
        return float(np.interp(day, self._clock, self._times))

    def load(self, progress: Progress = silent) -> None:
        """Read every image now, so that no frame has to wait for one."""
        waiting = [(pane.lapse, n) for pane in self._panes for n in range(len(pane.lapse.visits))]
        for lapse, n in each(waiting, progress, "Reading the pictures"):
            lapse.load(n)

    def frame(self, day: float) -> Array:
        """8-bit RGB."""
        frame = self._backdrop.copy()
        for lapse, left, top in self._panes:
            picture = np.vstack([lapse.frame(day), self._clock_strip(lapse, day)])
            frame[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
        return frame

    def _clock_strip(self, lapse: TimeLapse, day: float) -> Array:
        """A dot for each visit, a ring for the day, and below them the date."""
        side = lapse.pictures.side
        unit = self._unit
        strip = Image.new("RGB", (side, self._strip), BACKGROUND)
        caption = lapse.caption(day)
        between = caption == patient_words.BETWEEN
        font = self._lettering(WORDS, bold=not between)
        ImageDraw.Draw(strip).text((side / 2, 6 * unit), caption, FAINT if between else INK, font, "mm")
        pixels = np.array(strip)
        if lapse.days:
            ends = lapse.days[0], lapse.days[-1]
            *xs, now = np.interp([*lapse.days, day], ends, (1.5 * unit, side - 1.5 * unit)).round().astype(int).tolist()
            y = round(2.1 * unit)
            cv2.line(pixels, (xs[0], y), (xs[-1], y), TRACK, max(round(0.25 * unit), 1))
            for x in xs:
                cv2.circle(pixels, (x, y), round(0.55 * unit), BLUE if x <= now else TRACK, -1, cv2.LINE_AA)
            cv2.circle(pixels, (now, y), round(1.05 * unit), INK, max(round(0.25 * unit), 1), cv2.LINE_AA)
        return pixels

    def as_mp4(self, progress: Progress = silent) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "film.mp4"
            writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*CODEC), FRAMES_A_SECOND, self.size)
            if not writer.isOpened():
                raise UserError("This computer cannot write a film; save the handout instead.")
            try:
                shown: tuple[float, Array] | None = None
                for n in each(range(round(self.seconds * FRAMES_A_SECOND)), progress, "Making the film"):
                    day = self.day_at(n / FRAMES_A_SECOND)
                    if shown is None or shown[0] != day:
                        shown = day, cv2.cvtColor(self.frame(day), cv2.COLOR_RGB2BGR)
                    writer.write(shown[1])
            finally:
                writer.release()
            return path.read_bytes()


def _schedule(days: Sequence[int]) -> tuple[list[float], list[float]]:
    """Seconds, and the day at each. The clock runs evenly, and stops at visits."""
    if not days:
        return [0.0, LAST_HOLD_SECONDS], [0.0, 0.0]
    held = [days[round(n)] for n in np.linspace(0, len(days) - 1, min(len(days), MOST_HOLDS))]
    times: list[float] = []
    for n, day in enumerate(held):
        arrival = n * HOLD_SECONDS + MOVING_SECONDS * (day - days[0]) / (days[-1] - days[0])
        times += [arrival, arrival + (LAST_HOLD_SECONDS if day == days[-1] else HOLD_SECONDS)]
    return times, [float(day) for day in held for _ in range(2)]
