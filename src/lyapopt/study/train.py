"""Train one dense network from many starts."""

import dataclasses
import threading
import time
import zlib
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lyapopt.core import DEFAULT_METHOD, Rule, checks
from lyapopt.core.records import Limits
from lyapopt.core.rule import as_rule
from lyapopt.core.stopping import DEFAULT_MAX_STEPS, make_limits
from lyapopt.dense.data import Data, as_data, as_numbers, gradient_unit
from lyapopt.dense.memory import require_memory
from lyapopt.dense.net import DenseNet
from lyapopt.dense.network import Network
from lyapopt.dense.trainer import compile_loop, has_long_steps, start_run, train
from lyapopt.study import start_parts
from lyapopt.study.fingerprint import digest
from lyapopt.study.folder import Folder, Out, claimed
from lyapopt.study.metrics import score, score_name
from lyapopt.study.preparation import Preparation, column_names
from lyapopt.study.progress import progress_bar
from lyapopt.study.runner import Runner, interruptibly, worker_count
from lyapopt.study.store import recording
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
    preparation: Preparation | None = None,
    n_jobs: int | None = -1,
    out: Out = None,
    progress: bool | str = False,
) -> Study:
    """Train `net` on the whole of `X` and `y` from each start. The data are not rescaled.

    Args:
        y: targets, of shape (rows,) or (rows, outputs). For the softmax loss, class numbers or one-hot rows.
        starts: how many to draw, or an array (k, N) of initial parameters. Start i is
            `net.initial_params(inputs, outputs, [seed, i])`, whatever the count and `n_jobs`.
        test: (X, y) to score each trained network on.
        preparation: how you made `X` and `y` from raw rows, so that `Study.predict` takes raw rows. By default
            the study keeps only the column names of a DataFrame.
        out: a folder that keeps each finished start. A later call trains only those that are missing.
        progress: show a bar, with this label if it is text.

    The stopping arguments are those of `lyapopt.minimize`, and hold for each start. After Ctrl-C or an error the
    exception carries the finished starts as `lyapopt_result`.
    """
    if not isinstance(net, DenseNet):
        raise TypeError(f"net must be a DenseNet, got {type(net).__name__}")
    if test is not None and len(test) != 2:
        raise ValueError("test must be a pair (X, y)")
    rule = as_rule(method)
    limits = make_limits(gtol, target_loss, max_steps, max_evals, np.finfo(net.dtype).eps)
    named = Preparation(column_names(X), targets=column_names(y))
    data = as_data(net, X, y, sample_weight)
    if gtol is None:
        limits = limits._replace(gtol=-gradient_unit(net, data))
    test_data = None
    if test is not None:
        test_data = as_data(net, named.inputs(test[0]), Preparation(named.targets).inputs(test[1]), like=data)
    inputs, outputs = data.inputs.shape[1], data.targets.shape[1]
    size, seed = net.size(inputs, outputs), checks.count("seed", seed, 0)
    origins = _origins(starts, size, net.dtype)
    preparation = _completed(preparation or named, named, inputs, outputs)
    model = {"net": net, "inputs": inputs, "outputs": outputs, "preparation": preparation}

    job = _StartJob(net, data, test_data, rule, limits, seed)
    runner = Runner(job, worker_count(n_jobs, len(origins)), prefer="threads")
    require_memory(rule, net, inputs, outputs, len(origins), 0 if runner.cluster else runner.workers)
    done: dict[int, Finished] = {}

    def finished() -> Study:
        wanted = {start: run for start, run in done.items() if start < len(origins)}
        return Study.of(wanted, np.empty((0, size), net.dtype), rule, **model)

    try:
        with ExitStack() as stack:
            folder = None
            if out is not None:
                settings = job.settings() | {"columns": digest(vars(preparation))}
                settings["seed"] = seed if isinstance(origins, range) else "none: the starts were given"
                folder = stack.enter_context(claimed(out, "train_many", settings, start_parts.describe(rule, **model)))
                done = _saved_starts(folder, origins)
            add = stack.enter_context(recording(folder, done, start_parts.pack))
            missing = [start for start in range(len(origins)) if start not in done]
            if missing and not runner.cluster:
                compile_loop(rule, net.dtype)  # here, where Ctrl-C reaches it
            advance = stack.enter_context(progress_bar(progress, len(origins), len(origins) - len(missing)))
            outcomes = stack.enter_context(closing(runner.run([origins[start] for start in missing])))

            def collect() -> None:
                for position, outcome in outcomes:
                    add(missing[position], outcome)
                    advance()

            interruptibly(
                collect, job.cancel, runner.is_inline(len(missing)) and has_long_steps(size, len(data.inputs))
            )
    except BaseException as error:
        vars(error)["lyapopt_result"] = finished()
        raise
    return finished()


def _completed(preparation: Preparation, named: Preparation, inputs: int, outputs: int) -> Preparation:
    if not isinstance(preparation, Preparation):
        raise TypeError(f"preparation must be a Preparation, got {type(preparation).__name__}")
    columns, categories = preparation.columns, preparation.categories
    if columns and sum(len(categories[name]) if name in categories else 1 for name in columns) != inputs:
        raise ValueError(f"the columns of preparation, {columns}, do not make the {inputs} inputs that X has")
    if not categories and columns != named.columns and sorted(columns) == sorted(named.columns):
        raise ValueError(f"preparation has the columns {columns}, and X has them in another order: {named.columns}")
    if len(preparation.input_scale) not in (0, inputs) or len(preparation.output_scale) not in (0, outputs):
        raise ValueError(f"preparation must scale {inputs} inputs and {outputs} outputs, or none")
    return preparation if columns else dataclasses.replace(preparation, columns=named.columns)


def _saved_starts(folder: Folder, origins: Any) -> dict[int, Finished]:
    done = folder.runs(start_parts.unpack)
    for start, run in done.items():
        if start < len(origins) and run.origin != _checksum(origins[start]):
            raise ValueError(f"{folder.path} belongs to other starts: row {start} differs. Use another folder.")
    return done


def _origins(starts: Any, size: int, dtype: str) -> Any:
    """A number for each start to be drawn, or a row for each one given."""
    if np.ndim(starts) == 0:
        return range(checks.count("starts", starts, 1))
    origins = as_numbers("starts", starts, dtype, finite=False)
    if origins.ndim != 2 or origins.shape[1] != size or not len(origins):
        raise ValueError(f"starts must be a count or have shape (k, {size}), got {origins.shape}")
    return origins


def _checksum(origin: int | NDArray[Any]) -> int:
    return 0 if isinstance(origin, int) else zlib.crc32(origin.tobytes())


class _StartJob:
    """Trains and scores one start. Each thread keeps its working memory from one start to the next."""

    def __init__(self, net: DenseNet, data: Data, test: Data | None, rule: Rule, limits: Limits, seed: int) -> None:
        self.net, self.data, self.test, self.rule, self.limits, self.seed = net, data, test, rule, limits, seed
        self.score_name = score_name(net, data)
        self.cancel = np.zeros(1, np.uint8)
        self._local = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.net, self.data, self.test, self.rule, self.limits, self.seed)

    def settings(self) -> dict[str, Any]:
        """All that a start's result depends on, but for its origin."""
        fields = {f"net.{name}": value for name, value in dataclasses.asdict(self.net).items()}
        fields |= {"method": self.rule.name} | {f"method.{n}": v for n, v in dataclasses.asdict(self.rule).items()}
        data = {
            "X": self.data.inputs,
            "y": self.data.targets,
            "sample_weight": self.data.row_weights,
            "test": self.test,
        }
        fields |= self.limits._asdict() | ({"gtol": "default"} if self.limits.gtol < 0 else {})
        return fields | {name: digest(value) for name, value in data.items()}

    def __call__(self, origin: int | NDArray[Any]) -> Finished:
        if not hasattr(self._local, "train"):
            compile_loop(self.rule, self.net.dtype)  # in a worker process, no start is charged for it
            self._local.train = Network(self.net, self.data, self.cancel)
            self._local.test = self.test and Network(dataclasses.replace(self.net, l2=0), self.test, self.cancel)
        network, test = self._local.train, self._local.test
        checksum = _checksum(origin)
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
        return Finished(row, run.params, history, checksum)
