"""The Fréchet distance between two sets of images, in the features of an ImageNet ResNet-18. This is not FID."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate

from lyapopt.experiments.resnet import ResNet18
from lyapopt.experiments.training import EVALUATION_BATCH, on_device
from lyapopt.extras import require

MODEL = "timm/resnet18.a1_in1k"
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of the pixels that it was trained on


def load_weights(file: Path | None) -> dict[str, NDArray[Any]]:
    """From a safetensors file, or else from the Hugging Face hub, cached."""
    require("images", "safetensors", "huggingface_hub")
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    try:
        weights = load_file(file or hf_hub_download(MODEL, "model.safetensors"))
        feature_network(weights)
    except Exception as error:  # the hub and the reader have error types of their own
        raise ValueError(
            f"cannot load {file or MODEL} ({str(error)[:200]}): --features takes a ResNet-18's safetensors file"
        ) from error
    return weights


def feature_network(weights: dict[str, NDArray[Any]]) -> ResNet18:
    network = ResNet18(len(weights["conv1.weight"]), len(weights["fc.bias"]))
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return on_device(network).eval()


@torch.no_grad()
def features(network: ResNet18, images: Tensor, side: int) -> NDArray[Any]:
    """Of images in [-1, 1], enlarged to `side` pixels."""
    mean, spread = (images.new_tensor(values)[:, None, None] for values in (_MEAN, _SPREAD))
    parts = (interpolate((part + 1) / 2, side, mode="bicubic") for part in images.split(EVALUATION_BATCH))
    return torch.cat([network.features((part - mean) / spread) for part in parts]).cpu().double().numpy()


def frechet_distance(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Squared, as is usual, between normal distributions fitted to two sets of rows."""
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        return np.inf
    # With covariances A'A and B'B, the trace of the root of their product is the nuclear norm of AB'.
    a, b = (
        np.asarray(np.linalg.qr(rows - rows.mean(0), mode="r")) / np.sqrt(len(rows) - 1) for rows in (first, second)
    )
    shift = first.mean(0) - second.mean(0)
    return float(shift @ shift + (a * a).sum() + (b * b).sum() - 2 * np.linalg.norm(a @ b.T, "nuc"))
