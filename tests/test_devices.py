"""Cards that fail are simulated: a made-up card's work is done on the processor, and then spoiled."""

import subprocess

import numpy as np
import pytest
import torch

from fundus_viewer.cli.common import using
from fundus_viewer.errors import UserError
from fundus_viewer.execution import threads
from fundus_viewer.learning import devices, nvidia
from fundus_viewer.learning.batches import made_ahead
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.training import Device, Training
from fundus_viewer.learning.unet import ready_unet
from fundus_viewer.methods import Card, Model
from fundus_viewer.methods.registry import find_method, installed
from tests import plain

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nFor debugging pass a variable"
MPS_FULL = "MPS backend out of memory (MPS allocated: 8.00 GB)"


@pytest.fixture
def card(monkeypatch):
    """Plugs in a card. `spoil` gets the true gradient of its trial, and gives the card's."""
    true = devices.trial_gradient(devices.PROCESSOR)
    monkeypatch.setattr(devices, "_failures", {})
    monkeypatch.setattr(devices, "is_present", lambda card: card is Device.CUDA)

    def plug_in(spoil=lambda gradient: gradient):
        monkeypatch.setattr(devices, "trial_gradient", lambda device: true if device.type == "cpu" else spoil(true))

    devices._try_out.cache_clear()
    yield plug_in
    devices._try_out.cache_clear()


def no_kernel(_):
    raise RuntimeError(NO_KERNEL)


def test_a_card_that_rounds_like_bfloat16_is_trusted(card):
    card(lambda gradient: gradient.bfloat16().float())
    assert (devices.choose_device().type, devices.choose_device(Device.CPU).type) == ("cuda", "cpu")
    assert devices.failures() == ""
    assert nvidia.advice() is None


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (no_kernel, "failed a short test (CUDA error: no kernel image is available for execution on the device)"),
        (lambda gradient: gradient.flip(0), "gave a wrong result in a short test"),
        (lambda gradient: gradient * np.nan, "gave a wrong result in a short test"),
    ],
)
def test_a_card_that_fails_its_trial_gives_way_to_the_processor(card, spoil, said):
    card(spoil)
    assert devices.choose_device() == devices.choose_device(Device.CUDA) == devices.PROCESSOR
    assert devices.failures() == f"The NVIDIA graphics card {said}, so the processor has taken over."


@pytest.mark.parametrize(
    ("error", "said"), [(devices.OutOfMemory(), "has too little memory"), (RuntimeError("It fell off"), "It fell off")]
)
def test_the_processor_starts_afresh_if_a_card_fails_in_training(
    error, said, card, visits, study, cli, tmp_path, monkeypatch
):
    class Fragile(plain.Bright):
        name = "wnet"

        def train(self, examples, parameters, start, training):
            seen.append((devices.choose_device(training.device).type, len(list(examples))))
            if seen[-1][0] == "cuda":
                raise error
            return Model(Card(method="wnet"), {"weight": np.zeros(1)})

    seen = []
    Fragile.parameters = find_method("wnet").parameters
    monkeypatch.setitem(installed().methods, "wnet", Fragile())
    card()
    printed = cli("train", "wnet", study.folder, "--out", tmp_path / "model")
    assert seen == [("cuda", 4), ("cpu", 4)]
    assert said in printed
    assert "the processor has taken over" in printed


@pytest.mark.parametrize("full", [torch.OutOfMemoryError(), RuntimeError(MPS_FULL)])
def test_the_batch_is_halved_when_memory_runs_out_and_only_then(full):
    begin(Training())
    network, sizes = torch.nn.Linear(1, 1), []

    def train(limit, error):
        def loss(batch):
            sizes.append(len(batch))
            if len(batch) > limit:
                raise error
            return network(batch).mean()

        update = Update(loss, [torch.optim.SGD(network.parameters(), 0.1)])
        fit(network, [update], lambda size: torch.ones(size, 1), 8, 2, Training())

    train(2, full)
    assert sizes == [8, 4, 2, 2]
    with pytest.raises(UserError, match="too little memory"):
        train(0, full)
    with pytest.raises(RuntimeError, match="no kernel"):
        train(2, RuntimeError(NO_KERNEL))


def test_outlining_never_uses_a_card(card):
    card()
    network = ready_unet(find_method("disc-unet").shipped_model().described())
    assert next(network.parameters()).device == devices.PROCESSOR


def test_samples_made_ahead_follow_from_the_seed_alone(monkeypatch):
    def first_twenty(seed, together, thread_count):
        monkeypatch.setattr(threads, "THREADS", thread_count)
        take = made_ahead(lambda rng: rng.random(), seed, together)
        return [take() for _ in range(20)]

    assert first_twenty(0, 1, 1) == first_twenty(0, 3, 8)
    assert len({*first_twenty(0, 3, 8), *first_twenty(1, 3, 8)}) == 40


@pytest.mark.parametrize(
    ("listed", "installed_cuda", "said", "build"),
    [
        ("NVIDIA GeForce RTX 4060, 8.9, 581.15", None, "work, run this command", "cu132"),
        ("NVIDIA GeForce RTX 4060, 8.9, 566.36", None, "nvidia.com/drivers, and then run this command", "cu132"),
        ("NVIDIA GeForce RTX 5080, 12.0, 572.16", "13.2", "version 580 or later of its driver", None),
        ("NVIDIA GeForce RTX 5080, 12.0, 581.15", "13.2", "restart", None),
        ("NVIDIA GeForce GTX 1080, 6.1, 580.65.06", "13.2", "too old", None),
    ],
)
def test_an_unused_card_gets_the_step_that_puts_it_to_work(listed, installed_cuda, said, build, monkeypatch):
    monkeypatch.setattr(subprocess, "check_output", lambda *_, **__: f"{listed}\n")
    monkeypatch.setattr(devices, "is_present", lambda _: False)
    monkeypatch.setattr(torch.version, "cuda", installed_cuda)
    advice = nvidia.advice()
    assert listed.partition(",")[0] in advice.text
    assert said in advice.text
    assert advice.command.rpartition("/")[2] == (build or "")


def test_a_commands_device_reaches_training_that_was_not_told_of_it(card):
    card()
    assert devices.choose_device().type == "cuda"
    with using(Device.CPU):
        assert devices.choose_device().type == "cpu"
    assert devices.choose_device().type == "cuda"
