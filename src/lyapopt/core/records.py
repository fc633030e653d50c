"""The scalars that the search reads and writes. Drivers hold the vectors."""

from typing import NamedTuple

from lyapopt.core.ops import Scalar


class Limits(NamedTuple):
    gtol: Scalar  # negative asks for the default test, with its absolute tolerance times -gtol
    target_loss: Scalar
    max_steps: Scalar
    max_evals: Scalar
    precision: Scalar  # machine epsilon of the loss


class Point(NamedTuple):
    """The last accepted point. It changes on acceptance only."""

    steps: Scalar
    loss: Scalar
    kinetic: Scalar
    grad_norm: Scalar
    step: Scalar  # the step size that led here
    trials: Scalar  # how many trials that took
    move_norm: Scalar  # the longest move so far or, if less, the parameters' norm when the gradient was small
    first_loss: Scalar
    first_grad_norm: Scalar
    best_energy: Scalar
    best_grad_norm: Scalar
    stalled: Scalar  # steps in a row that rounding alone could explain


class Search(NamedTuple):
    """The search for the next step."""

    step: Scalar
    first_step: Scalar
    trials: Scalar  # rejected so far
    promise: Scalar  # the largest decrease that those trials suggested was there
    blocked: Scalar  # the last clear rejection was for a non-finite value
    restart: Scalar  # this is the second and last attempt, from the rule's initial step and direction
    evals: Scalar  # in this call
    status: Scalar


class Trial(NamedTuple):
    """What was measured at one trial point."""

    loss: Scalar
    kinetic: Scalar
    demand: Scalar  # the decrease in energy that the rule asks for
    slope: Scalar  # <gradient, move>
    move_sq: Scalar
    new_slope: Scalar  # <trial gradient, move>; NaN where that gradient was not needed
    grad_sq: Scalar
