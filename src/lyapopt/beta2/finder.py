"""The search, for any framework."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lyapopt.beta2.curves import FAILED
from lyapopt.beta2.evidence import Evidence
from lyapopt.beta2.plan import SCREEN, extra_jobs, next_jobs
from lyapopt.beta2.random_state import preserved_random_state
from lyapopt.beta2.report import Beta2Report
from lyapopt.beta2.runs import Run, Train, observe, record
from lyapopt.core import checks
from lyapopt.study.folder import Out
from lyapopt.study.progress import progress_bar
from lyapopt.study.runner import worker_count
from lyapopt.study.sweep import sweeping
from lyapopt.study.sweep_parts import Call

USUAL_RUNS, SHARP_RUNS = 12, 24


def find_beta2(
    train: Train,
    *,
    seeds: int = 3,
    max_runs: int | None = None,
    current: float | None = None,
    conditions: Mapping[str, Any] | None = None,
    n_jobs: int | None = 1,
    out: Out = None,
    progress: bool | str = False,
) -> Beta2Report:
    """Find where training diverges, and which beta2 trains best, between 0 and 0.9999.

    Args:
        train: `train(beta2, seed)` trains from scratch. It returns its training losses, at least 8 in order of time,
            or (losses, validation loss). Or it yields each loss, or (loss, validation loss): then a hopeless run is
            stopped early.
        seeds: the most seeds for one value. They are 0, 1, ... for every value.
        max_runs: by default 12, or up to 24 where a noise-free threshold can be narrowed to 10%.
        current: your beta2. It is recommended unless another value beats it by more than seed noise.
        conditions: what the answer holds for, to be printed with it, such as {"lr": 1e-3, "batch size": 8}.
        n_jobs: runs at once, in processes.
        out: a folder that keeps each finished run. A later search takes from it the runs that it needs.

    After Ctrl-C or an error, the exception carries the report so far as `lyapopt_result`.
    """
    seeds, workers = checks.count("seeds", seeds, 1), worker_count(n_jobs)
    max_runs = None if max_runs is None else checks.count("max_runs", max_runs, 1)
    current = None if current is None else checks.real("current", current, 0, 1, closed=True)
    runs: list[Run] = []

    def report() -> Beta2Report:
        return Beta2Report(Evidence(runs, seeds), current, dict(conditions or {}))

    details = {"seeds": seeds, "current": current, "conditions": dict(conditions or {})}
    with (
        preserved_random_state(),
        sweeping(functools.partial(observe, train), n_jobs, "processes", out, "find_beta2", **details) as train_each,
        progress_bar(progress, max_runs) as advance,
    ):
        try:
            while True:
                evidence = Evidence(runs, seeds)
                usual = max_runs is not None or len(runs) < USUAL_RUNS
                budget = max_runs or (USUAL_RUNS if usual else SHARP_RUNS)
                jobs = next_jobs(evidence, current) if usual else extra_jobs(evidence)
                jobs = jobs[: min(budget - len(runs), workers)]
                if not jobs:
                    break
                horizon = max((len(run.losses) for run in runs), default=0)
                calls = train_each([{"beta2": beta2, "seed": seed, "horizon": horizon} for beta2, seed in jobs])
                for run in map(as_run, sorted(calls, key=lambda call: call.position)):
                    runs.append(run)
                    advance(f"beta2 {run.beta2:g} {run.outcome}")
                if len(runs) >= min(len(SCREEN), budget) and all(run.outcome == FAILED for run in runs):
                    raise RuntimeError(f"every run failed, the first with {runs[0].error}")
        except BaseException as error:
            vars(error)["lyapopt_result"] = report() if runs else None
            raise
    return report()


def as_run(call: Call) -> Run:
    _, point, row = call
    if row["failed"]:
        return Run(point["beta2"], point["seed"], FAILED, np.empty(0), error=row["error"])
    return record(point["beta2"], point["seed"], row["curves"], row["stopped"], point["horizon"])


def saved_report(calls: Iterable[Call], seeds: int, current: float | None, conditions: dict[str, Any]) -> Beta2Report:
    runs = {(run.beta2, run.seed): run for run in map(as_run, calls)}
    return Beta2Report(Evidence(sorted(runs.values(), key=lambda run: run.seed), seeds), current, conditions)
