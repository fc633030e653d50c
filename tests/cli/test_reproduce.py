import numpy as np
import pandas as pd
import pytest

from lyapopt.experiments.bensaid import SETTINGS, run_setting
from lyapopt.experiments.tabular_data import load_split, prepare_boston, prepare_sonar


@pytest.mark.parametrize(("name", "published"), [("sonar", "[52]"), ("boston", "[29.7]")])
def test_our_table_stands_beside_the_published_one(lyapopt, shared_data, name, published):
    code, out = lyapopt("reproduce", name, "--starts", 2, "--max-steps", 50, "--data", shared_data)
    assert code == 0
    assert all(text in out for text in [*SETTINGS, published, "1e-07"])


def test_rmsprop_collapses_on_sonar_where_the_adaptive_rule_does_not(shared_data):
    split = load_split("sonar", shared_data)
    collapsed, adaptive = (
        run_setting("sonar", split, "", SETTINGS[label], starts=9).table.train_accuracy.median()
        for label in ("RMSProp, lr 0.1", "Adaptive RMSProp, friction 1")
    )
    assert collapsed < 0.6
    assert adaptive == 1


def test_sonar_is_prepared_as_the_authors_did(shared_data):
    raw = pd.read_csv(shared_data / "sonar.csv", header=None).to_numpy()
    ours = prepare_sonar(raw[:, :-1].astype(float), raw[:, -1])
    for array, expected in zip(ours, load_split("sonar", shared_data), strict=True):
        assert array == pytest.approx(expected, abs=1e-9)


def test_boston_is_prepared_as_the_authors_did(shared_data):
    split = load_split("boston", shared_data)
    usual_order = np.argsort(np.random.RandomState(113).permutation(506))
    X, y = np.vstack([split.X, split.X_test])[usual_order], np.vstack([split.y, split.y_test])[usual_order, 0]
    for array, expected in zip(prepare_boston(3 * X + 1, 45 * y + 5), split, strict=True):
        assert array == pytest.approx(expected, abs=1e-9)


def test_figure_1_agrees_with_the_exact_curve(lyapopt, tmp_path):
    code, output = lyapopt("reproduce", "phase")
    rows = [cells for cells in map(str.split, output.splitlines()) if len(cells) == 4 and cells[0].isdigit()]
    assert (code, len(rows)) == (0, 30)
    assert [rows[period - 3][1] for period in (3, 10, 30)] == ["0.47231", "0.95544", "0.99537"]
    assert max(abs(float(row[3])) for row in rows) <= 1.5
    assert "the edge is between 0.955 and 0.956" in output
    assert (tmp_path / "lyapopt-phase.png").exists()


def test_table_1_shows_its_three_outcomes(lyapopt):
    code, output = lyapopt("reproduce", "quadratics")
    lines = [line for line in output.splitlines() if "RMSprop" in line]
    outcomes = ["diverges", "diverges", "converges", "converges", "settles", "settles"]
    assert code == 0
    assert all(outcome in line for outcome, line in zip(outcomes, lines, strict=False))
    assert float(lines[5].split()[-2]) == pytest.approx(-22 * 100 * (1 - 0.999), rel=0.05)
