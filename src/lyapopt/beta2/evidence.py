"""What the runs so far say about each beta2."""

import itertools
import math
from functools import cached_property

import numpy as np

from lyapopt.beta2.curves import DIVERGES, FAILED, FLAT, TRAINS
from lyapopt.beta2.runs import Run

MIXED, UNCONFIRMED = "mixed", "diverged once"
NARROW_BRACKET = 1.04  # as a ratio of 1 - beta2
MARGIN = 1.028
TIED_WITHIN = 2.0  # standard errors


class Evidence:
    def __init__(self, runs: list[Run], seeds: int) -> None:
        self.runs, self.seeds = runs, seeds
        self.by_beta2 = {
            beta2: [run for run in runs if run.beta2 == beta2] for beta2 in sorted({run.beta2 for run in runs})
        }
        pairs = [group[:2] for group in self.by_beta2.values() if len(group) > 1 and group[0].outcome == TRAINS]
        self.deterministic = bool(pairs) and all(np.array_equal(a.losses, b.losses) for a, b in pairs)
        self.outcomes = {beta2: self._outcome(group) for beta2, group in self.by_beta2.items()}

    def having(self, *outcomes: str) -> list[float]:
        return [beta2 for beta2, outcome in self.outcomes.items() if outcome in outcomes]

    @property
    def diverging_among_good(self) -> list[float]:
        good = self.having(TRAINS)
        return [beta2 for beta2 in self.having(DIVERGES, UNCONFIRMED) if good and good[0] < beta2 < good[-1]]

    def _outcome(self, group: list[Run]) -> str:
        outcomes = [run.outcome for run in group if run.outcome != FAILED]
        if not outcomes:
            return FAILED
        if DIVERGES not in outcomes:
            return TRAINS if TRAINS in outcomes else FLAT
        if len(set(outcomes)) > 1:
            return MIXED
        return DIVERGES if len(outcomes) >= min(self.seeds, 2) or self.deterministic else UNCONFIRMED

    @cached_property
    def verdict(self) -> str:
        """Which values train: those above a threshold, a window, all or none."""
        good, bad = self.having(TRAINS), self.having(DIVERGES, UNCONFIRMED)
        if not good:
            return "none" if bad and len(bad) + len(self.having(FAILED)) == len(self.outcomes) else "inconclusive"
        if self.diverging_among_good:
            return "inconclusive"
        if any(beta2 > good[-1] for beta2 in self.having(DIVERGES)):
            return "window"
        if self.threshold and max(bad) < good[0]:
            return "threshold"
        return "all" if len(good) == len(self.outcomes) else "inconclusive"

    @cached_property
    def threshold(self) -> tuple[float, float] | None:
        """From the highest value that diverged again on a second seed, to the lowest that trains."""
        good = self.having(TRAINS)
        if not good or self.diverging_among_good:
            return None
        below = [beta2 for beta2 in self.having(DIVERGES) if beta2 < good[0]]
        return (below[-1], good[0]) if below else None

    @property
    def bracket(self) -> tuple[float, float] | None:
        """Next to the threshold the drift is too slow for a finite run to judge. So a narrow one gets a margin."""
        if self.threshold is None:
            return None
        low, high = self.threshold
        if (1 - low) / (1 - high) > NARROW_BRACKET:
            return low, high
        return max(1 - (1 - low) * MARGIN, 0.0), 1 - (1 - high) / MARGIN

    @cached_property
    def _fit(self) -> tuple[dict[float, float], float]:
        """Each value's effect, and the noise, where score = effect + a seed's own effect + noise."""
        values = self.having(TRAINS) or self.having(FLAT)
        runs = [run for beta2 in values for run in self.by_beta2[beta2] if run.outcome != FAILED]
        if not runs:
            return {}, math.nan
        scores = np.array([run.score for run in runs])
        scores = np.log(scores) if (scores > 0).all() else scores  # positive losses have noise in proportion
        design = np.array(
            [
                [run.beta2 == value for value in values] + [run.seed == seed for seed in range(1, self.seeds)]
                for run in runs
            ],
            float,
        )
        effects = np.linalg.lstsq(design, scores)[0][: len(values)]
        # Two or three residuals of that fit say little. The spread of repeated runs has twice the evidence.
        repeats = design[:, : len(values)]
        spread, freedom = scores - repeats @ np.linalg.lstsq(repeats, scores)[0], len(runs) - len(values)
        return dict(zip(values, effects.tolist(), strict=True)), math.sqrt(
            spread @ spread / freedom
        ) if freedom else 0.0

    @property
    def ranking(self) -> list[float]:
        return sorted(self._fit[0], key=self._fit[0].__getitem__)

    @property
    def best(self) -> float | None:
        """One lucky run does not beat a repeated one, unless by more than the noise."""
        if not self.ranking:
            return None
        leader = self.ranking[0]
        return next(
            (beta2 for beta2 in self.ranking if len(self.by_beta2[beta2]) > 1 and self.as_good(beta2, leader)), leader
        )

    def as_good(self, beta2: float, other: float) -> bool:
        effects, noise = self._fit
        if beta2 not in effects:
            return False
        error = noise * math.sqrt(1 / len(self.by_beta2[beta2]) + 1 / len(self.by_beta2[other]))
        return effects[beta2] - effects[other] <= TIED_WITHIN * error + 1e-9 * abs(effects[other])

    def good_range(self, centre: float) -> tuple[float, float]:
        """The unbroken run of values around `centre` that are as good as the best."""
        values, best = list(self.by_beta2), self.best or 0.0
        position = values.index(centre)
        sides = (values[position::-1], values[position:])
        low, high = (list(itertools.takewhile(lambda beta2: self.as_good(beta2, best), side))[-1] for side in sides)
        return low, high
