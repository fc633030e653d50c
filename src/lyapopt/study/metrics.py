"""How well a trained network fits a data set."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lyapopt.dense.data import Data
from lyapopt.dense.net import DenseNet
from lyapopt.dense.network import Network


def score_name(net: DenseNet, data: Data) -> str:
    labels = net.output == "sigmoid" and np.isin(data.targets, (0, 1)).all()
    return "accuracy" if net.loss != "squared" or labels else "r2"


def score(name: str, network: Network, params: NDArray[Any]) -> float:
    """As scikit-learn defines them. Its functions check their input at the cost of a short training run."""
    out, (_, targets, weights) = network.last_layer(params), network.data
    if not np.isfinite(out).all():
        return np.nan
    if name == "r2":
        spread = weights @ (targets - weights @ targets) ** 2
        with np.errstate(all="ignore"):
            return float(np.mean(np.where(spread > 0, 1 - weights @ (out - targets) ** 2 / spread, np.nan)))
    if network.net.loss == "softmax":
        right = out.argmax(axis=1) == targets.argmax(axis=1)
    else:
        right = ((out > (0.5 if network.net.loss == "squared" else 0)) == (targets > 0.5)).all(axis=1)
    return float(np.average(right, weights=weights))
