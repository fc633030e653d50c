"""Why a run stopped."""

from enum import IntEnum


class Status(IntEnum):
    """The reason a run ended. The values are stored in saved state and never change."""

    CONVERGED = 0
    TARGET_REACHED = 1
    MAX_STEPS = 2
    MAX_EVALS = 3
    PRECISION_FLOOR = 4
    NON_FINITE = 5
    SEARCH_FAILED = 6
    STOPPED = 7

    @property
    def success(self) -> bool:
        return self in (Status.CONVERGED, Status.TARGET_REACHED)

    @property
    def message(self) -> str:
        """What happened, and what to do next."""
        return _MESSAGES[self]


_MESSAGES = {
    Status.CONVERGED: "The gradient norm is within tolerance. Lower gtol for a closer solution.",
    Status.TARGET_REACHED: "The loss reached target_loss. Lower the target to go further.",
    Status.MAX_STEPS: "The step limit was reached before convergence. Raise max_steps, or resume the run.",
    Status.MAX_EVALS: "The evaluation limit was reached before convergence. Raise max_evals, or resume.",
    Status.PRECISION_FLOOR: (
        "Rounding hides any further decrease, and the gradient is not within tolerance. "
        "Accept this point, rescale the problem, or use float64."
    ),
    Status.NON_FINITE: (
        "The loss or its gradient is NaN or infinite, at the start or at every step tried. Check the data "
        "and the start, that the loss is bounded below and, with a constant-step rule, lower lr."
    ),
    Status.SEARCH_FAILED: (
        "No step gave the decrease that the gradient predicts. Check that the gradient matches the loss, "
        "sign included, and that the loss is not noisy. A kink (ReLU, abs) at the solution also ends so."
    ),
    Status.STOPPED: "The run was stopped by a callback or an interruption. Resume it to go on.",
}

# Plain integers for the state machine: every array library can select between them.
RUNNING = -1
CONVERGED = int(Status.CONVERGED)
TARGET_REACHED = int(Status.TARGET_REACHED)
MAX_STEPS = int(Status.MAX_STEPS)
MAX_EVALS = int(Status.MAX_EVALS)
PRECISION_FLOOR = int(Status.PRECISION_FLOOR)
NON_FINITE = int(Status.NON_FINITE)
SEARCH_FAILED = int(Status.SEARCH_FAILED)
