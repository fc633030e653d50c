"""The core's loop, compiled around the network kernel."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from lyapopt.core.records import Limits
from lyapopt.core.rule import Rule
from lyapopt.core.run import HISTORY_COLUMNS, THINNED, Run, history_row, new_run, open_call, take_step
from lyapopt.core.state import restore_state
from lyapopt.core.status import RUNNING
from lyapopt.core.stopping import make_limits
from lyapopt.dense.borrowed import borrowing, named, unnamed
from lyapopt.dense.bridge import Compiled
from lyapopt.dense.compilation import OPTIONS, announced, cached
from lyapopt.dense.kernel import network_kernel
from lyapopt.dense.layout import BACKWARD, FORWARD
from lyapopt.dense.network import Network, aligned
from lyapopt.dense.ops import CompiledOps
from lyapopt.dense.pointers import call_network
from lyapopt.numpy_ops import NumpyOps

_WORK_PER_CALL, _ROW_OVERHEAD, _HISTORY_AS_ROWS = 10**9, 100, 800
_ROWS_PER_CALL, _COLUMNS = 512, len(HISTORY_COLUMNS)


@dataclass(frozen=True)
class _Objective(Compiled):
    kernel: int
    job: int
    gradient_is_free: bool
    evals_per_gradient: int = 0

    def value(self, params: Any, grad_out: Any) -> float:
        task = FORWARD | BACKWARD if self.gradient_is_free else FORWARD
        return call_network(self.kernel, self.job, params.data, grad_out.data, task)

    def gradient(self, params: Any, grad_out: Any) -> Any:
        if not self.gradient_is_free:
            call_network(self.kernel, self.job, params.data, grad_out.data, BACKWARD)
        return grad_out


class _AlignedOps(NumpyOps):
    def zeros(self, like: Any, shape: tuple[int, ...]) -> Any:
        return aligned(shape, like.dtype)


class _UnsavedOps(NumpyOps):
    """A ring's rows are written before they are read. Clearing them would take as long as a short run."""

    def zeros(self, like: Any, shape: tuple[int, ...]) -> Any:
        is_ring = len(shape) == 2 and shape[0] != shape[1]
        return aligned(shape, like.dtype, np.empty if is_ring else np.zeros)


def _advance(
    ops: Any, rule: Rule, objective: Any, limits: Limits, run: Run, recorded: int, spacing: float, pause: int, rows: Any
) -> tuple[Any, int]:
    """Run until a stop, or step `pause`, or until `rows` is full of history. At first `recorded` is -1."""
    if recorded < 0:
        loss = objective.value(run.params, run.grad)
        objective.gradient(run.params, run.grad)
        run = open_call(ops, rule, limits, run, loss, 1)
    written = 0
    while True:
        steps, stopped = run.point.steps, run.search.status != RUNNING
        if steps > recorded and (stopped or steps >= recorded * spacing):
            for column, value in enumerate(history_row(ops, run)):
                rows.data[written * _COLUMNS + column] = value
            written, recorded = written + 1, steps
        if stopped or steps >= pause or written == len(rows):
            return unnamed(run), written
        run = take_step(ops, rule, objective, limits, run)


_dispatcher = cached(numba.njit, _advance, nogil=True, no_cfunc_wrapper=True)
# The cache would not notice an edit to a rule from outside the package.
_uncached_dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **OPTIONS)(_advance)
_OPS = CompiledOps()


def _aligned_copy(values: Any, like: NDArray[Any]) -> NDArray[Any]:
    copy = aligned(np.shape(values), like.dtype)
    copy[:] = values
    return copy


def start_run(rule: Rule, params: NDArray[Any], state: Mapping[str, Any] | None = None, saved: bool = False) -> Run:
    """`saved` says that its state will be exported."""
    ops: Any = _AlignedOps() if saved else _UnsavedOps()
    with np.errstate(all="ignore"):  # a start that overflows gets its status from the loop
        run = new_run(ops, rule, _aligned_copy(params, params))
    return run if state is None else restore_state(rule, run, state, _aligned_copy)


@functools.lru_cache(maxsize=64)
def compile_loop(rule: Rule, dtype: str) -> Any:
    """The loop's entry point, past the dispatcher: typing its arguments on each call would cost many steps."""
    network_kernel(np.dtype(dtype))
    run = start_run(rule, np.zeros(1, dtype))
    limits = make_limits(None, None, None, None, 0.0)
    example = (_OPS, rule, _Objective(0, 0, True), limits, run, -1, THINNED, 0, np.empty((1, 1)))
    dispatcher = _dispatcher if type(rule).__module__.startswith("lyapopt.core.") else _uncached_dispatcher
    with announced():
        return dispatcher.compile(tuple(borrowing(numba.typeof(argument)) for argument in example))


def steps_per_call(size: int, rows: int) -> int:
    """How many steps take about a tenth of a second. Then the loop returns to Python, which sees Ctrl-C."""
    return max(_WORK_PER_CALL // ((size + _ROW_OVERHEAD) * (rows + _HISTORY_AS_ROWS)), 1)


def has_long_steps(size: int, rows: int) -> bool:
    """Whether one step of many trials could keep Ctrl-C waiting."""
    return steps_per_call(size, rows) < 100


def train(network: Network, rule: Rule, limits: Limits, run: Run, spacing: float = THINNED) -> tuple[Run, NDArray[Any]]:
    """Start or resume `run` and take it to a stop, without the GIL. Returns it with its rows of history."""
    objective = _Objective(network.kernel.address, network.job_address, not network.keeps_rows)
    loop = compile_loop(rule, network.net.dtype)
    buffer = np.empty((_ROWS_PER_CALL, _COLUMNS))
    parts: list[NDArray[Any]] = []
    steps, recorded = steps_per_call(network.size, len(network.data.inputs)), -1
    while not parts or run.search.status == RUNNING:
        fields, written = loop(_OPS, rule, objective, limits, run, recorded, spacing, run.point.steps + steps, buffer)
        run = named(run, fields)
        if written:
            parts.append(buffer[:written].copy())
            recorded = int(parts[-1][-1, 0])
    if network.cancel[0]:
        raise KeyboardInterrupt
    return run, np.concatenate(parts)
