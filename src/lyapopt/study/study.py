"""The results of many starts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from lyapopt.core import Rule, Status
from lyapopt.outcome import History
from lyapopt.study.preparation import Preparation

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lyapopt.dense.net import DenseNet


class Finished(NamedTuple):
    row: dict[str, Any]
    params: NDArray[Any]
    history: NDArray[Any]  # rows of HISTORY_COLUMNS
    origin: int = 0  # a checksum of the initial parameters, where the caller gave them


def table_columns(runs: Sequence[Finished]) -> dict[str, NDArray[Any]]:
    return {name: np.array([run.row[name] for run in runs]) for name in (runs[0].row if runs else ())}


def outcome_row(status: int, steps: int, evals: int, loss: float, grad_norm: float, seconds: float) -> dict[str, Any]:
    """The columns that every table of starts has."""
    name = Status(status).name.lower()
    return {"status": name, "steps": steps, "evals": evals, "loss": loss, "grad_norm": grad_norm, "seconds": seconds}


@dataclass(repr=False, eq=False)
class Study:
    """
    Attributes:
        table: a row for each start: status, steps, evals, loss, grad_norm, seconds and scores.
        params: (starts, N). Layer by layer: the weights, of shape (inputs, units) and row-major, then the biases.
        preparation: the names and scaling of the columns, which `predict` applies.
        unflatten: after `lyapopt.jax.minimize_many`, turns a row of `params` into the pytree.
    """

    table: pd.DataFrame
    params: NDArray[Any]
    _history_rows: list[NDArray[Any]]
    method: Rule
    net: "DenseNet | None" = None
    inputs: int = 0
    outputs: int = 0
    preparation: Preparation = field(default_factory=Preparation)
    unflatten: Callable[[Any], Any] | None = None

    @classmethod
    def of(cls, done: Mapping[int, Finished], no_params: NDArray[Any], method: Rule, **model: Any) -> "Study":
        """From the finished starts, by number. `no_params`, of shape (0, N), stands in if there are none."""
        order = sorted(done)
        runs = [done[start] for start in order]
        table = pd.DataFrame(table_columns(runs), index=pd.Index(np.array(order, int), name="start"), copy=False)
        params = np.array([run.params for run in runs]) if runs else no_params
        return cls(table, params, [run.history for run in runs], method, **model)

    @cached_property
    def histories(self) -> list[History]:
        """A thinned `History` for each start."""
        return list(map(History.from_rows, self._history_rows))

    @property
    def success(self) -> NDArray[np.bool_]:
        """Which starts converged or reached the target."""
        return np.array([Status[name.upper()].success for name in self.table.get("status", ())], bool)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Every start's outputs, of shape (starts, rows, outputs). Under a cross-entropy, probabilities.

        If the study was trained on named columns, those of a DataFrame are matched by name.
        """
        from lyapopt.dense.data import as_inputs
        from lyapopt.dense.network import for_prediction

        if self.net is None:
            raise ValueError("this study has no DenseNet: apply your own model to study.unflatten(study.params[i])")
        if not len(self.params):
            raise ValueError("this study has no finished start yet")
        network = for_prediction(self.net, as_inputs(self.net, self.preparation.inputs(X), self.inputs), self.outputs)
        return self.preparation.outputs(np.stack([network.predict(params) for params in self.params]))

    def summary(self) -> pd.DataFrame:
        """The median and quartiles of each numeric column, over all starts."""
        summary = self.table.select_dtypes("number").quantile([0.5, 0.25, 0.75]).T
        summary.columns = ["median", "lower_quartile", "upper_quartile"]
        return summary

    def plot(self) -> "Figure":
        """Loss, energy and step size against steps."""
        from lyapopt.study.plots import plot_histories

        return plot_histories({self.method.name: self})

    def __repr__(self) -> str:
        return f"<Study of {len(self.table)} starts with {self.method}: {self.success.sum()} succeeded>"
