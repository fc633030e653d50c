from benchmarks.timing import use_one_core

use_one_core()

import argparse
import json
import re
import sys
import time
from pathlib import Path

import jax
import numpy as np

from benchmarks.suite.jax_solvers import best_adam_rate
from benchmarks.suite.report import medians, report
from benchmarks.suite.solvers import all_solvers
from benchmarks.suite.tasks import SEEDS, all_tasks

RESULTS = Path(__file__).parents[1] / "results"


def stored(name, compute, redo=False):
    """One small file for each result, so that a run can be cut off and resumed."""
    path = RESULTS / f"{name}.json"
    if redo or not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def measure(solver, task):
    jax.clear_caches()
    began = time.perf_counter()
    if (solve := solver(task)) is None:
        return None
    record = {"compile": time.perf_counter() - began, "evals": [], "reached": [], "seconds": []}
    for seed in SEEDS:
        times = []
        while len(times) < 3 and sum(times) < 0.1:
            began = time.perf_counter()
            evals, reached = solve(seed)
            times.append(time.perf_counter() - began)
        for key, value in {"evals": evals, "reached": reached, "seconds": min(times)}.items():
            record[key].append(value)
        if record["reached"].count(False) > len(SEEDS) // 2:
            break  # the median is the cap, whatever the other seeds do
    return record


def main():
    parser = argparse.ArgumentParser(description="Run what benchmarks/results does not hold yet, then report.")
    parser.add_argument("--data", type=Path, help="a folder of prepared Sonar and Boston files, instead of a download")
    parser.add_argument("--solvers", default="", help="a regular expression: run only these, and do not report")
    parser.add_argument("--tasks", default="", help="likewise")
    parser.add_argument("--redo", type=float, default=0, metavar="S", help="measure again what took under S seconds")
    options = parser.parse_args()
    RESULTS.mkdir(exist_ok=True)

    tasks = [task for task in all_tasks(options.data) if re.search(options.tasks, task.name)]
    solvers = all_solvers(lambda task, dtype: stored(f"{task.name} rate {dtype}", lambda: best_adam_rate(task, dtype)))
    records = {}
    for name in filter(re.compile(options.solvers).search, solvers):
        for task in tasks:
            key, compute = f"{task.name} {name}", lambda name=name, task=task: measure(solvers[name], task)
            record = stored(key, compute)
            if record and np.median(record["seconds"]) < options.redo:
                record = stored(key, compute, redo=True)
            if record:
                records[name, task.name] = record
                evals, seconds = medians(record)
                print(f"{key}: {evals:,.0f} evaluations, {seconds:.3g} s", file=sys.stderr)
    if not options.solvers and not options.tasks:
        report(records, tasks, RESULTS)


main()
