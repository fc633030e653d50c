"""Many starts in a batch of lanes. Between chunks, finished starts hand their lanes to waiting ones."""

import functools
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lyapopt.core import DEFAULT_METHOD, Rule, checks
from lyapopt.core.ops import Array
from lyapopt.core.records import Limits
from lyapopt.core.rule import as_rule
from lyapopt.core.run import HISTORY_COLUMNS, THINNED, history_row
from lyapopt.core.status import RUNNING
from lyapopt.core.stopping import DEFAULT_MAX_STEPS
from lyapopt.jax.loop import OPS, Carry, evaluate_and_begin, start_run, traced_limits, turn
from lyapopt.jax.minimize import bind
from lyapopt.jax.trees import Flattener, Split, split_params
from lyapopt.study.progress import progress_bar

if TYPE_CHECKING:
    from lyapopt.study.study import Study

CPU_BATCH_BYTES = 2**20  # a batch gains nothing once it leaves the cache
DEVICE_BATCH_BYTES = 2**31
CHUNK_TURNS = 256  # Ctrl-C and progress wait this long at most
HISTORY_ROWS = 300


class Lane(NamedTuple):
    carry: Carry
    history: Array


def minimize_many(
    fun: Callable[..., Any],
    starts: Any,
    args: tuple[Any, ...] = (),
    *,
    method: Rule | str = DEFAULT_METHOD,
    gtol: float | None = None,
    max_steps: int | None = DEFAULT_MAX_STEPS,
    max_evals: int | None = None,
    target_loss: float | None = None,
    batch_size: int | None = None,
    progress: bool | str = False,
) -> "Study":
    """Minimize `fun(params, *args)` from each start, so that a slow one holds up no other. Not for use under jit.

    Args:
        starts: a pytree whose arrays have a leading axis of starts, as `jax.vmap(init)(keys)` makes.
        batch_size: starts that run at once. By default as many as fit in 1 MiB on a CPU, or 2 GiB elsewhere.

    The other arguments are those of `lyapopt.train_many`. `study.unflatten(study.params[i])` is a start's pytree.
    After Ctrl-C the exception carries the finished starts as `lyapopt_result`.
    """
    from lyapopt.study.study import Finished, Study, outcome_row

    rule, limits = as_rule(method), traced_limits(gtol, target_loss, max_steps, max_evals)
    problem, stacked = Split.of((fun, args if isinstance(args, tuple) else (args,))), split_params(starts)
    vectors, template = _flatten_each(stacked)
    count = len(vectors)
    width = (
        _default_width(rule, jax.ShapeDtypeStruct(vectors.shape[1:], vectors.dtype))
        if batch_size is None
        else checks.count("batch_size", batch_size, 1)
    )
    width = min(width, count)

    advance = functools.partial(_advance, rule, jax.device_put(problem), template, limits)
    lanes = _blank(rule, problem, template, limits, vectors[:width])
    owners, waiting = np.full(width, -1), 0  # the start in each lane, and the first that has had none
    seconds = np.zeros(count)
    done: dict[int, Finished] = {}

    def finished() -> Study:
        return Study.of(done, vectors[:0], rule, unflatten=Flattener(template).unflatten)

    with progress_bar(progress, count) as tick:
        try:
            while len(done) < count:
                busy = owners >= 0
                if waiting == count and 8 * busy.sum() <= len(owners):  # each new width costs a compilation
                    kept = np.argsort(~busy, kind="stable")[: len(owners) // 8]
                    lanes, owners = _take(lanes, kept), owners[kept]
                fresh = (owners < 0) & (np.cumsum(owners < 0) <= count - waiting)
                owners[fresh], waiting = waiting + np.arange(fresh.sum()), waiting + int(fresh.sum())
                began, busy = time.perf_counter(), owners >= 0
                # Come back when there are lanes to refill or, if no start is waiting, enough to drop.
                few = 3 * len(owners) // 4 if waiting < count else len(owners) // 8
                lanes, summary = advance(lanes, fresh, vectors[owners], few)
                status, *figures, params, history = jax.device_get(summary)
                seconds[owners[busy]] += (time.perf_counter() - began) / busy.sum()
                ended = np.flatnonzero(busy & (status != RUNNING))
                columns = (column[ended].tolist() for column in (owners, status, *figures, seconds[owners]))
                for vector, rows, start, *cells in zip(params[ended], history[ended], *columns, strict=True):
                    done[start] = Finished(outcome_row(*cells), vector, rows.compress(rows[:, 1] > 0, 0))
                    tick()
                owners[ended] = -1
        except KeyboardInterrupt as error:
            vars(error)["lyapopt_result"] = finished()
            raise
    return finished()


def _flatten_each(stacked: Split) -> tuple[Any, Split]:
    """Each start as a vector, and the first as a pytree."""
    lengths = {np.shape(leaf)[:1] for leaf in stacked.leaves}
    if len(lengths) > 1 or lengths == {()}:
        raise ValueError("every array of starts needs the same leading axis, with one entry for each start")
    vectors, template = _flattened(stacked)
    return np.asarray(vectors), template


@jax.jit
def _flattened(stacked: Split) -> tuple[Array, Split]:
    template = jax.tree.map(lambda leaf: leaf[0], stacked)
    if not Flattener(template).trains_every_leaf:
        raise ValueError("starts may hold only floating-point arrays: pass integers and keys in args")
    return jax.vmap(lambda start: Flattener(start).flatten())(stacked), template


@functools.lru_cache
def _default_width(rule: Rule, vector: jax.ShapeDtypeStruct) -> int:
    run = jax.eval_shape(lambda vector: start_run(rule, vector, None), vector)
    run_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(run))
    return max((CPU_BATCH_BYTES if jax.default_backend() == "cpu" else DEVICE_BATCH_BYTES) // run_bytes, 1)


def _recorded(carry: Carry, history: Array) -> Lane:
    """Later steps share rows, so the last step is always there and the history has a fixed size."""
    steps = carry.run.point.steps
    thinned = jnp.log1p(steps * (THINNED - 1)) / math.log(THINNED) + 0.5
    row = jnp.minimum(thinned.astype(int), HISTORY_ROWS - 1)
    return Lane(carry, history.at[row].set(jnp.stack(history_row(OPS, carry.run))))


@functools.partial(jax.jit, static_argnums=0)
def _open(rule: Rule, problem: Split, template: Split, limits: Limits, vectors: Array) -> Lane:
    def open_one(vector: Array) -> Lane:
        carry = evaluate_and_begin(rule, bind(problem, template, False), limits, start_run(rule, vector, None))
        return _recorded(carry, jnp.zeros((HISTORY_ROWS, len(HISTORY_COLUMNS)), float))

    return jax.vmap(open_one)(vectors)


@functools.partial(jax.jit, static_argnums=0)
def _blank(rule: Rule, *arguments: Any) -> Lane:
    """Zeros in the shape of open lanes. One call makes them all; a transfer for each would outlast a short run."""
    return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), _open(rule, *arguments))


@functools.partial(jax.jit, static_argnums=0, donate_argnames="lanes")
def _advance(
    rule: Rule, problem: Split, template: Split, limits: Limits, lanes: Lane, fresh: Array, vectors: Array, few: int
) -> tuple[Lane, tuple[Array, ...]]:
    """Open the `fresh` lanes, then run a chunk, or until no more than `few` lanes are running."""
    objective = bind(problem, template, False)

    def refill(new: Array, old: Array) -> Array:
        return jnp.where(fresh.reshape(-1, *[1] * (old.ndim - 1)), new, old)

    def one_turn(lane: Lane) -> Lane:
        return _recorded(turn(rule, objective, limits, lane.carry), lane.history)

    def going_on(loop: tuple[int, Lane]) -> Any:
        return (loop[0] < CHUNK_TURNS) & (jnp.sum(loop[1].carry.run.search.status == RUNNING) > few)

    lanes = jax.tree.map(refill, _open(rule, problem, template, limits, vectors), lanes)
    if len(fresh) == 1:  # without the axis, XLA finds its faster kernels
        lane = jax.tree.map(lambda leaf: leaf[0], lanes)
        _, lane = jax.lax.while_loop(going_on, lambda loop: (loop[0] + 1, one_turn(loop[1])), (0, lane))
        lanes = jax.tree.map(lambda leaf: leaf[None], lane)
    else:
        _, lanes = jax.lax.while_loop(going_on, lambda loop: (loop[0] + 1, jax.vmap(one_turn)(loop[1])), (0, lanes))
    run = lanes.carry.run
    point, search = run.point, run.search
    return lanes, (search.status, point.steps, search.evals, point.loss, point.grad_norm, run.params, lanes.history)


@jax.jit
def _take(lanes: Lane, kept: Array) -> Lane:
    return jax.tree.map(lambda leaf: leaf[kept], lanes)
