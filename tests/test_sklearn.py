import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.neural_network
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from lyapopt import Momentum, Status
from lyapopt.sklearn import MLPClassifier, MLPRegressor
from lyapopt.sklearn.preparation import distinct_rows

pytestmark = pytest.mark.filterwarnings("ignore:the gradient was not within tol")

X, y = datasets.make_friedman1(150, 5, noise=0.5, random_state=0)


def small(**settings):
    return MLPRegressor((12,), **{"random_state": 0} | settings)


@parametrize_with_checks([MLPRegressor(), MLPClassifier(), MLPRegressor((10,), n_starts=2)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_units_change_nothing():
    targets = np.column_stack([y, X[:, 0] ** 2])
    factors, offsets = np.array([1e-6, 1, 1e3, 1e9, 2.54]), np.array([0, 273.15, 0, 0, -40])
    plain = small().fit(X, targets).predict(X)
    converted = small().fit(X * factors + offsets, targets * [1e5, 1e-3] + 7).predict(X * factors + offsets)
    assert (converted - 7) / [1e5, 1e-3] == pytest.approx(plain, abs=1e-8)


def test_the_attributes_are_in_the_users_units():
    inputs, targets = 100 * X + 5, 1e3 * y - 3
    model = small(alpha=0, activation="tanh").fit(inputs, targets)
    (first, second), (bias, last_bias) = model.coefs_, model.intercepts_
    by_hand = (np.tanh(inputs @ first + bias) @ second + last_bias)[:, 0]
    assert model.predict(inputs) == pytest.approx(by_hand, rel=1e-9)
    assert model.loss_ == model.loss_curve_[-1] == pytest.approx(np.mean((by_hand - targets) ** 2) / 2, rel=1e-5)
    assert len(model.loss_curve_) == model.n_iter_
    assert (np.diff(model.loss_curve_) <= 0).all()


def test_alpha_means_what_it_does_in_scikit_learn():
    ours = MLPRegressor((), alpha=30, standardize=False, tol=1e-9).fit(X, y)
    theirs = sklearn.neural_network.MLPRegressor(hidden_layer_sizes=(), alpha=30, solver="lbfgs", tol=1e-9).fit(X, y)
    assert ours.status_ is Status.CONVERGED
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=1e-6)
    assert ours.coefs_[0] == pytest.approx(theirs.coefs_[0], abs=1e-2)


def test_the_default_penalty_suits_noisy_and_exact_data():
    noisy = datasets.load_diabetes(return_X_y=True)
    exact = X[:, :2], np.sin(6 * X[:, 0]) * X[:, 1]
    assert cross_val_score(MLPRegressor(random_state=0), *noisy, cv=3).mean() > 0.45
    assert cross_val_score(MLPRegressor(random_state=0), *exact, cv=3).mean() > 0.98


@pytest.mark.parametrize("method", ["quasi-newton", "adaptive-rmsprop"])
def test_ten_warm_fits_of_ten_steps_equal_one_of_a_hundred(method):
    whole, parts = small(max_iter=100, method=method).fit(X, y), small(max_iter=10, method=method, warm_start=True)
    for _ in range(10):
        parts = pickle.loads(pickle.dumps(parts.fit(X, y)))
    assert parts.loss_curve_ == whole.loss_curve_
    assert np.array_equal(parts.predict(X), whole.predict(X))


def test_a_refused_fit_loses_nothing():
    model = small(warm_start=True).fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        model.set_params(hidden_layer_sizes=(5,)).fit(X, y)
    with pytest.raises(ValueError, match="activation"):
        model.set_params(warm_start=False, activation="swish").fit(X[:, :2], y)
    assert np.array_equal(model.predict(X), before)


def test_early_stopping_prevents_overfitting():
    data = datasets.load_diabetes(return_X_y=True)
    stopped, unchecked = (MLPRegressor(alpha=0, early_stopping=flag, random_state=0) for flag in (True, False))
    assert cross_val_score(stopped, *data, cv=3).mean() > 0.35 > cross_val_score(unchecked, *data, cv=3).mean()
    assert stopped.fit(*data).status_ is Status.STOPPED
    assert len(stopped.validation_scores_) == stopped.n_iter_ < 100


def test_an_ensemble_spreads_away_from_the_data_whatever_the_threads():
    one, two = (small(n_starts=6, n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert np.array_equal(one.predict(X), two.predict(X))
    assert one.predict(X + 3, return_std=True)[1].mean() > 3 * one.predict(X, return_std=True)[1].mean() > 0


def test_failed_starts_are_left_out_and_reported():
    model = small(n_starts=12, method=Momentum(lr=1.0), alpha=0, activation="identity")
    with pytest.raises(ValueError, match="every start failed"):
        model.fit(X, y)
    with pytest.warns(ConvergenceWarning, match="failed and are left out"):
        model.set_params(method=Momentum(lr=0.45)).fit(X, y)
    assert 0 < model.starts_["failed"].sum() < 12
    assert model.score(X, y) > 0.5


def test_frames_text_labels_pipelines_and_searches():
    frame, numbers = datasets.load_wine(return_X_y=True, as_frame=True)
    labels = numbers.map({0: "barolo", 1: "grignolino", 2: "barbera"})
    search = GridSearchCV(MLPClassifier((8,), random_state=0), {"alpha": [1, 1e4]}, cv=3).fit(frame, labels)
    assert search.best_params_ == {"alpha": 1}
    assert (search.predict(frame) == labels).mean() > 0.98
    colours = pd.DataFrame({"colour": ["red", "green", "blue"] * 10})
    pipeline = make_pipeline(OneHotEncoder(), MLPClassifier(random_state=0))
    assert pipeline.fit(colours, colours["colour"] == "red").score(colours, colours["colour"] == "red") == 1


@pytest.mark.parametrize(
    "setting",
    [{"alpha": -1}, {"max_iter": 0}, {"n_starts": 0}, {"hidden_layer_sizes": (0,)}, {"method": "adam"}],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        MLPRegressor(**setting).fit(X, y)


def test_a_warm_start_on_harder_data_is_no_failure():
    model = small(warm_start=True, max_iter=3).fit(X, y).fit(X, 100 * y)
    assert not model.starts_["failed"].any()


def test_early_stopping_on_a_few_inputs_that_recur():
    generator = np.random.default_rng(0)
    inputs = generator.integers(0, 2, (5000, 2))
    labels = (inputs[:, 0] ^ inputs[:, 1]) ^ (generator.random(5000) < 0.2)
    assert MLPClassifier(early_stopping=True, random_state=0).fit(inputs, labels).score(inputs, labels) > 0.78


def test_weights_that_sum_to_one_train_as_well_as_none():
    X, y = datasets.load_iris(return_X_y=True)
    assert MLPClassifier(random_state=0).fit(X, y, sample_weight=np.full(150, 1 / 150)).score(X, y) > 0.95
    signal = np.sin(X[:, 2])
    assert MLPRegressor(random_state=0).fit(X, signal, sample_weight=np.full(150, 1e-6)).score(X, signal) > 0.95


def test_a_warm_start_survives_a_step_on_which_momentum_overshoots():
    X = np.random.default_rng(0).normal(size=(50, 1)) * np.ones(8)
    model = MLPRegressor((20,), alpha=0, method="adaptive-momentum", max_iter=1, warm_start=True, random_state=0)
    losses = np.array([model.fit(X, X[:, 0]).loss_ for _ in range(30)])
    assert (losses[1:] > 2 * losses[:-1]).any()
    assert losses[-1] < 0.01 * losses[0]


def test_distinct_rows_are_those_of_numpy():
    rows = np.random.default_rng(0).choice([-1e300, -2.5, -1e-310, -0.0, 0.0, 1e-310, 1.0, 3e8], (400, 3))
    inputs, targets, weights = distinct_rows(np.asfortranarray(rows[:, :2]), rows[:, 2:], np.ones(400))
    expected, counts = np.unique(rows, axis=0, return_counts=True)
    assert np.array_equal(np.hstack([inputs, targets]), expected)
    assert np.array_equal(weights, counts)
