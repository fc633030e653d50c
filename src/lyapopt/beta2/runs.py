"""One training run: whatever the user's function returns, as a record."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lyapopt.beta2.curves import DIVERGES, FAILED, SHORTEST_CURVE, final_level, judge

Train = Callable[[float, int], Any]


@dataclass(frozen=True)
class Run:
    beta2: float
    seed: int
    outcome: str
    losses: NDArray[Any]
    validation: float | None = None
    steady: bool = False
    stopped_early: bool = False
    error: str = ""

    @property
    def score(self) -> float:
        if self.validation is not None:
            return self.validation
        return final_level(self.losses) if len(self.losses) else math.nan


def observe(train: Train, horizon: int, beta2: float, seed: int) -> dict[str, Any]:
    """`horizon` is the length of a whole curve, or 0 while that is unknown."""
    try:
        returned, stopped = train(beta2, seed), False
        if isinstance(returned, Iterator):
            returned, stopped = _follow(returned, horizon)
    except (FloatingPointError, OverflowError):
        returned, stopped = [math.inf], True
    return {"curves": _as_curves(returned), "stopped": stopped}


def record(beta2: float, seed: int, curves: tuple[NDArray[Any], NDArray[Any]], stopped: bool, horizon: int = 0) -> Run:
    losses, validations = curves
    if len(losses) < SHORTEST_CURVE and np.isfinite(losses).all():
        message = f"train gave a loss curve too short to judge: {len(losses)} points, and it needs {SHORTEST_CURVE}"
        if horizon < SHORTEST_CURVE:
            raise ValueError(message)
        gave_up = len(losses) > 1 and losses[-1] > losses[0]  # as after `if loss > limit: break`
        return (
            Run(beta2, seed, DIVERGES, losses, stopped_early=True)
            if gave_up
            else Run(beta2, seed, FAILED, losses, error=message)
        )
    validation = float(validations[-1]) if len(validations) else None
    outcome, steady = judge(losses)
    if validation is not None and not math.isfinite(validation):
        outcome = DIVERGES
    return Run(beta2, seed, outcome, losses, validation, steady, stopped)


def _follow(reports: Any, horizon: int) -> tuple[tuple[list[float], list[float]], bool]:
    """Read a generator to its end, or until the run is hopeless."""
    losses, validations, hopeless = [], [], False
    checkpoints = {horizon // 2, 3 * horizon // 4}
    for report in reports:
        loss, *validation = report if isinstance(report, tuple) else (report,)
        losses.append(float(loss))
        validations += [float(value) for value in validation if value is not None]
        hopeless = not math.isfinite(losses[-1])
        if len(losses) in checkpoints and len(losses) >= SHORTEST_CURVE and losses[-1] > losses[0]:
            outcome, steady = judge(np.array(losses))
            hopeless |= outcome == DIVERGES and not steady  # a smooth climb may be a slow transient
        if hopeless:
            getattr(reports, "close", lambda: None)()
            break
    return (losses, validations), hopeless


def _as_curves(returned: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    validation = None
    if isinstance(returned, tuple) and len(returned) == 2:
        returned, validation = returned
    if returned is None or isinstance(returned, Mapping) or np.ndim(returned) > 1:
        raise ValueError("train must return a list of losses, or (losses, validation loss), or yield the losses")
    return np.array(returned, float, ndmin=1), np.array([] if validation is None else validation, float, ndmin=1)
