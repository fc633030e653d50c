"""The face that torch expects of an optimizer, over the driver."""

import dataclasses
import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import torch
from torch import Tensor

from lyapopt.core import Rule, Status, checks
from lyapopt.core.records import Limits
from lyapopt.core.stopping import DEFAULT_MAX_STEPS, make_limits
from lyapopt.outcome import History, Iterate, Outcome, asks_to_stop, require_callable
from lyapopt.study.progress import progress_bar
from lyapopt.torch.accumulation import Marks
from lyapopt.torch.closure import Closure
from lyapopt.torch.driver import Call, Driver
from lyapopt.torch.layout import Layout, signature

Params = torch.nn.Module | Iterable[Any]

RELAPSES_TO_WARN = 3


class SearchOptimizer(torch.optim.Optimizer):
    """One line search over all parameter groups.

    Attributes, which describe the last call:
        status: why it ended. `Status.MAX_STEPS` after `step` means that it took all its steps.
        loss_before, loss: at its start and end.
        step_size, trials: the last accepted step, and how many trials that took.
    """

    _step_supports_amp_scaling = True  # so that a GradScaler shows itself, and can be refused
    _FRESH: ClassVar[dict[str, Any]] = {
        "status": None,
        "loss_before": math.nan,
        "loss": math.nan,
        "step_size": math.nan,
        "trials": 0,
    }
    status: Status | None
    loss_before: float
    loss: float
    step_size: float
    trials: int
    _relapses = 0
    _left_gradient: Marks = ()  # it outlives a run, as the gradients do

    def __init__(
        self, params: Params, rule: Rule, max_iter: int, gtol: float | None, max_evals: int | None = None
    ) -> None:
        self._module = params if isinstance(params, torch.nn.Module) else None
        self._rule_type = type(rule)
        self._driver: Driver | None = None
        self._settings: tuple[dict[str, Any], Rule, Limits] | None = None
        vars(self).update(self._FRESH)
        settings = dataclasses.asdict(rule) | {"max_iter": max_iter, "gtol": gtol, "max_evals": max_evals}
        tensors = params.parameters() if isinstance(params, torch.nn.Module) else params
        if not isinstance(tensors, Tensor) and not (tensors := list(tensors)):
            raise ValueError("params is empty")
        super().__init__(tensors, {"lr": 1.0} | settings)
        self._setting_names = tuple(settings)
        self._read_settings()
        if any(group["lr"] != self.defaults["lr"] for group in self.param_groups):
            warn_that_lr_is_unused()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        if isinstance(param_group, dict) and param_group.get("weight_decay"):
            raise ValueError("weight_decay would be ignored: add the penalty to the loss, where the search sees it")
        super().add_param_group(param_group)

    def step(self, closure: Closure | None = None) -> Any:
        """Take up to `max_iter` accepted steps. Returns what the closure returned first."""
        return self._call(closure, self._read_settings()[1], None).first_returned

    def minimize(
        self,
        closure: Closure,
        *,
        gtol: float | None = None,
        max_steps: int | None = DEFAULT_MAX_STEPS,
        max_evals: int | None = None,
        target_loss: float | None = None,
        callback: Callable[[Iterate], Any] | None = None,
        progress: bool | str = False,
    ) -> Outcome:
        """Run to a stop. The arguments are those of `lyapopt.minimize`, and the model holds the solution.

        A callback finds the accepted point in the model. It must not change the parameters or the objective:
        do that between calls.
        """
        require_callable(callback)
        gtol = self.param_groups[0]["gtol"] if gtol is None else gtol
        limits = make_limits(gtol, target_loss, max_steps, max_evals, 0.0)
        with progress_bar(progress, max_steps) as advance:

            def after_step(call: Call) -> bool:
                advance(f"loss {call.loss:.3e}")
                return callback is not None and asks_to_stop(callback, None, call.rows, call.objective.nfev)

            call = self._call(closure, limits, after_step)  # always, so that all ranks agree on whether to stop
        if not call.rows:
            raise ValueError("the closure returned None: it must return the loss")
        history = History.from_rows(call.rows)
        grad_norm = float(history.grad_norm[-1])
        return Outcome(call.status, call.loss, grad_norm, len(call.rows) - 1, call.objective.nfev, history)

    def reset(self) -> None:
        """Forget the run, as for a new problem."""
        self._driver = None
        self.state.clear()
        vars(self).update(self._FRESH)

    def state_dict(self) -> dict[str, Any]:
        # Under a key that is no parameter, torch neither casts nor moves what it holds.
        saved = super().state_dict()
        saved["state"] = {key: dict(value) for key, value in saved["state"].items()}
        if self._driver is not None:
            saved["state"]["run"] = self._driver.export()
        return saved

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if missing := [name for name in self._setting_names if name not in state_dict["param_groups"][0]]:
            raise ValueError(f"state_dict is not from lyapopt's {type(self).__name__}: it has no {missing[0]!r}")
        before = super().__getstate__() | {"_driver": self._driver}
        try:
            super().load_state_dict(state_dict)
        except BaseException:
            vars(self).update(before)
            raise

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: getattr(self, name) for name in ("_module", "_rule_type", "_setting_names", *self._FRESH)}
        state: dict[Any, Any] = self.state.copy()
        if self._driver is not None:
            state["run"] = self._driver.export()
        return super().__getstate__() | kept | {"state": state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Both unpickling and `load_state_dict` end here."""
        super().__setstate__(state)
        self._driver = self._settings = None
        if (saved := self.state.pop("run", None)) is not None:  # type: ignore[call-overload]
            self._driver = Driver(self._read_settings()[0], Layout(self._params(), list(saved["trained"])), saved)

    def _call(self, closure: Closure | None, limits: Limits, after_step: Callable[[Call], bool] | None) -> Call:
        if "found_inf" in vars(self):
            del self.found_inf, self.grad_scale  # type: ignore[attr-defined]
            raise ValueError(
                "a GradScaler cannot drive a line search: use bfloat16 autocast without one, or ShuffledAdam"
            )
        if not callable(closure):
            raise ValueError(
                f"{type(self).__name__} needs a closure that computes the loss, calls backward and returns the "
                "loss, as for torch.optim.LBFGS. Where a trainer passes none, use ShuffledAdam."
            )
        with torch.no_grad():
            driver = self._current_driver()
            call = driver.new_call(closure, self._module, self._left_gradient)
            try:
                driver.advance(call, limits, after_step)
            finally:
                self._left_gradient = call.left_gradient
                self._report(driver, call)
        return call

    def _report(self, driver: Driver, call: Call) -> None:
        if not call.rows:
            return
        point = driver.run.point
        self.status, self.loss_before, self.loss = call.status, call.loss_before, call.loss
        self._relapses += call.loss_before > point.first_loss + abs(point.first_loss) > call.loss
        if self._relapses == RELAPSES_TO_WARN:
            self._relapses += 1
            warnings.warn(
                "steps keep opening far above the run's first loss. If each gets a new mini-batch, the search is "
                "overfitting them one by one: use larger batches, or ShuffledAdam.",
                stacklevel=5,
            )
        if len(call.rows) > 1:
            self.step_size, self.trials = point.step, point.trials
            for group in self.param_groups:
                group["lr"] = point.step  # for monitors; nothing reads it back
        counts = self.state[self.param_groups[0]["params"][0]]  # where LBFGS keeps them
        counts["n_iter"] = counts.get("n_iter", 0) + len(call.rows) - 1
        counts["func_evals"] = counts.get("func_evals", 0) + call.objective.nfev

    def _params(self) -> list[Tensor]:
        return [param for group in self.param_groups for param in group["params"]]

    def _current_driver(self) -> Driver:
        """A new run begins if a setting has changed, or tensors have been added, frozen, cast or moved."""
        rule, params, driver = self._read_settings()[0], self._params(), self._driver
        indices = [index for index, param in enumerate(params) if param.requires_grad]
        same_tensors = driver is not None and driver.layout.signature == signature([params[i] for i in indices])
        if driver is None or not same_tensors or rule != driver.rule:
            if "initial_lr" in self.param_groups[0]:
                warn_that_lr_is_unused()
            self._driver = driver = Driver(rule, Layout(params, indices))
        return driver

    def _read_settings(self) -> tuple[Rule, Limits]:
        first, *others = ({name: group[name] for name in self._setting_names} for group in self.param_groups)
        for other in others:
            if different := [name for name in first if other[name] != first[name]]:
                raise ValueError(f"all groups share one search, so {different[0]} must be the same in each")
        if self._settings is None or self._settings[0] != first:
            rule = self._rule_type(**{field.name: first[field.name] for field in dataclasses.fields(self._rule_type)})
            steps = checks.count("max_iter", first["max_iter"], 1)
            self._settings = first, rule, make_limits(first["gtol"], None, steps, first["max_evals"], 0.0)
        return self._settings[1:]


def warn_that_lr_is_unused() -> None:
    warnings.warn("lr is not needed and has no effect: the line search chooses each step", stacklevel=4)
