"""Evaluations to a loose target at each `grow`, on the suite's quicker dense tasks that are not set aside."""

import argparse
from pathlib import Path

import lyapopt
from benchmarks.suite.tasks import all_tasks
from benchmarks.timing import geometric_mean, print_header, print_row

GROWS = (1.05, 1.1, 1.2, 1.5, 2, 4, 1e4)


def median_evals(task, rule):
    target = task.target * (2 if task.name.startswith("cancer") else 10)  # their penalty keeps the loss high
    options = {"starts": 4, "seed": 10, "gtol": 0, "target_loss": target, "max_evals": 50_000, "max_steps": None}
    return lyapopt.train_many(*task.dense, method=rule, **options).table["evals"].median()


parser = argparse.ArgumentParser()
parser.add_argument("--data", type=Path)
tasks = [t for t in all_tasks(parser.parse_args().data) if t.dense and not t.set_aside and t.name != "digits-relu"]
print_header("grow", *map(str, GROWS))
for kind in lyapopt.AdaptiveRMSProp, lyapopt.AdaptiveMomentum:
    print_row(kind.__name__, *(geometric_mean(median_evals(task, kind(grow=grow)) for task in tasks) for grow in GROWS))
