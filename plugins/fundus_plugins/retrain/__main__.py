"""Make the shipped weights again: `python -m fundus_plugins.retrain --help`."""

from pathlib import Path

import typer

from fundus_plugins.atrophy_net import network as atrophy_net
from fundus_plugins.disc_unet import quick as disc_unet
from fundus_plugins.disc_unet.samples import reduced
from fundus_viewer.importing.pictures import read_mask, read_picture
from fundus_viewer.methods import Example, Modality, Scan, Training

app = typer.Typer(add_completion=False)


def _training(seed: int) -> Training:
    return Training(seed=seed, on_loss=lambda loss: print(f"loss {loss:.3f}", flush=True))


@app.command()
def atrophy(out: Path, steps: int = 4000, more_steps: int = 2600, seed: int = 0) -> None:
    """Train atrophy-net on simulated eyes, in two stages."""
    first = atrophy_net.train_shipped(steps, None, _training(seed))
    model = atrophy_net.train_shipped(more_steps, first, _training(seed + 1))
    out.write_bytes(model.described(data=f"Simulated eyes; {steps} + {more_steps} steps, seed {seed}").to_bytes())


@app.command()
def disc(idrid_train: Path, out: Path, steps: int = 6000, seed: int = 0) -> None:
    """Train disc-unet on simulated eyes and on IDRiD's training split, a folder with images/ and masks/."""
    photographs = [
        Example(
            Scan.of(read_picture(path)[0][0], Modality.CFP),
            read_mask(idrid_train / "masks" / f"{path.stem}.png") == 255,
        )
        for path in sorted((idrid_train / "images").glob("*.jpg"))
    ]
    model = disc_unet.train_shipped([reduced(example) for example in photographs], steps, _training(seed))
    data = f"Simulated eyes and {len(photographs)} IDRiD photographs (CC BY 4.0); {steps} steps, seed {seed}"
    out.write_bytes(model.described(data=data).to_bytes())


if __name__ == "__main__":
    app()
