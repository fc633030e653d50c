"""The core's loop over a model's tensors. It keeps the run from one call to the next."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from lyapopt.core import Rule, Status
from lyapopt.core.records import Limits
from lyapopt.core.run import HISTORY_COLUMNS, history_row, new_run, open_call, take_step
from lyapopt.core.state import export_state, restore_state
from lyapopt.core.status import RUNNING, SEARCH_FAILED
from lyapopt.torch.accumulation import Marks, gradient_marks, open_unless_accumulating
from lyapopt.torch.closure import Closure, ClosureObjective
from lyapopt.torch.distributed import averaging_group
from lyapopt.torch.layout import Layout
from lyapopt.torch.ops import ops_for
from lyapopt.torch.side_effects import other_generator_states

_LOSS = HISTORY_COLUMNS.index("loss")


class Call:
    """One call of `step` or `minimize`."""

    def __init__(self, objective: ClosureObjective, left_gradient: Marks) -> None:
        self.objective = objective
        self.left_gradient = left_gradient  # by the call before; in the end, by this one
        self.rows: list[tuple[float, ...]] = []
        self.first_returned: Any = None
        self.status = Status.STOPPED

    @property
    def loss_before(self) -> float:
        return self.rows[0][_LOSS]

    @property
    def loss(self) -> float:
        return self.rows[-1][_LOSS]


class Driver:
    @torch.no_grad()
    def __init__(self, rule: Rule, layout: Layout, saved: Mapping[str, Any] | None = None) -> None:
        self.rule, self.layout, self.ops = rule, layout, ops_for(layout.device)
        self.run = new_run(self.ops, rule, layout.read())
        self.used: list[int] = []  # the tensors that had a gradient in the last call
        self._first_call = True
        self._repeatable: bool | None = None
        if saved is not None:
            self.run = restore_state(rule, self.run, saved, _copy_like)
            self.used = list(saved["used"])
            self._repeatable = saved.get("repeatable")  # to find it out again would spend from max_evals
            if layout.rounds and "params" in saved:
                self.run.params.copy_(saved["params"])

    def export(self) -> dict[str, Any]:
        """A copy, of tensors and plain values only."""
        state = export_state(self.rule, self.run) | ({"params": self.run.params} if self.layout.rounds else {})
        state = {key: _copy_out(value) for key, value in state.items()}
        return state | {"trained": list(self.layout.indices), "used": list(self.used), "repeatable": self._repeatable}

    def new_call(self, closure: Closure, module: torch.nn.Module | None, left_gradient: Marks) -> Call:
        return Call(ClosureObjective(closure, self.layout, module, self._group), left_gradient)

    @functools.cached_property
    def _group(self) -> Any:
        """Found at the first call, since a trainer may wrap the model after it has loaded the optimizer."""
        return averaging_group(self.layout.params)

    def advance(self, call: Call, limits: Limits, after_step: Callable[[Call], bool] | None) -> None:
        """Run to a stop, or until `after_step` returns True. However it ends, the model holds the accepted point."""
        self.layout.refresh(self.run.params)
        accepted_at = 0  # the evaluation whose gradient and side effects the model may keep
        objective = call.objective
        try:
            generators = other_generator_states() if self._first_call else None
            loss = open_unless_accumulating(objective, call.left_gradient, self.run.grad)
            if loss is None:
                accepted_at = objective.nfev
                return
            call.first_returned = objective.returned
            self._forget_if_a_tensor_fell_unused()
            last = self.run.point
            limits = limits._replace(max_steps=last.steps + limits.max_steps, precision=objective.precision)
            self._begin(objective, limits, loss)
            call.rows.append(history_row(self.ops, self.run))
            if self._doubts_closure(objective, generators, last.loss) and objective.nfev + 1 < limits.max_evals:
                self._require_repeatable(objective)

            while self.run.search.status == RUNNING:
                steps = self.run.point.steps
                self.run = take_step(self.ops, self.rule, objective, limits, self.run)
                if self.run.point.steps == steps:
                    break
                accepted_at = objective.nfev
                objective.keep_side_effects()
                call.rows.append(history_row(self.ops, self.run))
                if after_step is not None and objective.on_any_rank(after_step(call)):
                    break
                if objective.stochastic and self.run.search.status == RUNNING:
                    loss = objective.value(self.run.params, self.run.grad)
                    objective.gradient(self.run.params, self.run.grad)
                    self._begin(objective, limits, loss)
            status = self.run.search.status
            if status == SEARCH_FAILED and objective.nfev < limits.max_evals:
                self._require_repeatable(objective)
            call.status = Status.STOPPED if status == RUNNING else Status(status)
        finally:
            if objective.nfev != accepted_at:
                self.layout.write(self.run.params)
                self.layout.clear_gradient()
                objective.snapshot.restore_buffers()
            objective.returned = None
            call.left_gradient = gradient_marks(self.layout)

    def _forget_if_a_tensor_fell_unused(self) -> None:
        """The memory would go on moving a tensor that the loss no longer depends on."""
        used = [index for index, param in enumerate(self.layout.params) if param.grad is not None]
        if used != self.used and not set(self.used) <= set(used):
            fresh = new_run(self.ops, self.rule, self.run.params)
            self.run = self.run._replace(memory=fresh.memory, point=fresh.point, search=fresh.search)
        self.used = used

    def _doubts_closure(self, objective: ClosureObjective, generators: Any, last_loss: float) -> bool:
        """Whether it is worth one evaluation to see if the closure repeats itself."""
        if self._first_call:
            self._first_call = False
            drew_numbers = objective.on_any_rank(generators != other_generator_states())
            if drew_numbers or math.isnan(last_loss):  # a run that was loaded has a last loss, and goes on below
                return drew_numbers
        return last_loss != self.run.point.loss if self._repeatable is None else not self._repeatable

    def _begin(self, objective: ClosureObjective, limits: Limits, loss: Any) -> None:
        self.run = open_call(self.ops, self.rule, limits, self.run, loss, objective.nfev)

    def _require_repeatable(self, objective: ClosureObjective) -> None:
        self._repeatable = False
        objective.require_repeatable(self.run.params, self.run.point.loss, self.run.trial_grad)
        self._repeatable = True
        self.run = self.run._replace(search=self.run.search._replace(evals=objective.nfev))


def _copy_like(saved: Any, like: Tensor) -> Tensor:
    return torch.asarray(saved, dtype=like.dtype, device=like.device, copy=True)


def _copy_out(value: Any) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.clone() if value.ndim else value.item()
