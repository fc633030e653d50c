"""`lyapopt reproduce cifar`, `trajectories` and `gan`."""

import dataclasses
import importlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lyapopt.cli.output import Plot, check_plot_path, save_plot, say, show_table
from lyapopt.cli.running import DataFolder, Jobs, OutFolder, Scheduler, connected
from lyapopt.extras import require


class PresetName(StrEnum):
    quick = "quick"
    paper = "paper"


Preset = Annotated[PresetName, Option(help="quick takes minutes on two cores; paper is the full protocol.")]
Count = Annotated[int | None, Option(min=1, help="Instead of the preset's number.")]
ImageCount = Annotated[int | None, Option(min=2, help="Training images, instead of the preset's number.")]


def cifar(
    preset: Preset = PresetName.quick,
    batch_norm: Annotated[bool, Option(help="Let batch norm work. In the authors' script it does not.")] = False,
    epochs: Count = None,
    seeds: Count = None,
    images: ImageCount = None,
    data: DataFolder = None,
    plot: Plot = Path("lyapopt-cifar.png"),
    out: OutFolder = Path("lyapopt-runs/cifar"),
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Shi et al.'s Tables 2 and 3: ResNet-18 on CIFAR-10, by batch size and beta2."""
    check_plot_path(plot)
    experiment, pictures, protocol = _set_up("cifar", "cifar10", data, preset, images, epochs=epochs, seeds=seeds)
    say(
        "Batch norm is on, so this is not the paper's experiment." if batch_norm else "Batch norm is off, as published."
    )
    with connected(scheduler):
        runs = experiment.run(pictures, protocol, batch_norm, n_jobs=n_jobs, out=out)
    final, early = (experiment.accuracies(runs, when) for when in ("final", "early"))
    say(f"Accuracy in % after epoch {protocol.epochs}, mean ± standard deviation over seeds [published: Table 2]")
    show_table(experiment.beside(final, experiment.TABLE_2))
    say(f"After epoch {min(experiment.EARLY_EPOCH, protocol.epochs)} [published: Table 3]")
    show_table(experiment.beside(early[early["optimizer"].isin(["0.99", "SGD"])], experiment.TABLE_3))
    say(*experiment.verdicts(final))
    title = f"{protocol.images:,} images, {protocol.epochs} epochs{', batch norm on' if batch_norm else ''}"
    save_plot(experiment.plot_tables(final, title), plot)


def trajectories(
    preset: Preset = PresetName.quick,
    epochs: Count = None,
    images: ImageCount = None,
    data: DataFolder = None,
    plot: Plot = Path("lyapopt-trajectories.png"),
    out: OutFolder = Path("lyapopt-runs/trajectories"),
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Shi et al.'s Figure 2: the paths of a small and a large beta2 on MNIST, over the loss."""
    check_plot_path(plot)
    experiment, pictures, protocol = _set_up("trajectories", "mnist", data, preset, images, epochs=epochs)
    with connected(scheduler):
        runs = experiment.run(pictures, protocol, n_jobs=n_jobs, out=out)
    show_table(experiment.outcome_table(runs))
    say(*experiment.verdicts(runs), "Evaluating the loss over the plane.")
    save_plot(experiment.plot_paths(pictures, protocol, runs), plot)


def gan(
    preset: Preset = PresetName.quick,
    epochs: Count = None,
    seeds: Count = None,
    images: ImageCount = None,
    data: DataFolder = None,
    features: Annotated[Path | None, Option(help="A ResNet-18's safetensors file, instead of a download.")] = None,
    plot: Plot = Path("lyapopt-gan.png"),
    out: OutFolder = Path("lyapopt-runs/gan"),
    n_jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Shi et al.'s GAN experiment: a DCGAN on CIFAR-10, across beta2."""
    check_plot_path(plot)
    experiment, pictures, protocol = _set_up("gan", "cifar10", data, preset, images, epochs=epochs, seeds=seeds)
    from lyapopt.experiments.frechet import MODEL, load_weights

    say("The batch size, rate and three seeds are the paper's. The epochs, beta2 values and distance are our choice.")
    weights = load_weights(features)
    with connected(scheduler):
        runs = experiment.run(pictures, weights, protocol, n_jobs=n_jobs, out=out)
    say(f"Fréchet distance to the training images, in the features of {features or MODEL}. It is not FID.")
    show_table(experiment.distance_table(runs))
    say(*experiment.verdicts(runs))
    save_plot(experiment.plot_samples(runs), plot)


def _set_up(
    name: str, data_set: str, folder: Path | None, preset: str, images: int | None, **changes: int | None
) -> tuple[Any, Any, Any]:
    """The experiment's module, its images and the protocol that will run."""
    require("images", "torch")
    from lyapopt.experiments.image_data import load_images
    from lyapopt.experiments.training import device, differences

    experiment = importlib.import_module(f"lyapopt.experiments.{name}")
    pictures, protocol = load_images(data_set, folder), experiment.PRESETS[preset]
    changes["images"] = min(images or protocol.images, len(pictures.y_train))
    protocol = dataclasses.replace(protocol, **{field: value for field, value in changes.items() if value is not None})
    say(f"Preset {preset}, on {device()}. {differences(protocol, experiment.PRESETS['paper'])}")
    return experiment, pictures, protocol
