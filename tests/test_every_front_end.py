"""The faults that other optimizers have, and the right outcome in each front end."""

import numpy as np
import pytest

from lyapopt import Status
from lyapopt.core.rule import RULES
from tests.front_ends import FRONT_ENDS
from tests.problems import ADAPTIVE, barrier, quadratic, rosenbrock, transformed, valley_without_bottom, well

adaptive = pytest.mark.parametrize("method", ADAPTIVE)
every_rule = pytest.mark.parametrize("method", RULES)


@pytest.fixture(params=FRONT_ENDS)
def solve(request):
    return FRONT_ENDS[request.param]


def only_finite_at(point):
    def fun(x, xp=np):
        value, grad = quadratic(x, xp)
        return xp.where((x == xp.asarray(point)).all(), value, np.nan), grad

    return fun


@adaptive
@pytest.mark.parametrize("start", [0.5, 0.9, 3.0])
def test_trials_outside_the_domain_are_rejected(solve, method, start):
    result = solve(barrier, [start], method=method)
    assert result.status is Status.CONVERGED
    assert result.x[0] == pytest.approx(0.1, abs=1e-6)


@adaptive
def test_a_trial_with_a_finite_loss_and_no_gradient_is_rejected(solve, method):
    def fun(x, xp=np):
        return 0.7 * ((x - 1) ** 2).sum(), xp.where(x > 1.01, np.nan, 1.4 * (x - 1))

    result = solve(fun, [0.3], method=method)
    assert result.success
    assert result.x[0] == pytest.approx(1, abs=1e-4)


@adaptive
def test_a_failed_search_changes_nothing_and_the_next_call_moves(solve, method):
    first = solve(quadratic, np.full(4, -2.0), method=method, max_steps=2)
    failed = solve(only_finite_at(first.x), first.x, method=method, state=first.state)
    assert failed.status is Status.NON_FINITE
    assert np.array_equal(failed.x, first.x)
    for name in RULES[method].stored:
        assert np.array_equal(failed.state[f"memory.{name}"], first.state[f"memory.{name}"]), name
    assert solve(quadratic, failed.x, method=method, state=failed.state).status is Status.CONVERGED


@every_rule
def test_nan_at_the_start(solve, method):
    result = solve(barrier, [-1.0], method=method)
    assert (result.status, result.success, result.nfev) == (Status.NON_FINITE, False, 1)
    assert "NaN" in result.message


@adaptive
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_gradient_of_the_wrong_sign(solve, method, dtype):
    result = solve(transformed(quadratic, sign=-1.0), np.full(3, 3.0, dtype), method=method)
    assert result.status is Status.SEARCH_FAILED
    assert "sign" in result.message
    assert result.nfev < 250
    assert result.x == pytest.approx(3, abs=1e-5)


@adaptive
def test_slopes_guide_the_run_below_the_rounding_of_the_loss(solve, method):
    result = solve(transformed(quadratic, shift=1e6), np.zeros(5), method=method, gtol=1e-9)
    assert result.status is Status.CONVERGED
    assert np.linalg.norm(quadratic(result.x)[1]) <= 1e-9


@adaptive
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_an_unreachable_tolerance_ends_at_the_precision_floor(solve, method, dtype):
    def fun(x, xp=np):  # the gradient is zero at no float
        curvature = xp.cumsum(xp.ones_like(x), 0)
        return (curvature * (x**3 / 3 - 2 * x)).sum() + 1e6, curvature * (x * x - 2)

    result = solve(fun, np.ones(3, dtype), method=method, gtol=1e-30)
    assert result.status is Status.PRECISION_FLOOR
    assert result.nfev < 3000
    assert result.x == pytest.approx(np.sqrt(2), abs=1e3 * float(np.finfo(dtype).eps))


@pytest.mark.parametrize("change", [{"scale": 1e-8}, {"scale": 1e8}, {"shift": -1e3}], ids=str)
def test_the_scale_of_the_loss_does_not_matter(solve, change):
    fun = transformed(quadratic, **change)
    result = solve(fun, np.zeros(4))
    assert result.success
    assert result.x == pytest.approx(1, abs=1e-4)
    for method in RULES:
        result = solve(fun, np.zeros(4), method=method, max_steps=3)
        assert not result.success


@adaptive
@pytest.mark.parametrize(
    "fun",
    [
        lambda x, xp=np: (-x.sum(), -xp.ones_like(x)),
        lambda x, xp=np: (-(x * x).sum(), -2 * x),
        lambda x, xp=np: (-xp.log(x).sum(), -1 / x),
    ],
    ids=["linear", "concave", "logarithm"],
)
def test_a_loss_unbounded_below_is_no_success(solve, method, fun):
    result = solve(fun, np.ones(2), method=method, max_steps=2000)
    assert not result.success
    assert np.isfinite(result.x).all()


@every_rule
@pytest.mark.parametrize("budget", [1, 3])
def test_a_budget_of_evaluations_is_kept(solve, method, budget):
    result = solve(transformed(rosenbrock, scale=1e-2), np.array([-1.2, 1.0]), method=method, max_evals=budget)
    assert (result.status, result.nfev) == (Status.MAX_EVALS, budget)


@every_rule
def test_ten_calls_of_twenty_steps_equal_one_of_two_hundred(solve, method):
    fun, x, state = transformed(rosenbrock, scale=1e-2), np.tile([-1.2, 1.0], 30), None
    whole = solve(fun, x, method=method, max_steps=200, gtol=0)
    for _ in range(10):
        part = solve(fun, x, method=method, max_steps=20, gtol=0, state=state)
        x, state = part.x, part.state
    assert whole.nit == 200
    assert np.array_equal(x, whole.x)


@every_rule
def test_the_path_equals_the_numpy_drivers(solve, method):
    fun, start = transformed(rosenbrock, scale=1e-2), np.random.default_rng(0).uniform(-1, 1, 20)
    ours, reference = (
        driver(fun, start, method=method, max_steps=30, gtol=0) for driver in (solve, FRONT_ENDS["numpy"])
    )
    assert ours.nfev == reference.nfev
    assert ours.x == pytest.approx(reference.x, abs=1e-9)


@adaptive
def test_the_target_loss_stops_the_run(solve, method):
    result = solve(quadratic, np.zeros(6), method=method, target_loss=0.1)
    assert result.status is Status.TARGET_REACHED
    assert 1e-9 < result.fun <= 0.1


@pytest.mark.parametrize(
    "option", [{"gtol": -1}, {"max_steps": 1.5}, {"max_evals": 0}, {"target_loss": np.nan}, {"method": "adam"}], ids=str
)
def test_a_bad_option_is_named(solve, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        solve(quadratic, np.zeros(2), **option)


def test_empty_parameters_are_named(solve):
    with pytest.raises(ValueError, match=r"x0|params"):
        solve(quadratic, np.zeros(0))


def test_a_resumed_run_does_not_call_a_new_tiny_objective_converged(solve):
    first = solve(quadratic, np.zeros(2))
    second = solve(transformed(rosenbrock, scale=1e-8), first.x + 0.5, state=first.state)
    assert second.x == pytest.approx(1, abs=1e-2)


@pytest.mark.parametrize("far", [1.0, 30.0, 1000.0])
def test_a_short_last_step_does_not_hide_a_loss_unbounded_below(solve, far):
    assert not solve(valley_without_bottom, np.array([far, 1.0]), max_steps=500).success


@pytest.mark.parametrize(("dtype", "start"), [("float32", 8), ("float64", 20)])
def test_a_gradient_whose_square_underflows_is_not_zero(solve, dtype, start):
    result = solve(well, np.full(1, start, dtype), max_steps=0)
    assert result.status is Status.MAX_STEPS
    assert result.grad_norm == pytest.approx(2 * start * np.exp(-(start**2)), rel=1e-4, abs=0)
    onward = solve(well, np.full(1, start, dtype))
    assert not onward.success or onward.fun == pytest.approx(-1)
    assert solve(well, np.zeros(1, dtype)).status is Status.CONVERGED


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_far_start_still_converges(solve, dtype):
    result = solve(quadratic, np.linspace(-1e4, 1e4, 8, dtype=dtype))
    assert result.status is Status.CONVERGED
    assert result.x == pytest.approx(1, abs=1e-4)
