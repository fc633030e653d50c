"""What one loss curve says. The losses may have any sign and scale."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SHORTEST_CURVE = 8
BLOCKS = 8
SIGNIFICANT = 4.0  # in units of noise
STEADY = 30.0
LEAST_RELAPSE = 0.05  # of the progress made
LEAST_STEADY_RELAPSE = 1e-4

DIVERGES, TRAINS, FLAT, FAILED = "diverges", "trains", "flat", "failed"


class Judgement(NamedTuple):
    outcome: str
    steady: bool = False  # the late trend is far clear of any noise


def final_level(losses: NDArray[Any]) -> float:
    return float(np.mean(losses[-max(len(losses) // BLOCKS, 1) :]))


def judge(losses: NDArray[Any]) -> Judgement:
    """A curve diverges if it is not finite, or has climbed back from its best level and is not coming down."""
    if not np.isfinite(losses).all():
        return Judgement(DIVERGES)
    losses = losses / (np.abs(losses).max() or 1)
    levels = np.array([np.median(block) for block in np.array_split(losses, BLOCKS)])
    late, before = losses[len(losses) // 2 :], levels[BLOCKS // 2 :]
    # Second differences cancel a trend. Those of the levels catch noise that is slower than the curve's points.
    point_noise = _roughness(late) + 1e-14
    noise = max(point_noise / np.sqrt(len(losses) / BLOCKS), _roughness(before), 1e-14)
    trend, ending = before[2:].mean() - before[:2].mean(), before[2:].mean()
    steady = bool(abs(trend) > STEADY * noise)
    # A noise-free descent from a first kick may yet converge.
    if _exploded(losses, levels) and not (steady and trend < 0):
        return Judgement(DIVERGES, steady)
    if trend < -SIGNIFICANT * noise:
        return Judgement(TRAINS, steady)

    lowest = min(levels.min(), losses[0] + SIGNIFICANT * point_noise)
    progress, relapse = max(losses[0], levels[0]) - lowest, max(ending, levels[-1] if steady else -np.inf) - lowest
    if relapse > max(SIGNIFICANT * noise, (LEAST_STEADY_RELAPSE if steady else LEAST_RELAPSE) * progress):
        return Judgement(DIVERGES, steady)
    gained = max(losses[0] - SIGNIFICANT * point_noise, levels[0] - SIGNIFICANT * noise) > ending
    return Judgement(TRAINS if gained else FLAT, steady)


def _exploded(losses: NDArray[Any], levels: NDArray[Any]) -> bool:
    """Judged by the start alone: the late noise grows with an explosion, and would hide it."""
    start = max(losses[0], levels[0])
    early_noise = _roughness(losses[: max(len(losses) // 4, SHORTEST_CURVE)]) + 1e-12 * abs(start)
    climbed = levels[-1] - start > max(start - levels.min(), 2 * SIGNIFICANT * early_noise)
    return bool(climbed or losses[len(losses) // 2 :].min() > losses[0] + 3 * abs(losses[0]))


def _roughness(values: NDArray[Any]) -> float:
    """The standard deviation of independent noise that would give these second differences."""
    return float(np.sqrt(np.mean(np.diff(values, 2) ** 2) / 6))
