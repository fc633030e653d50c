"""What the regressor and the classifier share."""

import dataclasses
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import parallel_config
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from lyapopt.core import DEFAULT_METHOD, QuasiNewton, Rule, Status, checks
from lyapopt.core.rule import as_rule
from lyapopt.core.stopping import make_limits
from lyapopt.dense.data import as_data, as_row_weights
from lyapopt.dense.memory import require_memory
from lyapopt.dense.net import DenseNet
from lyapopt.dense.network import for_prediction
from lyapopt.dense.trainer import compile_loop, has_long_steps
from lyapopt.sklearn.member import Member, Training, fitted_to_rows
from lyapopt.sklearn.penalty import choose_alpha
from lyapopt.sklearn.preparation import Scaling, distinct_rows, split_repeats
from lyapopt.study.runner import Runner, interruptibly, worker_count


class BaseMLP(BaseEstimator):
    """
    Args:
        hidden_layer_sizes: the width of each hidden layer.
        activation: "relu", "tanh", "logistic", "identity", "gelu" or "sine".
        alpha: as in scikit-learn, the penalty is alpha / (2 rows) times the sum of squared weights. "auto"
            chooses it by short fits to part of the rows, and reports it as `alpha_`.
        max_iter: accepted steps in each fit.
        tol: the gradient norm that counts as converged.
        warm_start: go on from the last fit, with its scaling and the optimizer's memory.
        early_stopping: hold out `validation_fraction` of the rows, stop when their loss has not improved for
            `n_iter_no_change` steps, and keep the best weights.
        method: a rule or its name.
        n_starts: networks to train. Predictions are the mean over those that did not fail.
        n_jobs: threads for the starts.
        standardize: scale each input, and each regression target, to mean 0 and variance 1 internally.

    Attributes:
        coefs_, intercepts_, loss_, loss_curve_, n_iter_, status_: of the start with the lowest loss.
        starts_: a table with a row for each start, which says whether it `failed`.
    """

    _layout: tuple[Any, ...]

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        alpha: float | str = "auto",
        max_iter: int = 200,
        tol: float = 1e-4,
        random_state: Any = None,
        warm_start: bool = False,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 10,
        method: Rule | str = DEFAULT_METHOD,
        n_starts: int = 1,
        n_jobs: int | None = None,
        standardize: bool = True,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.warm_start = warm_start
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.method = method
        self.n_starts = n_starts
        self.n_jobs = n_jobs
        self.standardize = standardize

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_members")

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """A fit that raises, or is interrupted, leaves the estimator as it was."""
        before = dict(vars(self))
        try:
            self._fit(X, y, sample_weight)
        except BaseException:
            self.__dict__ = before
            raise
        self._warn()
        return self

    def _encode(self, y: NDArray[Any], resuming: bool) -> tuple[NDArray[Any], str]:
        """The targets as columns of floats, and the name of their loss."""
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> None:
        rule, starts = as_rule(self.method), checks.count("n_starts", self.n_starts, 1)
        steps, tol = checks.count("max_iter", self.max_iter, 1), checks.real("tol", self.tol, 0, closed=True)
        automatic = isinstance(self.alpha, str) and self.alpha == "auto"
        if not automatic:
            self.alpha_ = checks.real('alpha, unless it is "auto",', self.alpha, 0, closed=True)
        patience = checks.count("n_iter_no_change", self.n_iter_no_change, 1)
        resuming = self.warm_start and self.__sklearn_is_fitted__()

        X, y = validate_data(self, X, y, reset=not resuming, multi_output=True, accept_sparse="csr", dtype=np.float64)
        targets, loss = self._encode(y, resuming)
        weights = as_row_weights(sample_weight, X.shape[0])
        X, targets, weights = distinct_rows(densified(X), targets, weights)
        if not resuming:
            self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            self._inputs = Scaling.fit(X, weights, self.standardize)
            self._outputs = Scaling.fit(targets, weights, self.standardize and loss == "squared")
        shape = X.shape[1], targets.shape[1]
        widths = tuple(
            checks.count("hidden_layer_sizes", width, 1) for width in np.ravel(self.hidden_layer_sizes).tolist()
        )
        net, cancel = (
            DenseNet(widths, "sigmoid" if self.activation == "logistic" else self.activation, loss=loss),
            np.zeros(1, np.uint8),
        )
        rule = fitted_to_rows(rule, net.size(*shape), len(X))
        layout = (widths, shape, starts, rule)
        if resuming and layout[:3] != self._layout[:3]:
            raise ValueError("with warm_start, hidden_layer_sizes, n_starts and the outputs must be as in the last fit")

        parts = self._split(self._inputs.for_training(X), self._outputs.for_training(targets), weights)
        workers = worker_count(self.n_jobs, starts)
        blocks = has_long_steps(net.size(*shape), len(X))
        require_memory(rule, net, *shape, starts, starts if self.warm_start else workers)
        if automatic and not resuming:
            compile_loop(QuasiNewton(), net.dtype)
            self.alpha_ = interruptibly(lambda: choose_alpha(net, parts[0], self._seed, cancel), cancel, blocks)
        net = dataclasses.replace(net, l2=self.alpha_ / parts[0][2].sum())
        data, *validation = (as_data(net, *part) for part in parts)
        if not resuming:
            members = [Member(net.initial_params(*shape, [self._seed, start])) for start in range(starts)]
        elif rule == self._layout[3]:
            members = self._members
        else:
            members = [Member(old.params, old.losses, old.validation_scores) for old in self._members]

        limits = make_limits(tol, None, steps, None, np.finfo(net.dtype).eps)
        held_out = validation[0] if validation else None
        training = Training(net, data, held_out, rule, limits, patience, self.warm_start, cancel)
        compile_loop(rule, net.dtype)

        def train_here() -> dict[int, Member]:
            with parallel_config(backend="threading"):  # `cancel` cannot reach another process
                return dict(Runner(training, workers, "threads").run(members))

        trained = interruptibly(train_here, cancel, blocks)
        self._members: list[Member] = [trained[start] for start in range(starts)]
        self._net, self._layout = net, layout
        self._publish(*shape)

    def _split(self, X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]) -> list[Any]:
        if not self.early_stopping:
            return [(X, y, weights)]
        share = checks.real("validation_fraction", self.validation_fraction, 0, 1)
        if parts := split_repeats(X, y, weights, share, self._seed):
            return parts
        if share * len(X) <= 1:
            raise ValueError(f"early_stopping needs more rows than {len(X)}, or a larger validation_fraction")
        counts = np.unique(y, axis=0, return_counts=True)[1] if is_classifier(self) else np.zeros(1)
        can_stratify = counts.min() > 1 and len(counts) <= min(share, 1 - share) * len(X) - 1
        parts = train_test_split(
            X, y, weights, test_size=share, random_state=self._seed, stratify=y if can_stratify else None
        )
        return [parts[0::2], parts[1::2]]

    def _publish(self, inputs: int, outputs: int) -> None:
        """The fitted attributes, in the user's units."""
        loss_unit = float(np.mean(self._outputs.scale**2)) / (outputs if self._net.loss == "squared" else 1)
        self.starts_ = pd.DataFrame(
            member.row | {"loss": loss_unit * member.row["loss"], "failed": member.failed} for member in self._members
        ).rename_axis("start")
        if not (kept := [member for member in self._members if not member.failed]):
            raise ValueError(
                "every start failed: its loss doubled or became non-finite. With a constant-step rule, lower lr"
            )
        best = min(kept, key=lambda member: member.row["loss"])
        self.status_, self.n_iter_ = Status[best.row["status"].upper()], best.row["steps"]
        self.loss_, self.loss_curve_ = loss_unit * best.row["loss"], [loss_unit * loss for loss in best.losses]
        self.validation_scores_ = best.validation_scores if self.early_stopping else None
        self.n_layers_, self.n_outputs_ = len(self._net.hidden) + 2, outputs
        self.out_activation_ = {"squared": "identity", "binary": "logistic", "softmax": "softmax"}[self._net.loss]

        coefs, intercepts = map(list, zip(*self._net.unpack(best.params.copy(), inputs, outputs), strict=True))
        coefs[0] /= self._inputs.scale[:, None]
        intercepts[0] -= self._inputs.mean @ coefs[0]
        coefs[-1] *= self._outputs.scale
        intercepts[-1] = intercepts[-1] * self._outputs.scale + self._outputs.mean
        self.coefs_, self.intercepts_ = coefs, intercepts

    def _warn(self) -> None:
        if failed := self.starts_.index[self.starts_["failed"]].tolist():
            warnings.warn(f"starts {failed} failed and are left out: see starts_", ConvergenceWarning, stacklevel=3)
        if self.status_ is Status.MAX_STEPS:
            message = f"the gradient was not within tol after max_iter={self.max_iter} steps"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _mean_and_spread(self, X: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Over the members, each of shape (rows, outputs)."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64)
        network = for_prediction(self._net, np.ascontiguousarray(self._inputs.apply(densified(X))), self.n_outputs_)
        outputs = np.stack([network.predict(member.params) for member in self._members if not member.failed])
        return outputs.mean(0) * self._outputs.scale + self._outputs.mean, outputs.std(0) * self._outputs.scale


def densified(X: Any) -> NDArray[Any]:
    return X.toarray() if issparse(X) else X
