"""Pictures like those that a Heidelberg device exports, and a short way to read them."""

import datetime
import io
from importlib.resources import files
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fundus_viewer.importing.reading import find_input, read_input
from fundus_viewer.study.records import Facts

FONTS = ("Aileron", "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono", "DejaVuSerif", "STIXGeneral")
"""Pillow's own, and those that come with matplotlib."""
DATE_SPELLINGS = {
    "{d:02}/{m:02}/{y}": True,
    "{d:02}.{m:02}.{y}": True,
    "{d}.{m}.{y}": True,
    "{d:02}-{m:02}-{y}": True,
    "{m}/{d}/{y}": False,
    "{m:02}/{d:02}/{y}": False,
    "{y}-{m:02}-{d:02}": None,
    "{y}/{m:02}/{d:02}": None,
    "{d:02}-{name}-{y}": None,
}
"""Each with whether it is day-first."""
KIND_SPELLINGS = {
    "BAF {degrees}° ART({frames}) [HR]": "FAF",
    "AF {degrees}° ART [HS]": "FAF",
    "IR {degrees}° ART({frames}) [HR]": "NIR",
    "IR&OCT {degrees}° ART [HS] ART({frames}) Q: 35": "NIR",
    "IR {degrees}° ART + OCT 20° (5.8 mm) ART ({frames}) Q: 28 [HR]": "NIR",
    "FA 0:{frames}.20 {degrees}° ART [HS]": "an angiogram",
    "ICGA 12:{frames}.51 {degrees}° [HR]": "an angiogram",
    "BR {degrees}° ART({frames})": "a red-free, reflectance or multicolour image",
    "IRAF {degrees}° ART({frames})": "an infrared autofluorescence image",
}


class RandomBar(NamedTuple):
    strip: np.ndarray
    day_first: bool | None
    truth: tuple
    """The date, the eye, the kinds and the degrees."""
    description: str


def outcomes(path, day_first=None, recall=lambda stamp: None, **typed):
    return list(read_input(find_input(path), Facts(**typed), recall, day_first))


def retina(seed=0, side=496, grain=0):
    rng = np.random.default_rng(seed)
    smooth = cv2.resize(rng.normal(120, 20, (24, 24)), (side, side), interpolation=cv2.INTER_CUBIC)
    return (smooth + rng.normal(0, 1 + grain, smooth.shape)).clip(1, 255).astype(np.uint8)


def bscan(rows=496, columns=512):
    depth = np.arange(rows)[:, None] - rows / 2 + 15 * np.sin(np.arange(columns) / 90)
    layers = 200 * np.exp(-((depth / 40) ** 2)) * (0.7 + 0.3 * np.cos(depth / 4))
    return (layers + np.random.default_rng(0).integers(0, 12, layers.shape)).astype(np.uint8)


def bar(*lines, columns=496, font="DejaVuSans", size=16):
    """The lines end at the foot of the bar, left of a logo."""
    strip = Image.new("L", (columns, 100))
    if font == "Aileron":
        face = ImageFont.load_default(size)
    else:
        face = ImageFont.truetype(str(files("matplotlib") / "mpl-data/fonts/ttf" / f"{font}.ttf"), size)
    draw = ImageDraw.Draw(strip)
    for n, line in enumerate(reversed(lines)):
        draw.text((10, 86 - 29 * n), line, 255, face, anchor="ls")
    draw.text((columns - 2, 98), "MAKER", 255, face, anchor="rs")
    return np.asarray(strip)


def export(*lines, image=None, mark=None):
    """The image above a bar, with a 200 µm mark whose arms have `mark` pixels."""
    image = retina() if image is None else image.copy()
    if mark:
        image[-9 - mark : -9, 10:12] = 255
        image[-11:-9, 10 : 10 + mark] = 255
    return np.vstack([image, bar(*lines, columns=image.shape[1])])


def through_jpeg(image, quality):
    content = io.BytesIO()
    Image.fromarray(image).save(content, "JPEG", quality=quality)
    return np.asarray(Image.open(content))


def random_bar(rng):
    date = datetime.date(2006, 1, 1) + datetime.timedelta(int(rng.integers(7300)))
    date_spelling = str(rng.choice(list(DATE_SPELLINGS)))
    kind_spelling = str(rng.choice(list(KIND_SPELLINGS)))
    eye = str(rng.choice(["OD", "OS"]))
    degrees = int(rng.choice([15, 20, 30, 35, 55, 102]))
    lines = [
        date_spelling.format(d=date.day, m=date.month, y=date.year, name=f"{date:%b}") + f", {eye}",
        kind_spelling.format(degrees=degrees, frames=rng.integers(10, 60)),
    ]
    if rng.random() < 0.3:
        lines.insert(0, "Doe, Jane, 03.04.1951, #00417")
    font = str(rng.choice(FONTS))
    size = int(rng.integers(13, 21))
    quality = int(rng.choice([30, 50, 75, 95]))
    strip = through_jpeg(bar(*lines, columns=768, font=font, size=size), quality)
    truth = date, eye, (KIND_SPELLINGS[kind_spelling],), degrees
    return RandomBar(strip, DATE_SPELLINGS[date_spelling], truth, f"{lines} in {font} {size}, quality {quality}")
