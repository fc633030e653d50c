import numpy as np
import pytest
from scipy import optimize

import lyapopt
from tests.problems import quadratic

METHOD = lyapopt.scipy_method()


def solve(**options):
    return optimize.minimize(quadratic, np.zeros(5), jac=True, method=METHOD, **options)


def test_gives_the_result_of_minimize_and_leaves_x0():
    start = np.zeros(5)
    result = optimize.minimize(quadratic, start, jac=True, method=lyapopt.scipy_method("adaptive-momentum"))
    assert isinstance(result, optimize.OptimizeResult)
    assert np.array_equal(result.x, lyapopt.minimize(quadratic, start, jac=True, method="adaptive-momentum").x)
    assert not start.any()


def test_both_styles_of_callback():
    points, results = [], []

    def new_style(intermediate_result):
        results.append(intermediate_result)
        if len(results) == 3:
            raise StopIteration

    solve(callback=lambda x: points.append(x))
    assert solve(callback=new_style).status is lyapopt.Status.STOPPED
    assert [result.fun for result in results] == [quadratic(x)[0] for x in points[:3]]


@pytest.mark.parametrize(
    "option", [{"bounds": [(0, 1)] * 5}, {"constraints": {"type": "eq", "fun": sum}}, {"options": {"ftol": 1}}]
)
def test_what_cannot_be_honoured_is_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        solve(**option)


def test_scipys_option_names():
    assert 1e-6 < np.linalg.norm(solve(tol=0.1).jac) <= 0.1
    assert solve(options={"maxiter": 2}).nit == 2


@pytest.mark.parametrize("jac", [None, "3-point"])
def test_finite_differences_and_args(jac):
    result = optimize.minimize(lambda x, a: ((x - a) ** 2).sum(), np.zeros(2), args=(3,), jac=jac, method=METHOD)
    assert result.x == pytest.approx(3, abs=1e-5)


def test_inside_basinhopping():
    def wells(x):
        return np.cos(14.5 * x[0] - 0.3) + (x[0] + 0.2) * x[0], -14.5 * np.sin(14.5 * x - 0.3) + 2 * x + 0.2

    result = optimize.basinhopping(wells, [1.0], niter=40, minimizer_kwargs={"method": METHOD, "jac": True}, rng=0)
    assert result.x[0] == pytest.approx(-0.1951, abs=1e-3)
