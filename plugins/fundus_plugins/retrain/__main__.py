"""The commands. Each takes the folder that holds `photographs/idrid`, `photographs/hrf` and `disc/idrid/train`."""

from collections.abc import Callable
from pathlib import Path

import typer

from fundus_plugins.atrophy_net import training as atrophy_training
from fundus_plugins.disc_unet import quick_training as disc_training
from fundus_plugins.disc_unet.samples import reduced
from fundus_plugins.inspector import training as inspector_training
from fundus_plugins.retrain import sources
from fundus_viewer.methods import Model, Training

app = typer.Typer(add_completion=False)


def _training(seed: int) -> Training:
    return Training(seed=seed, on_loss=lambda loss: print(f"loss {loss:.3f}", flush=True), mixed_on_processor=True)


def _saver(out: Path, data: str) -> Callable[[Model], None]:
    def save(model: Model) -> None:
        out.write_bytes(model.described(data=data).to_bytes())

    return save


@app.command()
def atrophy(data: Path, out: Path, steps: int = 6500, seed: int = 0) -> None:
    """Train atrophy-net on from the weights of release 0.1.0. OUT holds a checkpoint meanwhile."""
    photographs = sources.backgrounds(data)
    learned_from = f"Simulated eyes, some on {len(photographs)} IDRiD and HRF photographs (CC BY 4.0)"
    save = _saver(out, f"{learned_from}; {steps} steps on from release 0.1.0, seed {seed}")
    start = sources.first_release("atrophy-net")
    save(atrophy_training.train_shipped(start, photographs, steps, _training(seed), save))


@app.command()
def disc(data: Path, out: Path, steps: int = 6500, seed: int = 0) -> None:
    """Train disc-unet on from the weights of release 0.1.0."""
    experts = [reduced(example) for example in sources.expert_discs(data)]
    model_labelled = [reduced(example) for _, example in sources.model_labelled_discs(data)]
    learned_from = (
        f"Simulated eyes, {len(experts)} IDRiD photographs with experts' outlines and "
        f"{len(model_labelled)} model-labelled IDRiD and HRF photographs (CC BY 4.0)"
    )
    save = _saver(out, f"{learned_from}; {steps} steps on from release 0.1.0, seed {seed}")
    start = sources.first_release("disc-unet")
    save(disc_training.train_shipped(start, experts, model_labelled, sources.backgrounds(data), steps, _training(seed)))


@app.command()
def inspector(data: Path, out: Path, steps: int = 20000, seed: int = 0) -> None:
    """Train the inspector from nothing. OUT holds a checkpoint meanwhile."""
    photographs = sources.backgrounds(data)
    learned_from = f"Simulated eyes, some on {len(photographs)} IDRiD and HRF photographs (CC BY 4.0)"
    save = _saver(out, f"{learned_from}; {steps} steps, seed {seed}")
    save(inspector_training.train_shipped(photographs, steps, _training(seed), save))


if __name__ == "__main__":
    app()
