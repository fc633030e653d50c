"""A sweep of which every run is needed."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from lyapopt import sweep


def whole_sweep(fn: Callable[..., Any], grid: Any, **options: Any) -> pd.DataFrame:
    table = sweep(fn, grid, **options)
    if table["failed"].any():
        errors = table["error"][table["failed"]]
        raise ValueError(f"{len(errors)} of {len(table)} runs failed, the first with {errors.iloc[0]}")
    return table
