"""Import what is slow to load in one thread, so that the list of patients need not wait for it."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from enum import StrEnum
from functools import cache
from importlib import import_module


class Part(StrEnum):
    """In the order in which a reader is likely to need them."""

    PICTURES = "fundus_viewer.imaging.display"
    EYE = "fundus_viewer.gui.screens.workspace"
    WATCHING = "fundus_viewer.gui.state.folder_watch"
    IMPORTING = "fundus_viewer.gui.screens.importing"


TORCH_DELAY_SECONDS = 1
"""Loading torch slows the window, so the eye that is being opened is drawn first."""


_thread = ThreadPoolExecutor(1, "loading")


@cache
def load(part: Part) -> Future[None]:
    """Wait for it before importing that part: two threads that import one package can see it half made."""
    return _thread.submit(_load, part)


def _load(part: Part) -> None:
    import_module(part)
    if part is Part.EYE:
        from fundus_viewer.gui.canvas.layers import warm_up

        warm_up()


@cache
def training_device() -> Future[str]:
    """In words. Finding out loads torch, so that the first click or box answers at once."""
    return _thread.submit(_describe_device)


def _describe_device() -> str:
    time.sleep(TORCH_DELAY_SECONDS)
    from fundus_viewer.learning.devices import choose_device, describe_device

    return describe_device(choose_device())
