import _thread
import signal
import threading
import time
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, r2_score

from lyapopt import DenseNet, Preparation, minimize, train_many
from lyapopt.core.rule import RULES
from lyapopt.dense.data import as_data
from lyapopt.dense.network import Network, working_elements
from lyapopt.memory import memory_limit
from tests.shared_data import assert_matches_reference, reference_runs, reference_setup

NET = DenseNet((9, 5))
X = np.random.default_rng(0).standard_normal((70, 3))
Y = np.column_stack([np.sin(X[:, 0]) * X[:, 1], X[:, 2] ** 2])


@pytest.mark.parametrize("run", reference_runs(short=True) + reference_runs(short=False))
def test_matches_the_authors_program(run):
    net, split, start, options = reference_setup(run)
    row = train_many(net, split.X, split.y, starts=[start], **options).table.iloc[0]
    assert_matches_reference(run, row.steps, row.evals, row.loss)


@pytest.mark.parametrize("method", RULES)
@pytest.mark.parametrize("copies", [1, 60], ids=["rows kept", "rows in tiles"])
def test_the_path_equals_the_numpy_drivers(method, copies):
    data = np.tile(X, (copies, 1)), np.tile(Y, (copies, 1))
    study = train_many(NET, *data, method=method, starts=1, seed=4, max_steps=30)
    fun = Network(NET, as_data(NET, *data)).loss_and_gradient
    result = minimize(fun, NET.initial_params(3, 2, [4, 0]), jac=True, method=method, max_steps=30)
    assert study.table.evals[0] == result.nfev
    assert study.params[0] == pytest.approx(result.x, abs=1e-9)


def test_a_start_depends_on_its_seed_alone():
    alone = train_many(NET, X, Y, starts=3, max_steps=200, n_jobs=1)
    threads = train_many(NET, X, Y, starts=7, max_steps=200, n_jobs=3)
    with joblib.parallel_config("loky"):
        processes = train_many(NET, X, Y, starts=3, max_steps=200, n_jobs=2)
    assert np.array_equal(alone.params, threads.params[:3])
    assert np.array_equal(alone.params, processes.params)
    assert len(set(threads.table.loss)) == 7


def test_a_non_finite_start_spoils_no_other():
    good = NET.initial_params(3, 2, 0)
    study = train_many(NET, X, Y, starts=[good, good * np.nan, good * 1e200, good], max_steps=50, n_jobs=1)
    assert study.table.status.tolist() == ["max_steps", "non_finite", "non_finite", "max_steps"]
    assert np.array_equal(study.params[0], study.params[3])


def test_whole_weights_equal_repeated_rows():
    weights = np.arange(70) % 3
    weighted = train_many(NET, X, Y, sample_weight=weights, starts=1, max_steps=15)
    repeated = train_many(NET, X.repeat(weights, 0), Y.repeat(weights, 0), starts=1, max_steps=15)
    assert weighted.params == pytest.approx(repeated.params, abs=1e-9)


def test_single_precision_trains():
    study = train_many(DenseNet((9, 5), dtype="float32"), X, Y, starts=2, target_loss=0.02)
    assert study.params.dtype == np.float32
    assert study.success.all()


def test_scores_are_scikit_learns():
    study = train_many(NET, X[:50], Y[:50], test=(X[50:], Y[50:]), starts=2, max_steps=40)
    assert study.table.test_r2.tolist() == pytest.approx([r2_score(Y[50:], out) for out in study.predict(X[50:])])
    labels = X.argmax(axis=1)
    study = train_many(DenseNet(4, loss="softmax"), X, labels, starts=2, max_steps=3)
    predicted = study.predict(X)
    assert predicted.sum(axis=2) == pytest.approx(1)
    expected = [accuracy_score(labels, out.argmax(axis=1)) for out in predicted]
    assert study.table.train_accuracy.tolist() == pytest.approx(expected)
    assert study.summary().loc["steps", "median"] == 3
    assert len(study.plot().axes) == 3


def test_ctrl_c_stops_a_long_run_and_keeps_the_finished_starts(request):
    net, options = DenseNet((200, 200)), {"method": "rmsprop", "gtol": 0, "max_steps": None}
    start = net.initial_params(3, 2, 0)
    train_many(NET, X, Y, starts=1, method="rmsprop", max_steps=1)
    # A shell's background job ignores SIGINT, and this study would then never end.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    threading.Timer(1, _thread.interrupt_main).start()
    began = time.perf_counter()
    with pytest.raises(KeyboardInterrupt) as caught:
        train_many(net, X, Y, starts=[start * np.nan, start, start], **options)
    assert time.perf_counter() - began < 2
    assert caught.value.lyapopt_result.table.status.tolist() == ["non_finite"]


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_a_signal_that_raises_at_any_moment_does_not_crash_the_interpreter():
    def interrupt(*_):
        raise TimeoutError

    train_many(NET, X, Y, starts=1, max_steps=1)
    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for delay in np.linspace(0.01, 0.03, 20):
            with pytest.raises(TimeoutError):
                signal.setitimer(signal.ITIMER_REAL, delay)
                train_many(NET, X, Y, starts=1000, max_steps=300, gtol=0, n_jobs=1)
    finally:
        signal.signal(signal.SIGALRM, before)


def test_working_memory_does_not_grow_with_steps_or_starts():
    def peak(starts, steps):
        tracemalloc.start()
        train_many(NET, X, Y, method="rmsprop", starts=starts, max_steps=steps, gtol=0, n_jobs=1)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1, 1)
    assert peak(1, 50_000) < peak(1, 500) + 50_000
    assert peak(200, 1) < peak(2, 1) + 200 * 6_000


def test_a_study_too_big_for_memory_is_refused():
    with pytest.raises(MemoryError, match="GiB"):
        train_many(DenseNet((10**6, 10**6)), X, Y)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"X": X[:, 0]}, "X must have shape"),
        ({"X": np.where(X > 2, np.nan, X)}, "NaN"),
        ({"y": Y[1:]}, "y must have shape"),
        ({"y": ["a"] * 70}, "real numbers"),
        ({"starts": np.zeros((2, 3))}, "starts"),
        ({"sample_weight": -np.ones(70)}, "sample_weight"),
        ({"test": (X[:, :2], Y)}, "test X"),
        ({"net": DenseNet(loss="binary")}, "between 0 and 1"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_bad_input_is_named(change, cause):
    with pytest.raises(ValueError, match=cause):
        train_many(**({"net": NET, "X": X, "y": Y} | change))


@pytest.mark.parametrize("setting", [{"hidden": (0,)}, {"activation": "swish"}, {"l2": -1}, {"dtype": "float16"}])
def test_a_bad_network_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        DenseNet(**setting)


@pytest.mark.parametrize(
    ("line", "top", "file"), [("0:", "", "memory.max"), ("4:memory", "memory", "memory.limit_in_bytes")]
)
def test_a_batch_jobs_share_of_memory_is_the_limit(line, top, file, tmp_path):
    (tmp_path / "groups").write_text(f"7:cpu:/other\n{line}:/job/step\n")
    (tmp_path / top / "job" / "step").mkdir(parents=True)
    (tmp_path / top / "job" / "step" / file).write_text("max\n")
    assert memory_limit(tmp_path / "groups", tmp_path) == memory_limit(tmp_path / "absent") > 4096
    memory_limit.cache_clear()
    (tmp_path / top / "job" / file).write_text("4096\n")
    assert memory_limit(tmp_path / "groups", tmp_path) == 4096


@pytest.mark.parametrize(("hidden", "x_unit", "y_unit"), [((6,), 1, 1e-6), ((), 1e-7, 1)])
def test_data_in_tiny_units_do_not_converge_before_they_are_fitted(hidden, x_unit, y_unit):
    inputs = np.random.default_rng(0).uniform(-1, 1, (40, 2))
    study = train_many(DenseNet(hidden), x_unit * inputs, y_unit * inputs[:, 0], starts=3)
    assert (study.table["train_r2"][study.success] > 0.99).all()
    assert study.table["train_r2"].max() > 0.99


@pytest.mark.parametrize("hidden", [(5000,), (700, 900)])
def test_the_estimate_of_working_memory_is_what_a_large_network_takes(hidden):
    net = DenseNet(hidden)
    network = Network(net, as_data(net, np.ones((100, 3)), np.ones(100)))
    assert working_elements(net, 3, 1) == pytest.approx(sum(buffer.size for buffer in network._buffers), rel=0.02)


def test_columns_are_never_silently_mixed_up():
    table = pd.DataFrame(np.random.default_rng(0).random((20, 2)), columns=[450, 700])
    study = train_many(DenseNet(()), table, table[450], starts=1)
    assert np.array_equal(study.predict(table[[700, 450]]), study.predict(table))
    for columns, cause in ((["700", "450"], "another order"), (["a", "b", "c"], "the 2 inputs")):
        with pytest.raises(ValueError, match=cause):
            train_many(DenseNet(()), table, table[450], preparation=Preparation(columns))


@pytest.mark.parametrize(
    ("targets", "cause"),
    [(np.arange(3).astype("datetime64[s]"), "times"), (np.ma.masked_less([1, -9, 2], 0), "masked")],
)
def test_times_and_masked_values_are_not_taken_for_numbers(targets, cause):
    with pytest.raises(ValueError, match=cause):
        train_many(DenseNet(()), np.eye(3), targets)
