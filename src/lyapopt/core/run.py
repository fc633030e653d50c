"""A run and its trials. `take_step` is the loop of the drivers that may branch on a value: all but JAX."""

import math
from typing import NamedTuple, Protocol

from lyapopt.core.ops import Array, Ops, Scalar
from lyapopt.core.records import Limits, Point, Search, Trial
from lyapopt.core.rule import Memory, Rule
from lyapopt.core.search import (
    NO_POINT,
    NO_SEARCH,
    accepts,
    after_acceptance,
    after_rejection,
    begin,
    needs_gradient,
)
from lyapopt.core.status import RUNNING
from lyapopt.core.stopping import gradient_tolerance

HISTORY_COLUMNS = ("steps", "evals", "loss", "energy", "step", "grad_norm", "trials")
THINNED = 1.05
"""Spacing of a thinned history: each step recorded is 5% later than the one before."""


class Objective(Protocol):
    @property
    def gradient_is_free(self) -> bool:
        """Whether `value` computes the gradient anyway."""

    @property
    def evals_per_gradient(self) -> int:
        """Evaluations of the loss that `gradient` spends: none, unless it takes differences."""

    def value(self, params: Array, grad_out: Array, /) -> Scalar:
        """The loss. It may use `grad_out` to prepare the gradient."""

    def gradient(self, params: Array, grad_out: Array, /) -> Array:
        """The gradient at the point last given to `value`."""


class Run(NamedTuple):
    params: Array
    grad: Array
    memory: Memory
    point: Point
    search: Search
    move: Array
    trial_params: Array
    trial_grad: Array


def new_run(ops: Ops, rule: Rule, params: Array) -> Run:
    """A run that owns `params`."""
    grad, move, trial_params, trial_grad = (ops.zeros(params, params.shape) for _ in range(4))
    return Run(params, grad, rule.init(ops, params), NO_POINT, NO_SEARCH, move, trial_params, trial_grad)


def open_call(ops: Ops, rule: Rule, limits: Limits, run: Run, loss: Scalar, evals: Scalar) -> Run:
    """Start or resume, given the loss at `run.params` and its gradient in `run.grad`."""
    loss, grad_sq = ops.fetch((loss, ops.dot(run.grad, run.grad)))
    grad_norm = ops.sqrt(grad_sq)
    if ops.may_hold(grad_sq == 0):  # a gradient whose square underflows must not pass for zero
        boost = ops.select(grad_sq == 0, 2.0**600 if limits.precision < 1e-10 else 2.0**100, 1.0)
        grad_norm = _norm(ops, ops.scale(run.grad, boost, run.move)) / boost
    first_step = rule.first_step(ops, run.point.step)
    point, search = begin(ops, limits, run.point, run.search, loss, grad_norm, evals, first_step)
    memory = rule.rebase(ops, run.memory, run.params, run.grad)
    return Run(run.params, run.grad, memory, point, search, run.move, run.trial_params, run.trial_grad)


def take_step(ops: Ops, rule: Rule, objective: Objective, limits: Limits, run: Run) -> Run:
    """Search until a trial is accepted or the search stops."""
    prepared = False
    while run.search.status == RUNNING:
        run, trial, evals = attempt(ops, rule, objective, limits, run, prepared)
        if accepts(limits, run.point, run.search, trial):
            return accept(ops, rule, limits, run, trial, evals)
        run = reject(ops, rule, limits, run, trial, evals)
        prepared = run.search.trials > 0
    return run


def attempt(
    ops: Ops, rule: Rule, objective: Objective, limits: Limits, run: Run, prepared: bool
) -> tuple[Run, Trial, Scalar]:
    """Make one trial, in the run's scratch. It can be traced if the gradient is free."""
    params, grad, memory, point, search, move, trial_params, trial_grad = run
    if not prepared:
        memory = rule.prepare(ops, memory, grad, search.restart)
    memory, move, kinetic, demand = rule.propose(ops, memory, grad, search.step, move)
    trial_params = ops.add(params, move, trial_params)
    move = ops.subtract(trial_params, params, move)  # as rounded: slopes must describe the real move
    loss = objective.value(trial_params, trial_grad)
    evals = search.evals + 1

    new_slope = grad_sq = math.nan
    if objective.gradient_is_free or needs_gradient(limits, point, loss, kinetic, demand):
        trial_grad = objective.gradient(trial_params, trial_grad)
        evals += objective.evals_per_gradient
        new_slope, grad_sq = ops.dot(trial_grad, move), ops.dot(trial_grad, trial_grad)
    trial = Trial(*ops.fetch((loss, kinetic, demand, ops.dot(grad, move), ops.dot(move, move), new_slope, grad_sq)))
    return Run(params, grad, memory, point, search, move, trial_params, trial_grad), trial, evals


def accept(ops: Ops, rule: Rule, limits: Limits, run: Run, trial: Trial, evals: Scalar) -> Run:
    params, grad, memory, point, search, move, trial_params, trial_grad = run
    memory = rule.commit(ops, memory, grad, trial_grad, move, search.step, trial)
    small, size = ops.sqrt(trial.grad_sq) <= gradient_tolerance(ops, limits, point), math.inf
    if ops.may_hold(small):
        size = ops.select(small, _norm(ops, trial_params), size)
    point, search = after_acceptance(ops, limits, point, search, trial, evals, rule.first_step(ops, search.step), size)
    return Run(trial_params, trial_grad, memory, point, search, move, params, grad)


def reject(ops: Ops, rule: Rule, limits: Limits, run: Run, trial: Trial, evals: Scalar) -> Run:
    params, grad, memory, point, search, move, trial_params, trial_grad = run
    retry_step = rule.retry_step(ops, search.step, trial.loss - point.loss, trial.slope)
    search = after_rejection(ops, limits, point, search, trial, evals, retry_step, rule.first_step(ops, math.inf))
    return Run(params, grad, memory, point, search, move, trial_params, trial_grad)


def _norm(ops: Ops, vector: Array) -> Scalar:
    return ops.sqrt(ops.fetch((ops.dot(vector, vector),))[0])


def history_row(ops: Ops, run: Run) -> tuple[Scalar, ...]:
    """The values of HISTORY_COLUMNS."""
    point = run.point
    step, energy = ops.select(point.steps > 0, point.step, math.nan), point.loss + point.kinetic
    return 1.0 * point.steps, 1.0 * run.search.evals, point.loss, energy, step, point.grad_norm, 1.0 * point.trials
