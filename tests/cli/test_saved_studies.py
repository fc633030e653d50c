import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from lyapopt import load_study
from tests.study.common import contents

OPTIONS = ("--method", "quasi-newton", "--starts", 2, "--l2", 1e-5, "--max-steps", 300, "--out", "runs")


@pytest.fixture
def beams(tmp_path):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(
        {"Material": generator.choice(["Steel", "Wood"], 200), "span": generator.uniform(1e3, 5e3, 200)}
    )
    table["sag"] = table["span"] * np.where(table["Material"] == "Steel", 1, 3)
    table["grade"] = np.where(table["sag"] < 4e3, "pass", "fail")
    table.to_csv(tmp_path / "beams.csv", index=False)
    return table


def test_a_fresh_process_predicts_raw_rows_in_the_users_units(lyapopt, beams, tmp_path):
    assert lyapopt("compare", "beams.csv", "--target", "sag", "--drop", "grade", *OPTIONS)[0] == 0
    (tmp_path / "beams.csv").unlink()
    code = (
        "import lyapopt, pandas as pd; rows = pd.DataFrame({'SPAN': [2000, 4000], 'material': ['steel ', 'Wood']});"
        "print(*lyapopt.load_study('runs/quasi-newton').predict(rows).mean(axis=0).ravel())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert np.loadtxt(io.StringIO(printed)) == pytest.approx([2000, 12000], rel=0.02)
    with pytest.raises(ValueError, match="'Material' has 'glass' in row 0"):
        load_study("runs/quasi-newton").predict([["glass", 2000]])


def test_a_classifier_keeps_its_classes_and_its_folder(lyapopt, beams, tmp_path):
    command = ("compare", "beams.csv", "--target", "grade", "--drop", "sag", *OPTIONS)
    first = lyapopt(*command)
    study, saved = load_study("runs")["quasi-newton"], contents(tmp_path / "runs")
    predicted = np.take(study.preparation.classes, study.predict(beams).mean(axis=0)[:, 0] > 0.5)
    assert (predicted == beams["grade"]).mean() > 0.95
    assert lyapopt(*command) == first
    assert "other data or settings" in lyapopt("compare", "iris", "--method", "momentum", "--out", "runs")[0]
    assert contents(tmp_path / "runs") == saved


def test_a_reproduction_is_extended(lyapopt, tmp_path):
    for part in ("train", "test"):
        np.savetxt(tmp_path / f"sonar_inputs_{part}.csv", np.eye(4), delimiter=",")
        np.savetxt(tmp_path / f"sonar_outputs_{part}.csv", [0, 1, 0, 1])
    command = ("reproduce", "sonar", "--data", tmp_path, "--max-steps", 5, "--eps-starts", 0, "--out", "runs")
    lyapopt(*command, "--starts", 2)
    before = load_study("runs")
    assert "(" in lyapopt(*command, "--starts", 6)[1].split("QuasiNewton")[1]
    assert len(before) == 8
    assert all(study.table[:2].equals(before[name].table) for name, study in load_study("runs").items())


def test_a_missing_extra_names_its_install_command(lyapopt, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install ".[dask]"' in lyapopt("compare", "--scheduler", "tcp://127.0.0.1:1")[0]
