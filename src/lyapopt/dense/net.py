"""The description of a dense network."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lyapopt.core import checks
from lyapopt.dense.layout import ACTIVATIONS, LOSSES

_OUTPUTS = {"squared": ("linear", *ACTIVATIONS), "binary": ("sigmoid",), "softmax": ("softmax",)}


@dataclass(frozen=True)
class DenseNet:
    """A fully connected network and its loss. The data decide the numbers of inputs and outputs.

    Args:
        hidden: the width of each hidden layer; `()` is a linear model.
        activation: "tanh", "gelu" (x sigmoid(1.702 x)), "relu", "sigmoid", "sine" or "identity".
        output: "linear" or an activation for the squared loss. By default "linear", "sigmoid" or "softmax",
            as the loss requires.
        loss: "squared" (half the squared error), "binary" or "softmax" (cross-entropies). It is summed over
            the outputs and averaged over the rows.
        l2: adds l2 / 2 times the sum of squared weights. Biases are not penalised.
        dtype: "float64" or "float32".
    """

    hidden: tuple[int, ...] = (32,)
    activation: str = "tanh"
    output: str | None = None
    loss: str = "squared"
    l2: float = 0.0
    dtype: Any = "float64"

    def __post_init__(self) -> None:
        widths = self.hidden if isinstance(self.hidden, Iterable) else (self.hidden,)
        _choose("activation", self.activation, ACTIVATIONS)
        outputs = _OUTPUTS[_choose("loss", self.loss, LOSSES)]
        dtype = getattr(self.dtype, "__name__", str(self.dtype))
        for name, value in {
            "hidden": tuple(checks.count("each width in hidden", width, 1) for width in widths),
            "output": _choose(f"output, with the {self.loss} loss,", self.output or outputs[0], outputs),
            "l2": checks.real("l2", self.l2, 0, closed=True),
            "dtype": _choose("dtype", dtype, ("float64", "float32")),
        }.items():
            object.__setattr__(self, name, value)

    def shapes(self, inputs: int, outputs: int) -> list[tuple[int, int]]:
        """Each layer's (inputs, units)."""
        return list(itertools.pairwise((inputs, *self.hidden, outputs)))

    def size(self, inputs: int, outputs: int) -> int:
        """The number of parameters."""
        return sum((rows + 1) * units for rows, units in self.shapes(inputs, outputs))

    def unpack(self, params: NDArray[Any], inputs: int, outputs: int) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """Each layer's weights, of shape (inputs, units), and biases, as views of a flat vector."""
        layers, first = [], 0
        for rows, units in self.shapes(inputs, outputs):
            block = params[first : first + (rows + 1) * units].reshape(rows + 1, units)
            layers.append((block[:-1], block[-1]))
            first += (rows + 1) * units
        return layers

    def initial_params(self, inputs: int, outputs: int, seed: Any) -> NDArray[Any]:
        """Weights drawn from N(0, 1 / inputs of the layer), layer by layer; biases zero."""
        generator = np.random.default_rng(seed)
        params = np.zeros(self.size(inputs, outputs), self.dtype)
        for weights, _ in self.unpack(params, inputs, outputs):
            weights[:] = generator.standard_normal(weights.shape) / np.sqrt(len(weights))
        return params


def _choose(name: str, value: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(choices)}; got {value!r}")
    return value
