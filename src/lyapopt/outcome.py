"""What the step-by-step drivers report."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lyapopt.core import Status
from lyapopt.core.run import HISTORY_COLUMNS


class History(dict[str, NDArray[Any]]):
    """A column of numbers for each of steps, evals, loss, energy, step, grad_norm and trials.

    Read a column as `history["loss"]` or `history.loss`, or pass the whole to `pandas.DataFrame`.
    """

    @classmethod
    def from_rows(cls, rows: ArrayLike) -> "History":
        history = cls(zip(HISTORY_COLUMNS, np.asarray(rows).T, strict=True))
        for name in ("steps", "evals", "trials"):
            history[name] = history[name].astype(np.int64)
        return history

    def __getattr__(self, name: str) -> NDArray[Any]:
        if name not in self:
            raise AttributeError(name)
        return self[name]


class Iterate(NamedTuple):
    """What a callback is told about an accepted step."""

    x: Any
    fun: float
    energy: float
    grad_norm: float
    step: float
    trials: int
    nit: int
    nfev: int


@dataclass(frozen=True)
class Outcome:
    """The last accepted point. The counts and `history` cover this call alone."""

    status: Status
    success: bool = field(init=False)
    message: str = field(init=False)
    fun: float
    grad_norm: float
    nit: int
    nfev: int
    history: History = field(repr=False)

    def __post_init__(self) -> None:
        vars(self).update(success=self.status.success, message=self.status.message)


def require_callable(callback: Any) -> None:
    if callback is not None and not callable(callback):
        raise ValueError(f"callback must be one function, got {type(callback).__name__}")


def asks_to_stop(callback: Callable[[Iterate], Any], x: Any, rows: list[tuple[float, ...]], nfev: int) -> bool:
    """Tell `callback` about the last row of the history."""
    _, _, loss, energy, step, grad_norm, trials = rows[-1]
    try:
        answer = callback(Iterate(x, loss, energy, grad_norm, step, int(trials), len(rows) - 1, nfev))
    except StopIteration:
        return True
    return answer is True or answer is np.True_
