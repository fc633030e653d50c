import equinox
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen, nnx

import lyapopt
from benchmarks.libraries import dense_loss, jax_library, split_params
from lyapopt import Status
from lyapopt.jax import minimize, minimize_many
from tests.problems import ADAPTIVE, rosenbrock
from tests.shared_data import assert_matches_reference, reference_runs, reference_setup

X = np.linspace(-1, 1, 40, dtype=np.float32)[:, None]
Y = np.sin(3 * X)


def valley(x):
    return rosenbrock(x, jnp)[0]


@pytest.mark.parametrize("run", reference_runs(short=True))
def test_the_authors_runs(run, x64):
    net, split, start, options = reference_setup(run)
    loss = dense_loss(net, split.X, split.y, jax_library())
    result = minimize(loss, split_params(net, start, split.X.shape[1], 1), **options)
    assert_matches_reference(run, int(result.nit), int(result.nfev), float(result.fun))


@pytest.mark.parametrize(("wide", "dtype"), [(False, "float32"), (True, "float64"), (True, "float32")])
def test_new_data_and_limits_need_no_new_trace_and_dtypes_stay(wide, dtype):
    traces = []

    def fun(x, shift):
        traces.append(x.dtype)
        return valley(x - shift)

    with jax.enable_x64(wide):
        first = minimize(fun, np.zeros(4, dtype), (np.zeros(4, dtype),), max_steps=50)
        count = len(traces)
        second = minimize(fun, np.zeros(4, dtype), (np.ones(4, dtype),), gtol=1e-3)
    assert (len(traces), set(traces)) == (count, {np.dtype(dtype)})
    assert first.x.dtype == first.state["memory.pairs.moves"].dtype == dtype
    assert np.asarray(second.x) == pytest.approx(2, abs=1e-2)
    assert not jax.config.jax_enable_x64


def test_extras_belong_to_the_accepted_point():
    def fun(params):
        return valley(params["x"]), {"x": params["x"]}

    result = minimize(
        fun, {"x": jnp.array([-1.2, 1.0]), "none": None}, has_aux=True, method="adaptive-rmsprop", max_evals=3
    )
    assert result.nit == 0
    assert np.array_equal(result.aux["x"], result.x["x"])
    result = minimize(fun, result.x, has_aux=True, max_steps=9)
    assert np.array_equal(result.aux["x"], result.x["x"])


def test_flax_models():
    model = linen.Sequential([linen.Dense(12), linen.tanh, linen.Dense(1)])
    params = model.init(jax.random.key(0), X)
    assert minimize(lambda params: jnp.mean((model.apply(params, X) - Y) ** 2), params, target_loss=1e-5).success
    graph, state = nnx.split(
        nnx.Sequential(nnx.Linear(1, 12, rngs=nnx.Rngs(0)), nnx.tanh, nnx.Linear(12, 1, rngs=nnx.Rngs(1)))
    )
    assert minimize(lambda state: jnp.mean((nnx.merge(graph, state)(X) - Y) ** 2), state, target_loss=1e-5).success


@pytest.mark.parametrize("filtered", [False, True])
def test_equinox_models_keep_their_settings(filtered):
    layers = [equinox.nn.MLP(1, 1, 12, 1, jnp.tanh, key=jax.random.key(0)), equinox.nn.Dropout(0.25, inference=True)]
    params, rest = equinox.partition(equinox.nn.Sequential(layers), equinox.is_array if filtered else True)

    def fun(params):
        return jnp.mean((jax.vmap(equinox.combine(params, rest))(X) - Y) ** 2)

    result = minimize(fun, params, target_loss=1e-5)
    assert result.status is Status.TARGET_REACHED
    assert fun(result.x) <= 1.1e-5
    assert equinox.combine(result.x, rest).layers[1].p == 0.25


def test_complex_leaves_follow_real_pairs_and_integers_stay(x64):
    pairs = minimize(valley, jnp.zeros(4), max_steps=15).x

    def fun(params):
        return valley(jnp.stack([params["z"].real, params["z"].imag], -1).ravel())

    result = minimize(fun, {"z": jnp.zeros(2, complex), "count": jnp.arange(3)}, max_steps=15)
    assert np.asarray(result.x["z"]).view(float) == pytest.approx(np.asarray(pairs), abs=1e-12)
    assert result.x["count"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("method", ADAPTIVE)
def test_each_start_of_a_batch_is_as_if_alone(method, x64, capfd):
    starts = np.random.default_rng(0).standard_normal((64, 3))
    starts[5], starts[9] = np.nan, 1
    options = {"method": method, "max_steps": 20, "target_loss": 0.5}
    batch = jax.jit(jax.vmap(lambda x: minimize(valley, x, **options)))(starts)
    study = minimize_many(valley, starts, batch_size=16, **options)
    alone = [minimize(valley, start, **options) for start in starts]
    assert batch.status.tolist() == [result.status for result in alone]
    assert study.table["status"].tolist() == [result.status.name.lower() for result in alone]
    assert batch.nfev.tolist() == study.table["evals"].tolist() == [result.nfev for result in alone]
    for params in batch.x, study.params:
        assert np.asarray(params) == pytest.approx(np.array([result.x for result in alone]), abs=1e-8, nan_ok=True)
    assert (batch.status[5], batch.nit[9], "NaN" in batch.message[5]) == (Status.NON_FINITE, 0, True)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("batch_size", [1, None])
def test_many_starts_give_a_study(batch_size):
    study = minimize_many(
        lambda params: valley(params["x"]), {"x": jnp.arange(6.0).reshape(3, 2)}, batch_size=batch_size, gtol=1e-3
    )
    assert isinstance(study, lyapopt.Study) and study.success.all()
    assert np.asarray(study.unflatten(study.params[2])["x"]) == pytest.approx(1, abs=1e-2)
    for history, (_, row) in zip(study.histories, study.table.iterrows(), strict=True):
        assert (history.steps[0], history.steps[-1], history.loss[-1]) == (0, row["steps"], row["loss"])
    assert len(study.plot().axes) == 3


def test_a_state_moves_between_numpy_and_jax(x64, tmp_path):
    first = lyapopt.minimize(rosenbrock, np.zeros(5), jac=True, max_steps=10)
    np.savez(tmp_path / "state.npz", **first.state)
    second = minimize(valley, first.x, max_steps=10, state=np.load(tmp_path / "state.npz"))
    whole = lyapopt.minimize(rosenbrock, np.zeros(5), jac=True, max_steps=20)
    assert np.asarray(second.x) == pytest.approx(whole.x, abs=1e-9)


@pytest.mark.parametrize(("fun", "cause"), [(lambda x: x, "one real number"), (lambda x: (x.sum(), x), "has_aux")])
def test_a_bad_objective_is_named(fun, cause):
    with pytest.raises(ValueError, match=cause):
        minimize(fun, jnp.ones(2))


def test_a_float_is_trained_beside_an_equinox_module_and_held_inside_one():
    class Siren(equinox.Module):
        weight: jax.Array
        omega: float = 30.0

    def fun(params):
        return (params["net"].omega * params["net"].weight - 3) ** 2 + (params["nu"] - 2) ** 2

    found = minimize(fun, {"net": Siren(jnp.ones(())), "nu": 0.1, "count": jnp.zeros((), int)}).x
    assert (found["net"].omega, float(found["nu"])) == (30.0, pytest.approx(2, abs=1e-4))


def test_half_precision_resumes_exactly():
    def fun(x):
        return jnp.sum(jnp.arange(1, 7) * (x.astype("float32") - 0.3) ** 2)

    options, x, state = {"method": lyapopt.RMSProp(1e-4), "gtol": 0}, jnp.ones(6, "bfloat16"), None
    whole = lyapopt.jax.minimize(fun, x, max_steps=20, **options)
    for _ in range(10):
        part = lyapopt.jax.minimize(fun, x, max_steps=2, state=state, **options)
        x, state = part.x, part.state
    assert whole.nit == 20
    assert np.array_equal(x, whole.x)


def test_an_integer_among_the_params_is_refused_rather_than_held_fixed():
    with pytest.raises(ValueError, match=r"params\['a'\] is the integer 1"):
        lyapopt.jax.minimize(lambda p: (p["a"] - 3) ** 2 + p["b"] ** 2, {"a": 1, "b": 1.0})
