"""Any rule as a `method` of `scipy.optimize.minimize`."""

import inspect
from collections.abc import Callable
from typing import Any

from lyapopt.core import DEFAULT_METHOD, Rule
from lyapopt.core.rule import as_rule
from lyapopt.minimize import minimize
from lyapopt.outcome import Iterate

_OPTIONS = ("gtol", "max_steps", "max_evals", "target_loss", "state")
_SCIPY_NAMES = {"tol": "gtol", "maxiter": "max_steps", "maxfun": "max_evals", "maxfev": "max_evals"}


def scipy_method(method: Rule | str = DEFAULT_METHOD) -> Callable[..., Any]:
    """A custom method for `scipy.optimize.minimize`, and so for `basinhopping`.

    Its options are `lyapopt.minimize`'s, and SciPy's `tol`, `maxiter`, `maxfun` and `disp`. Bounds and
    constraints are refused.
    """
    rule = as_rule(method)

    def solve(
        fun: Callable[..., Any],
        x0: Any,
        args: tuple[Any, ...] = (),
        jac: Any = None,
        hess: Any = None,
        hessp: Any = None,
        bounds: Any = None,
        constraints: Any = (),
        callback: Callable[..., Any] | None = None,
        disp: bool = False,
        **options: Any,
    ) -> Any:
        from scipy.optimize import OptimizeResult

        for name, given in (("bounds", bounds is not None), ("constraints", bool(constraints))):
            if given:
                raise ValueError(f"lyapopt cannot honour {name}: reparametrize, or use L-BFGS-B or SLSQP")
        if unknown := sorted(options.keys() - {*_OPTIONS, *_SCIPY_NAMES}):
            raise ValueError(f"unknown options {unknown}; lyapopt takes {[*_OPTIONS, *_SCIPY_NAMES, 'disp']}")
        settings = {_SCIPY_NAMES[name]: value for name, value in options.items() if name in _SCIPY_NAMES}
        settings |= {name: value for name, value in options.items() if name in _OPTIONS}

        result = minimize(fun, x0, args, jac=jac, method=rule, callback=_adapt(callback), **settings)
        if disp:
            print(f"{result.message}\nloss {result.fun:.6g}, {result.nit} steps, {result.nfev} evaluations")
        return OptimizeResult(vars(result))

    return solve


def _adapt(callback: Callable[..., Any] | None) -> Callable[[Iterate], None] | None:
    """SciPy tells its two styles of callback apart by the parameter's name, and ignores what they return."""
    from scipy.optimize import OptimizeResult

    if callback is None:
        return None
    wants_result = set(inspect.signature(callback).parameters) == {"intermediate_result"}

    def call(iterate: Iterate) -> None:
        if wants_result:
            callback(intermediate_result=OptimizeResult(iterate._asdict()))
        else:
            callback(iterate.x)

    return call
