import subprocess
import sys

import numpy as np
import pytest

from lyapopt import AdaptiveRMSProp, Status, minimize
from lyapopt.core.rule import RULES
from lyapopt.dense.data import as_data
from lyapopt.dense.network import Network
from tests.problems import ADAPTIVE, quadratic, rosenbrock
from tests.shared_data import assert_matches_reference, reference_runs, reference_setup

START = np.tile([-1.2, 1.0], 3)


class Counted:
    def __init__(self, function):
        self.function, self.calls = function, 0

    def __call__(self, x):
        self.calls += 1
        return self.function(x)


@pytest.mark.parametrize("run", reference_runs(short=True) + reference_runs(short=False))
def test_matches_the_authors_program(run):
    net, split, start, options = reference_setup(run)
    result = minimize(Network(net, as_data(net, split.X, split.y)).loss_and_gradient, start, jac=True, **options)
    assert_matches_reference(run, result.nit, result.nfev, result.fun)


@pytest.mark.parametrize("method", ADAPTIVE)
def test_with_a_separate_jac_rejected_trials_cost_no_gradient(method):
    fun, jac = Counted(lambda x: rosenbrock(x)[0]), Counted(lambda x: rosenbrock(x)[1])
    result = minimize(fun, START, jac=jac, method=method, max_steps=25)
    assert (result.nfev, result.njev) == (fun.calls, jac.calls)
    assert jac.calls == 26 < fun.calls
    assert np.array_equal(result.x, minimize(rosenbrock, START, jac=True, method=method, max_steps=25).x)


@pytest.mark.parametrize("budget", [13, 30, 77])
def test_differences_count_against_the_budget(budget):
    fun = Counted(lambda x: rosenbrock(x)[0])
    result = minimize(fun, START, max_evals=budget)
    assert result.nfev == fun.calls <= budget


def test_differences_converge_but_not_below_their_resolution():
    assert minimize(lambda x: quadratic(x)[0], np.zeros(3)).x == pytest.approx(1, abs=1e-5)
    assert not minimize(lambda x: quadratic(x)[0] + 1e14, np.zeros(3)).success


@pytest.mark.parametrize("method", RULES)
def test_a_function_may_reuse_its_output_and_spoil_its_input(method):
    buffer = np.empty(6)

    def untidy(x):
        value, buffer[:] = quadratic(x)
        x[:] = np.nan
        return value, buffer

    tidy, reused = (minimize(fun, START, jac=True, method=method, max_steps=20) for fun in (quadratic, untidy))
    assert np.array_equal(tidy.x, reused.x)


@pytest.mark.parametrize("method", ADAPTIVE)
def test_complex_parameters_follow_the_path_of_real_pairs(method):
    def complex_fun(z):
        value, grad = rosenbrock(z.view(float))
        return value, grad.view(complex)

    pairs = minimize(rosenbrock, START, jac=True, method=method, max_steps=30)
    result = minimize(complex_fun, START.view(complex), jac=True, method=method, max_steps=30)
    assert np.array_equal(result.x.view(float), pairs.x)


@pytest.mark.parametrize("kind", [KeyboardInterrupt, ZeroDivisionError])
def test_an_exception_carries_the_last_accepted_point(kind):
    def fails_later(x):
        if fun.calls == 25:
            raise kind
        return rosenbrock(x)

    fun, seen, start = Counted(fails_later), [], START.copy()
    with pytest.raises(kind) as caught:
        minimize(fun, start, jac=True, callback=seen.append, max_steps=30)
    result = caught.value.lyapopt_result
    assert np.array_equal(result.x, seen[-1].x)
    assert np.array_equal(start, START)
    resumed = minimize(rosenbrock, result.x, jac=True, state=result.state, max_steps=30 - result.nit)
    assert np.array_equal(resumed.x, minimize(rosenbrock, START, jac=True, max_steps=30).x)


@pytest.mark.parametrize("method", RULES)
def test_state_survives_a_file_without_pickle(method, tmp_path):
    first = minimize(quadratic, START, jac=True, method=method, max_steps=3)
    np.savez(tmp_path / "state.npz", **first.state)
    second = minimize(quadratic, first.x, jac=True, method=method, max_steps=3, state=np.load(tmp_path / "state.npz"))
    assert np.array_equal(second.x, minimize(quadratic, START, jac=True, method=method, max_steps=6).x)


@pytest.mark.parametrize(
    ("change", "size", "cause"),
    [({"version": 99}, 6, "newer"), ({"method": "momentum"}, 6, "method"), ({}, 4, "another size")],
)
def test_a_foreign_state_is_refused(change, size, cause):
    state = minimize(quadratic, START, jac=True, max_steps=2).state | change
    with pytest.raises(ValueError, match=cause):
        minimize(quadratic, np.zeros(size), jac=True, state=state)


def test_history_and_callback_describe_the_accepted_steps():
    seen = []
    result = minimize(
        rosenbrock, START, jac=True, method="adaptive-momentum", callback=lambda it: seen.append(it) or it.nit == 12
    )
    history = result.history
    assert (result.status, result.nit) == (Status.STOPPED, 12)
    assert history.loss.tolist() == [rosenbrock(x)[0] for x in [START, *(it.x for it in seen)]]
    assert history.grad_norm[1:] == pytest.approx([np.linalg.norm(rosenbrock(it.x)[1]) for it in seen])
    assert history.trials.sum() + 1 == result.nfev == history.evals[-1]
    assert (history.energy[1:] > history.loss[1:]).all()


def test_shape_and_single_precision_are_kept():
    result = minimize(lambda x: ((x**2).sum(), 2 * x), np.ones((2, 3), np.float32), jac=True)
    assert (result.x.shape, result.x.dtype, result.success) == ((2, 3), np.float32, True)


@pytest.mark.parametrize(
    ("fun", "jac", "cause"),
    [
        (lambda x: (0.0, np.zeros(3)), True, "jac.*shape"),
        (lambda x: 0.0, True, "must return \\(value, gradient\\)"),
        (quadratic, None, "jac=True"),
        (lambda x: x, None, "one real number"),
        (quadratic, "2-point", "jac must be"),
    ],
)
def test_a_bad_function_is_named(fun, jac, cause):
    with pytest.raises(ValueError, match=cause):
        minimize(fun, np.zeros(2), jac=jac, method=AdaptiveRMSProp())


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, lyapopt; print({'numba', 'pandas', 'matplotlib', 'torch', 'jax', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def steep(x):
    """Rosenbrock's valley at a thousandth of the size, where the usual spacing of differences is too coarse."""
    return rosenbrock(1e3 * x)[0]


@pytest.mark.parametrize("gtol", [None, 1e-3])
def test_coarse_differences_do_not_pass_for_converged(gtol):
    result = minimize(steep, np.zeros(2), gtol=gtol)
    assert 1e3 * result.x == pytest.approx(1, abs=1e-5)
    assert not result.success or np.linalg.norm(1e3 * rosenbrock(1e3 * result.x)[1]) < 2 * (gtol or 1e-5)


def test_refined_differences_resume_exactly_and_keep_every_budget():
    whole = minimize(steep, np.zeros(2), gtol=1e-3)
    part = minimize(steep, np.zeros(2), gtol=1e-3, max_steps=1)
    while part.status is Status.MAX_STEPS:
        part = minimize(steep, part.x, gtol=1e-3, max_steps=1, state=part.state)
    assert whole.state["fineness"] > 1
    assert np.array_equal(part.x, whole.x)
    for budget in range(whole.nfev - 60, whole.nfev):
        cut = minimize(steep, np.zeros(2), gtol=1e-3, max_evals=budget)
        assert (cut.nfev <= budget, cut.status) == (True, Status.MAX_EVALS)


@pytest.mark.parametrize("option", [{"callback": []}, {"state": 3}], ids=str)
def test_an_option_of_the_wrong_type_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        minimize(quadratic, START, jac=True, **option)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rounding_in_the_differences_does_not_spoil_a_solution(dtype):
    assert minimize(lambda x: (x * x - 2 * x + 1).sum(), np.zeros(2, dtype)).success
    assert minimize(lambda x: ((x - 1) ** 2).sum(), np.ones(2, dtype)).success
