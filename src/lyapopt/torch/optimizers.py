"""The three optimizers. Their formulas and settings are those of the rules of the same names."""

from typing import Any

from lyapopt import core
from lyapopt.torch.search_optimizer import Params, SearchOptimizer, warn_that_lr_is_unused


class AdaptiveMomentum(SearchOptimizer):
    """`lyapopt.AdaptiveMomentum`, whose settings it takes by name, for a module or its parameters.

    Args:
        max_iter: accepted steps in each call of `step`.
        gtol: as in `lyapopt.minimize`. A converged optimizer takes no step.
    """

    def __init__(self, params: Params, *, max_iter: int = 1, gtol: float | None = None, **settings: Any) -> None:
        super().__init__(params, core.AdaptiveMomentum(**settings), max_iter, gtol)


class AdaptiveRMSProp(SearchOptimizer):
    """`lyapopt.AdaptiveRMSProp`, whose settings it takes. The other arguments are as in `AdaptiveMomentum`."""

    def __init__(self, params: Params, *, max_iter: int = 1, gtol: float | None = None, **settings: Any) -> None:
        super().__init__(params, core.AdaptiveRMSProp(**settings), max_iter, gtol)


class QuasiNewton(SearchOptimizer):
    """`lyapopt.QuasiNewton`, in the place of `torch.optim.LBFGS`, whose arguments it takes.

    Args:
        params: a module, or its parameters or groups. Given the module, batch norm advances once a step.
        lr: not needed; any value but 1 gives a warning.
        max_iter: accepted steps in each call of `step`.
        max_eval: LBFGS's name for `max_evals`, the calls of the closure in each call of `step`. By default, no limit.
        tolerance_grad: LBFGS's name for `gtol`. Ours is the Euclidean norm, so it is the stricter.
        tolerance_change: not needed; a run ends with `PRECISION_FLOOR` when rounding hides all progress.
        history_size: LBFGS's name for `memory`.
        line_search_fn: not needed; the search is always on.
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float | None = None,
        tolerance_change: float | None = None,
        history_size: int | None = None,
        line_search_fn: str | None = None,
        *,
        memory: int | None = None,
        gtol: float | None = None,
        max_evals: int | None = None,
    ) -> None:
        if line_search_fn not in (None, "strong_wolfe"):
            raise ValueError(
                f"line_search_fn is not needed, and must be None or 'strong_wolfe'; got {line_search_fn!r}"
            )
        if lr != 1:
            warn_that_lr_is_unused()
        rule = core.QuasiNewton(_either(memory=memory, history_size=history_size))
        gtol = _either(gtol=gtol, tolerance_grad=tolerance_grad)
        super().__init__(params, rule, max_iter, gtol, _either(max_evals=max_evals, max_eval=max_eval))


def _either(**synonyms: Any) -> Any:
    given = [value for value in synonyms.values() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(synonyms)} mean the same: give one")
    return given[0] if given else None
