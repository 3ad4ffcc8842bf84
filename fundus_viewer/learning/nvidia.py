"""How to put an NVIDIA card to work that torch does not use. It asks the driver, since torch may not see the card."""

import os
import shlex
import subprocess
import sys
from importlib.metadata import version
from typing import NamedTuple

QUERY = ("nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader")
QUERY_SECONDS = 10
INDEX = "https://download.pytorch.org/whl"

BUILD = "cu132"
OLDEST_CARD = 7.5
OLDEST_DRIVER = 580
"""torch's build for CUDA 13.2, and the least compute capability and driver that CUDA 13 accepts."""


class NvidiaCard(NamedTuple):
    name: str
    capability: float
    driver: int


class Advice(NamedTuple):
    text: str
    command: str = ""
    """To be run in a terminal."""


def find_card() -> NvidiaCard | None:
    """The first, which is the one that torch would use. None too if the driver is absent or cannot say."""
    no_console = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    try:
        listed = subprocess.check_output(
            QUERY, text=True, stderr=subprocess.DEVNULL, timeout=QUERY_SECONDS, creationflags=no_console
        )
        name, capability, driver = listed.splitlines()[0].rsplit(", ", 2)
        return NvidiaCard(name, float(capability), int(driver.partition(".")[0]))
    except OSError, subprocess.SubprocessError, ValueError, IndexError:
        return None


def advice_for(card: NvidiaCard, installed_cuda: str | None) -> Advice:
    """For a card that is not in use. `installed_cuda` is `torch.version.cuda`."""
    unused = f"This computer's graphics card ({card.name}) is not in use."
    if card.capability < OLDEST_CARD:
        return Advice(f"{unused} It is too old for the training library.")
    steps = []
    if card.driver < OLDEST_DRIVER:
        steps.append(f"install version {OLDEST_DRIVER} or later of its driver from nvidia.com/drivers")
    if installed_cuda is None:
        steps.append("run this command in a terminal, with Fundus Viewer closed")
    if not steps:
        return Advice(f"{unused} Its software is in order; close other programs that use it, or restart the computer.")
    command = _install_command() if installed_cuda is None else ""
    return Advice(f"{unused} To put it to work, {', and then '.join(steps)}.", command)


def _install_command() -> str:
    release = version("torch").partition("+")[0]
    python = sys.executable.replace("pythonw", "python")  # the one without a console would show no progress
    words = [python, "-m", "pip", "install", f"torch=={release}+{BUILD}", "--index-url", f"{INDEX}/{BUILD}"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def advice() -> Advice | None:
    """None unless there is a card that training would not use."""
    import torch

    from fundus_viewer.learning.devices import choose_device, failures

    if choose_device().type == "cuda":
        return None
    card = find_card()
    found = advice_for(card, torch.version.cuda) if card else Advice("")
    text = f"{failures()} {found.text}".strip()
    return found._replace(text=text) if text else None
