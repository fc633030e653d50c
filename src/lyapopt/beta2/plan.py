"""Which runs to make next. Distances are in log(1 - beta2)."""

import itertools
import math

from lyapopt.beta2.curves import DIVERGES, TRAINS
from lyapopt.beta2.evidence import NARROW_BRACKET, UNCONFIRMED, Evidence

SCREEN = (0.999, 0.99, 0.9, 0.9999, 0.0)
NEAR = math.log(2)
COARSE = math.log(4)

Jobs = list[tuple[float, int]]


def distance(a: float, b: float) -> float:
    return abs(math.log((1 - a) / (1 - b)))


def midpoint(a: float, b: float) -> float:
    return 1 - float(f"{math.sqrt((1 - a) * (1 - b)):.3g}")


def extra_jobs(evidence: Evidence) -> Jobs:
    """Past the usual budget: only to narrow a threshold that is free of noise."""
    sharp = evidence.deterministic or any(run.steady and run.outcome == DIVERGES for run in evidence.runs)
    return (_confirm_divergence(evidence) or _bisect(evidence)) if sharp and evidence.threshold else []


def next_jobs(evidence: Evidence, current: float | None) -> Jobs:
    """The first of these that has anything to do. An empty list ends the search."""
    screen = [current] * (current is not None) + [b for b in SCREEN if current is None or distance(b, current) > NEAR]
    if unscreened := [(beta2, 0) for beta2 in screen if beta2 is not None and beta2 not in evidence.by_beta2]:
        return unscreened if evidence.runs else unscreened[:1]  # the first run shows how long a curve is
    return (
        _repeat(evidence, evidence.ranking[:1], 2)
        or _confirm_divergence(evidence)
        or _refine(evidence, sides=1)
        or _race(evidence, current, runs=2, width=3)
        or _race(evidence, current, runs=evidence.seeds, width=2)
        or _bisect(evidence)
        or _refine(evidence, sides=2)
        or _race(evidence, current, runs=evidence.seeds, width=len(evidence.ranking))
    )


def _repeat(evidence: Evidence, values: list[float], runs: int) -> Jobs:
    """Every value takes the seeds in the same order, so that comparisons are paired."""
    counts = {beta2: len(evidence.by_beta2[beta2]) for beta2 in values}
    return (
        []
        if evidence.deterministic
        else [(b, count) for b, count in counts.items() if count < min(runs, evidence.seeds)]
    )


def _confirm_divergence(evidence: Evidence) -> Jobs:
    """A second seed for the doubtful values next to, or among, those that train."""
    good, bad = evidence.having(TRAINS), evidence.having(DIVERGES, UNCONFIRMED)
    if not good:
        return _repeat(evidence, bad[::-1], 2)
    below, above = [b for b in bad if b < good[0]], [b for b in bad if b > good[-1]]
    return _repeat(evidence, below[-1:] + above[:1] + evidence.diverging_among_good, 2)


def _bisect(evidence: Evidence) -> Jobs:
    if not evidence.threshold:
        return []
    low, high = evidence.threshold
    settled = (1 - low) / (1 - high) <= NARROW_BRACKET or any(low < beta2 < high for beta2 in evidence.by_beta2)
    return [] if settled else [(midpoint(low, high), 0)]


def _refine(evidence: Evidence, sides: int) -> Jobs:
    """Halve the gap beside the best value, on its better side first."""
    if (best := evidence.best) is None:
        return []
    values, ranking = list(evidence.by_beta2), evidence.ranking
    if sides == 1 and any(distance(a, b) < COARSE for a, b in itertools.pairwise(values)):
        return []
    position = values.index(best)
    neighbours = values[max(position - 1, 0) : position] + values[position + 1 : position + 2]
    neighbours.sort(key=lambda beta2: ranking.index(beta2) if beta2 in ranking else len(ranking))
    return [(midpoint(best, other), 0) for other in neighbours[:sides] if distance(best, other) > COARSE]


def _race(evidence: Evidence, current: float | None, runs: int, width: int) -> Jobs:
    """More seeds for the leaders, and for the user's own value."""
    ranking = evidence.ranking
    leaders = ranking[:width]
    if current in ranking and current not in leaders and runs == 2:
        leaders[-1:] = [current]
    return _repeat(evidence, leaders, runs)
