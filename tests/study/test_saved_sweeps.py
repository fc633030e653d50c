import functools
import json
import re
import subprocess
import sys
import time
from collections import deque
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from lyapopt import QuasiNewton, find_beta2, load_study, sweep
from lyapopt.study.fingerprint import digest
from tests.study.common import contents


def test_only_missing_and_failed_points_are_run(tmp_path):
    calls = []

    def fn(a, rule):
        calls.append(a)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return 1 / (len(calls) != 2) * a

    grid = {"a": [1, 2, 3, 3], "rule": [QuasiNewton()]}
    with pytest.raises(KeyboardInterrupt):
        sweep(fn, grid, out=tmp_path)
    assert load_study(tmp_path)["failed"].tolist() == [False, True, False]
    table = sweep(fn, grid | {"a": [5, 1, 2, 3, 3]}, out=tmp_path)
    assert calls == [1, 2, 3, 3, 5, 2, 3]
    assert table["result"].tolist() == [5, 1, 2, 3, 3]
    assert set(load_study(tmp_path)["rule"]) == {"QuasiNewton(memory=None)"}


def test_results_come_back_as_they_went_in(tmp_path):
    import torch

    result = {
        "text": "=1+1\n\udc80é",
        "nested": {"$array": (1, [None, np.inf]), 2: True},
        "array": np.arange(6, dtype=np.float32).reshape(2, 3),
        "large": 10**30,
        "complex": 1j,
    }
    for table in [
        *(sweep(lambda a: result | {"tensor": torch.ones(2)}, {"a": [0]}, out=tmp_path) for _ in range(2)),
        load_study(tmp_path),
    ]:
        np.testing.assert_equal({name: table[name][0] for name in result}, result)
        assert (table["array"][0].dtype, table["tensor"][0].tolist()) == (np.float32, [1, 1])


@pytest.mark.parametrize("result", [object(), pd.DataFrame({"a": [1]})])
def test_a_result_that_cannot_be_stored_stops_the_sweep_and_is_handed_back(tmp_path, result):
    with pytest.raises(TypeError, match="cannot be stored") as failure:
        sweep(lambda a: [result], {"a": range(5)}, out=tmp_path)
    (kept,) = failure.value.lyapopt_result["result"]
    assert kept[0] is result


def test_a_finished_call_is_written_while_the_next_runs(tmp_path):
    def fn(a):
        deadline = time.monotonic() + 20
        while a and load_study(tmp_path).empty and time.monotonic() < deadline:
            time.sleep(0.02)
        return len(load_study(tmp_path))

    assert sweep(fn, {"a": [0, 1]}, out=tmp_path)["result"].tolist() == [0, 1]


def scaled_by(data):
    return lambda a: a * data[0]


@pytest.mark.parametrize(
    ("first", "second", "named"),
    [
        (lambda a: a + 1, lambda a: a + 2, "function"),
        (lambda a, b=1: a, lambda a, b=2: a, "function"),
        (scaled_by(np.ones(3)), scaled_by(np.zeros(3)), "variable data"),
        (scaled_by({0: 1}), scaled_by({0: 2}), "variable data"),
        (functools.partial(np.roll, shift=1), functools.partial(np.roll, shift=2), "variable shift"),
    ],
)
def test_other_code_or_data_is_refused_until_the_user_vouches_for_it(tmp_path, first, second, named):
    sweep(first, {"a": [1]}, out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=named):
        sweep(second, {"a": [1]}, out=tmp_path)
    assert contents(tmp_path) == before
    manifest = json.loads((tmp_path / "study.json").read_text())
    del manifest["settings"][named]
    (tmp_path / "study.json").write_text(json.dumps(manifest))
    assert len(sweep(second, {"a": [1, 2]}, out=tmp_path)) == 2
    with pytest.raises(ValueError, match=named):
        sweep(first, {"a": [1]}, out=tmp_path)


def test_a_variable_that_the_calls_change_is_still_checked(tmp_path):
    config = {"epochs": 1}

    def fn(lr):
        config["lr"] = lr
        return lr * config["epochs"]

    sweep(fn, {"lr": [1]}, out=tmp_path)
    sweep(fn, {"lr": [1, 2]}, out=tmp_path)
    del config["lr"]  # as a new process would find it
    sweep(fn, {"lr": [3]}, out=tmp_path)
    config["epochs"] = 2
    with pytest.raises(ValueError, match="variable config"):
        sweep(fn, {"lr": [1]}, out=tmp_path)


def test_a_function_that_never_worked_may_be_corrected(tmp_path):
    assert sweep(lambda a: a / 0, {"a": [1]}, out=tmp_path)["failed"].all()
    assert sweep(lambda a: a / 2, {"a": [1]}, out=tmp_path)["result"].tolist() == [0.5]


def test_an_archive_of_arrays_counts_by_its_content(tmp_path):
    for name, value in (("a", 1), ("b", 1), ("c", 2)):
        np.savez(tmp_path / name, x=value)
    a, b, c = (digest(np.load(tmp_path / f"{name}.npz")) for name in "abc")
    assert a == b != c


def test_digests_tell_models_and_data_apart():
    import optax
    import torch
    from scipy.stats import norm
    from sklearn.linear_model import Ridge

    def values():
        torch.manual_seed(0)
        for size in (1, 2):
            yield from (optax.adam(size), Ridge(size), torch.nn.Linear(2, 2), torch.nn.Dropout(size / 4))
            yield from (torch.utils.data.TensorDataset(torch.full((2,), size)), pd.DataFrame({str(size): ["a"]}))
            yield from (norm(size), np.random.default_rng(size), torch.Generator().manual_seed(size), deque([size]))
            yield from (pd.Series([0], index=[size]), type("Config", (), {"lr": size, "__module__": __name__})())
            yield from (
                [size, torch.nn.UninitializedParameter()],
                torch.empty(size, device="meta"),
                re.compile(str(size)),
            )
            yield eval(f"lambda: dict(key{size}=0)")
            yield from (np.array(size, "datetime64[D]")[None], torch.full((1,), size, dtype=torch.bfloat16))

    digests = [digest(value) for value in values()]
    assert len(set(digests)) == len(digests)
    assert digests == [digest(value) for value in values()]


SCRIPT = """
import logging, sys, threading, numpy as np, lyapopt
from sklearn.linear_model import Ridge
log, lock, names, data, model = logging.getLogger(), threading.Lock(), {"a", "b", "c"}, np.ones(3), Ridge()
class Scale:
    def of(self, a): return a * data.sum()
from os import environ
from scipy.stats import norm
import torch
torch.manual_seed(0)
environ["JOB"], debug, others = sys.argv[2], sys.argv[2], [norm(1), torch.nn.Linear(2, 2), np.random.default_rng(0)]
def fn(a):
    with lock: log.debug(names, model, environ, others), print(a)
    return Scale().of(a) + ("a" in {"x", "y", "z"})
lyapopt.sweep(fn, {"a": range(int(sys.argv[2]))}, out=sys.argv[1])
"""


def test_a_new_process_recognises_its_function(tmp_path):
    runs = [subprocess.check_output([sys.executable, "-c", SCRIPT, tmp_path, count], text=True) for count in "23"]
    assert [run.split() for run in runs] == [["0", "1"], ["2"]]


def test_the_finder_resumes_to_the_same_report(tmp_path):
    calls = []

    def train(beta2, seed):
        calls.append((beta2, seed))
        if len(calls) == 7:
            raise KeyboardInterrupt
        noise = 0.001 * np.random.default_rng([seed, round(1e6 * beta2)]).standard_normal(32)
        return np.linspace(1, 5 if beta2 < 0.95 else abs(beta2 - 0.99), 32) + noise

    with pytest.raises(KeyboardInterrupt):
        find_beta2(train, out=tmp_path)
    resumed, made = find_beta2(train, out=tmp_path), len(calls)
    unbroken = find_beta2(train)
    assert made == len(unbroken.runs) + 1
    assert str(resumed) == str(unbroken) == str(load_study(tmp_path))
    pd.testing.assert_frame_equal(resumed.runs, unbroken.runs)


def test_the_torch_finder_knows_its_data(tmp_path):
    import torch

    import lyapopt.torch

    def find(x):
        options = {"batch_size": 1, "epochs": 1, "max_runs": 2, "out": tmp_path}
        return lyapopt.torch.find_beta2(lambda: torch.nn.Linear(1, 1), torch.nn.MSELoss(), (x, x), **options)

    x = torch.linspace(0, 1, 16)[:, None]
    first, before = find(x), contents(tmp_path)
    assert str(find(x.clone())) == str(first)
    with pytest.raises(ValueError, match="variable dataset"):
        find(2 * x)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "definition",
    [
        "import shop.model\ndef fn(x): return shop.model.f(x)",
        "def fn(x):\n    from shop import model\n    return model.f(x)",
        "def fn(x):\n    import shop.front\n    return shop.front.f(x)",
    ],
    ids=["submodule", "late import", "through another"],
)
def test_an_edit_to_the_users_package_is_noticed(tmp_path, monkeypatch, definition):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "front.py").write_text("from .model import f")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(body):
        (tmp_path / "shop" / "model.py").write_text(f"def f(x): return {body}")
        with mock.patch.dict(sys.modules):
            exec(definition, scope := {})
            return sweep(scope["fn"], {"x": [1]}, out=tmp_path / "runs")["result"][0]

    assert run("2 * x") == run("2 * x  # a comment") == 2
    with pytest.raises(ValueError, match=r"shop\.model"):
        run("100 * x")


def test_an_attribute_that_shadows_a_class_default_is_noticed(tmp_path):
    class Scaled:
        scale = 2

        def __call__(self, x):
            return self.scale * x

    fn = Scaled()
    fn.label = "first"
    sweep(fn, {"x": [1]}, out=tmp_path)
    fn.scale = 100
    with pytest.raises(ValueError, match="attribute names"):
        sweep(fn, {"x": [1]}, out=tmp_path)
