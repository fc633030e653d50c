import numpy as np
import pandas as pd

from lyapopt.cli.columns import _bare_readings, read_numbers


def test_the_quick_reading_of_bare_numbers_is_the_general_one():
    generator, quick = np.random.default_rng(0), 0
    for mark in ".,":
        pieces = ["1", "20", "345", "345", "007", mark, mark, "-", "+", "e", "\n", "e-2"]
        for _ in range(500):
            column = pd.Series(["12", "".join(generator.choice(pieces, generator.integers(5)))], [3, 7], dtype=object)
            for decimal, values in _bare_readings(column).items():
                quick += 1
                np.testing.assert_array_equal(values, read_numbers(column, decimal), err_msg=column[7])
    assert quick > 400
