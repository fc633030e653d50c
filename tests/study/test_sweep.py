import pytest

from lyapopt import sweep


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_run_that_raises_is_recorded_and_the_others_go_on(n_jobs):
    table = sweep(lambda a, b: {"ratio": a / b, "a": -a}, {"a": [1, 2], "b": [0, 4]}, n_jobs=n_jobs)
    assert list(table) == ["a", "b", "ratio", "result_a", "failed", "error", "seconds"]
    assert table["failed"].tolist() == [True, False, True, False]
    assert table["ratio"].dropna().tolist() == [0.25, 0.5]
    assert table["error"][0].startswith("ZeroDivisionError")


def test_ctrl_c_keeps_the_finished_rows():
    def fn(a):
        if a == 2:
            raise KeyboardInterrupt
        return 10 * a

    with pytest.raises(KeyboardInterrupt) as stopped:
        sweep(fn, [{"a": a} for a in range(5)])
    assert stopped.value.lyapopt_result["result"].tolist() == [0, 10]


@pytest.mark.parametrize("grid", [{"a": []}, {"a": "text"}, {"a": 3}, [1, 2], {"a": range(2000), "b": range(2000)}])
def test_a_bad_grid_is_named(grid):
    with pytest.raises(ValueError, match="grid"):
        sweep(print, grid)
