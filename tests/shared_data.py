"""The data sets that are not part of the repository, and the runs of the authors' own program."""

import json
from pathlib import Path

import pytest

import lyapopt
from lyapopt.experiments.bensaid import NETS
from lyapopt.experiments.tabular_data import load_split

FOLDER = Path(__file__).parents[2] / "shared" / "data"


def reference_runs(short):
    """Parameters for a test: the 100-step runs, or the full ones."""
    if not FOLDER.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason="../shared/data/reference-runs.json is absent"))]
    runs = json.loads((FOLDER / "reference-runs.json").read_text())
    return [
        pytest.param(run, id=f"{run['problem']}-{run['method']}-{run['friction']}-{run['seed']}")
        for run in runs
        if (run["max_steps"] == 100) == short
    ]


def reference_setup(run):
    """The network, the data, the start and the options of a reference run."""
    net, split = NETS[run["problem"]], load_split(run["problem"], FOLDER)
    rule = getattr(lyapopt, run["method"])(run["friction"], grow=1e4)
    start = net.initial_params(split.X.shape[1], 1, run["seed"])
    return net, split, start, {"method": rule, "gtol": 1e-4, "max_steps": run["max_steps"]}


def assert_matches_reference(run, steps, evals, loss):
    counts, losses = (0, 1e-8) if run["max_steps"] == 100 else (0.01, 0.01)
    assert (steps, evals - 1) == pytest.approx((run["steps"], run["trials"]), rel=counts, abs=0)
    assert loss == pytest.approx(run["loss"], rel=losses)
