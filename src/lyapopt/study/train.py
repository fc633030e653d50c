"""Train one dense network from many starts."""

import dataclasses
import threading
import time
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lyapopt.core import DEFAULT_METHOD, Rule, checks
from lyapopt.core.records import Limits
from lyapopt.core.rule import as_rule
from lyapopt.core.stopping import DEFAULT_MAX_STEPS, make_limits
from lyapopt.dense.data import Data, as_data, as_numbers
from lyapopt.dense.memory import require_memory
from lyapopt.dense.net import DenseNet
from lyapopt.dense.network import Network
from lyapopt.dense.trainer import compile_loop, start_run, train
from lyapopt.outcome import History
from lyapopt.study.metrics import score, score_name
from lyapopt.study.progress import progress_bar
from lyapopt.study.runner import interruptibly, run_jobs, worker_count
from lyapopt.study.study import Finished, Study, outcome_row


def train_many(
    net: DenseNet,
    X: ArrayLike,
    y: ArrayLike,
    *,
    method: Rule | str = DEFAULT_METHOD,
    starts: int | ArrayLike = 8,
    seed: int = 0,
    gtol: float | None = None,
    max_steps: int | None = DEFAULT_MAX_STEPS,
    max_evals: int | None = None,
    target_loss: float | None = None,
    sample_weight: ArrayLike | None = None,
    test: tuple[ArrayLike, ArrayLike] | None = None,
    n_jobs: int | None = -1,
    progress: bool | str = False,
) -> Study:
    """Train `net` on the whole of `X` and `y` from each start. The data are not rescaled.

    Args:
        y: targets, of shape (rows,) or (rows, outputs). For the softmax loss, class numbers or one-hot rows.
        starts: how many to draw, or an array (k, N) of initial parameters. Start i is
            `net.initial_params(inputs, outputs, [seed, i])`, whatever the count and `n_jobs`.
        test: (X, y) to score each trained network on.
        progress: show a bar, with this label if it is text.

    The stopping arguments are those of `lyapopt.minimize`, and hold for each start. After Ctrl-C the
    exception carries the finished starts as `lyapopt_result`.
    """
    if not isinstance(net, DenseNet):
        raise TypeError(f"net must be a DenseNet, got {type(net).__name__}")
    if test is not None and len(test) != 2:
        raise ValueError("test must be a pair (X, y)")
    rule = as_rule(method)
    limits = make_limits(gtol, target_loss, max_steps, max_evals, np.finfo(net.dtype).eps)
    data = as_data(net, X, y, sample_weight)
    test_data = None if test is None else as_data(net, *test, like=data)
    shape = data.inputs.shape[1], data.targets.shape[1]
    size, seed = net.size(*shape), checks.count("seed", seed, 0)

    origins: Any
    if np.ndim(starts) == 0:
        origins = range(checks.count("starts", starts, 1))
    else:
        origins = as_numbers("starts", starts, net.dtype, finite=False)
        if origins.ndim != 2 or origins.shape[1] != size or not len(origins):
            raise ValueError(f"starts must be a count or have shape (k, {size}), got {origins.shape}")
    require_memory(rule, size, net.dtype, len(origins), worker_count(n_jobs))

    job = _StartJob(net, data, test_data, rule, limits, seed)
    done: dict[int, Finished] = {}

    def finished() -> Study:
        return Study.of(done, np.empty((0, size), net.dtype), rule, net=net, inputs=shape[0], outputs=shape[1])

    compile_loop(rule, net.dtype)  # here, where Ctrl-C reaches it and no start is charged for it
    outcomes = run_jobs(job, origins, min(worker_count(n_jobs), len(origins)), prefer="threads")
    with progress_bar(progress, len(origins)) as advance:

        def collect() -> None:
            for start, outcome in outcomes:
                done[start] = outcome
                advance()

        try:
            interruptibly(collect, job.cancel)
        except KeyboardInterrupt as error:
            vars(error)["lyapopt_result"] = finished()
            raise
    return finished()


class _StartJob:
    """Trains and scores one start. Each thread keeps its working memory from one start to the next."""

    def __init__(self, net: DenseNet, data: Data, test: Data | None, rule: Rule, limits: Limits, seed: int) -> None:
        self.net, self.data, self.test, self.rule, self.limits, self.seed = net, data, test, rule, limits, seed
        self.score_name = score_name(net, data)
        self.cancel = np.zeros(1, np.uint8)
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.net, self.data, self.test, self.rule, self.limits, self.seed)

    def __call__(self, origin: int | NDArray[Any]) -> Finished:
        if not hasattr(self._local, "train"):
            self._local.train = Network(self.net, self.data, self.cancel)
            self._local.test = self.test and Network(dataclasses.replace(self.net, l2=0), self.test, self.cancel)
        network, test = self._local.train, self._local.test
        if isinstance(origin, int):
            shape = self.data.inputs.shape[1], self.data.targets.shape[1]
            origin = self.net.initial_params(*shape, [self.seed, origin])
        began = time.perf_counter()
        run, history = train(network, self.rule, self.limits, start_run(self.rule, origin))
        point, seconds = run.point, time.perf_counter() - began
        row = outcome_row(run.search.status, point.steps, run.search.evals, point.loss, point.grad_norm, seconds)
        row[f"train_{self.score_name}"] = score(self.score_name, network, run.params)
        if test:
            row["test_loss"] = test.loss(run.params)
            row[f"test_{self.score_name}"] = score(self.score_name, test, run.params)
        if self.cancel[0]:
            raise KeyboardInterrupt
        return row, run.params, History.from_rows(history)
