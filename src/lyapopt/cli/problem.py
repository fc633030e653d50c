"""From a table to a training problem: choose the columns and the task, split, encode and scale."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from lyapopt.cli.columns import parse_columns
from lyapopt.cli.table_file import read_table
from lyapopt.study.preparation import Preparation, name_key

BUILT_IN = ("breast-cancer", "diabetes", "digits", "iris", "wine")
LEAST_ROWS = 8
MOST_CATEGORIES = 100
MOST_NUMBERED_CLASSES = 10
TEST_SHARE = 0.25


@dataclass
class Problem:
    train: tuple[NDArray[Any], NDArray[Any]]
    test: tuple[NDArray[Any], NDArray[Any]]
    loss: str
    preparation: Preparation
    notes: list[str]


def load_problem(
    data: str, targets: list[str], drop: list[str], task: str | None, decimal: str | None, seed: int
) -> Problem:
    built_in = name_key(data).replace(" ", "-")
    if Path(data).is_file():
        table = read_table(Path(data), targets)
    elif built_in in BUILT_IN:
        table = getattr(datasets, f"load_{built_in.replace('-', '_')}")(as_frame=True).frame
        drop, targets = [*drop, *(["target"] if targets and "target" not in targets else [])], targets or ["target"]
    else:
        raise ValueError(f"{data} is not a file, nor one of the built-in sets {', '.join(BUILT_IN)}")

    if not targets:
        raise ValueError(f"name the column to predict with --target; the columns are {_listed(table.columns)}")
    targets, drop = _find(table, targets, "--target"), _find(table, drop, "--drop")
    if both := set(targets) & set(drop):
        raise ValueError(f"{_listed(both)} cannot be both a --target and a --drop")
    table, file_notes = table.drop(columns=drop), []
    if Path(data).is_file():
        cells, table = table, parse_columns(table, decimal)
        file_notes = _file_notes(cells, table)
    if len(table) < LEAST_ROWS:
        raise ValueError(f"{data} has {len(table)} rows, and a split needs at least {LEAST_ROWS}")

    y, classes, task_note = _targets(table[targets], task)
    loss = "squared" if not classes else "binary" if len(classes) == 2 else "softmax"
    inputs, input_notes = _inputs(table.drop(columns=targets))
    categories = {name: list(column.cat.categories) for name, column in inputs.items() if _is_text(column)}
    preparation = Preparation(list(inputs), categories, targets=targets, classes=classes)
    X_train, X_test, y_train, y_test = _split(preparation.inputs(inputs), y, loss, seed)
    scaler = StandardScaler().fit(X_train)
    preparation = replace(preparation, input_mean=scaler.mean_, input_scale=scaler.scale_)
    if loss == "squared":
        target_scaler = StandardScaler().fit(y_train)
        y_train, y_test = target_scaler.transform(y_train), target_scaler.transform(y_test)
        preparation = replace(preparation, output_mean=target_scaler.mean_, output_scale=target_scaler.scale_)
    scaled = "inputs and targets" if loss == "squared" else "inputs"
    split_note = f"Rows: {len(X_train)} to train, {len(X_test)} to test; {scaled} standardised on the training rows."
    return Problem(
        (scaler.transform(X_train), y_train),
        (scaler.transform(X_test), y_test),
        loss,
        preparation,
        [*file_notes, task_note, *input_notes, split_note],
    )


def _file_notes(cells: pd.DataFrame, table: pd.DataFrame) -> list[str]:
    totals = cells.attrs["totals"]
    percentages = [name for name in table if not _is_text(table[name]) and "%" in "".join(cells[name].tolist())]
    notes = [f"Left out as totals: {len(totals)} row(s), the first on line {totals[0]}."] if totals else []
    return notes + [f"Read as fractions, so that 20% is 0.2: {_listed(percentages)}."] * bool(percentages)


def _listed(names: Any) -> str:
    return ", ".join(map(str, names))


def _find(table: pd.DataFrame, names: list[str], option: str) -> list[str]:
    columns = {name_key(column): column for column in table.columns}
    for name in names:
        if name_key(name) not in columns:
            raise ValueError(f"{option}: there is no column {name!r}; the columns are {_listed(table.columns)}")
    return list(dict.fromkeys(columns[name_key(name)] for name in names))


def _is_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def _targets(table: pd.DataFrame, task: str | None) -> tuple[NDArray[Any], list[Any], str]:
    """The targets as numbers, the classes if it is a classification, and a note."""
    for name, column in table.items():
        if column.nunique() == 1:
            raise ValueError(f"the target {name!r} has only one class or value, so there is nothing to learn")
        if _is_text(column) and (task == "regression" or table.shape[1] > 1):
            raise ValueError(f"the target {name!r} is text, so it must be the only target, of a classification")
    name, column = next(iter(table.items()))
    if task is None and table.shape[1] == 1:
        few = column.nunique() <= min(MOST_NUMBERED_CLASSES, len(column) / 4)
        is_label = _is_text(column) or column.nunique() == 2 or (few and (column % 1 == 0).all())
        task = "classification" if is_label else "regression"
    if task != "classification":
        return table.to_numpy(float), [], f"Task: regression of {_listed(table.columns)}."

    classes, codes = np.unique(column.to_numpy(), return_inverse=True)
    if table.shape[1] > 1:
        raise ValueError("a classification takes one --target")
    if len(classes) > min(MOST_CATEGORIES, len(column) / 2):
        raise ValueError(f"the target {name!r} has {len(classes)} classes in {len(column)} rows: too many to learn")
    note = f"Task: classification of {name} into {len(classes)} classes."
    note += f" The network gives the probability of {classes.tolist()[1]!r}." * (len(classes) == 2)
    one_hot = np.eye(len(classes))[codes]
    return one_hot[:, 1:] if len(classes) == 2 else one_hot, classes.tolist(), note


def _inputs(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    unused = {name: reason for name, column in table.items() if (reason := _why_unused(column))}
    table = table.drop(columns=list(unused))
    left_out = [f"Left out: {_listed(f'{name} ({reason})' for name, reason in unused.items())}."] if unused else []
    if table.columns.empty:
        raise ValueError(" ".join(["no column is left as an input.", *left_out]))
    names = (
        f"{name} (text, {column.nunique()} values)" if _is_text(column) else name for name, column in table.items()
    )
    return table, [f"Inputs: {_listed(names)}.", *left_out]


def _why_unused(column: pd.Series) -> str:
    if column.nunique() == 1:
        return "constant"
    if _is_text(column):
        many = column.nunique() > min(MOST_CATEGORIES, len(column) / 2)
        return f"text with {column.nunique()} different values" if many else ""
    # In a file sorted by its target, the row number would give the answer away.
    label = name_key(str(column.name))
    is_counter = label in ("1", "#", "id", "index", "row", "no", "no.", "unnamed: 0") and (np.diff(column) == 1).all()
    return "row numbers" if is_counter else ""


def _split(X: NDArray[Any], y: NDArray[Any], loss: str, seed: int) -> list[NDArray[Any]]:
    counts = np.unique(y, axis=0, return_counts=True)[1] if loss != "squared" else np.ones(1)
    stratified = counts.min() > 1 and len(counts) <= TEST_SHARE * len(y)
    return train_test_split(X, y, test_size=TEST_SHARE, random_state=seed, stratify=y if stratified else None)
