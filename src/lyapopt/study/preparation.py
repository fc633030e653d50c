"""How a study's raw rows become the network's inputs, and its outputs the user's units."""

import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lyapopt.dense.data import as_inputs, as_numbers
from lyapopt.dense.net import DenseNet


def text_key(text: str) -> str:
    """Cells are the same if they differ only in case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2212", "-").split())


def name_key(name: str) -> str:
    """Names may also differ in underscores for spaces."""
    return text_key(name.replace("_", " "))


def column_names(table: Any) -> list[str]:
    """Columns that are only numbered from 0, or that repeat a name, count as unnamed."""
    names = list(_named_columns(table))
    return names if len(names) == len(getattr(table, "columns", ())) else []


def _named_columns(table: Any) -> dict[str, Any]:
    labels = list(getattr(table, "columns", ()))
    return {str(label): label for label in labels} if labels != list(range(len(labels))) else {}


@dataclass(frozen=True)
class Preparation:
    """
    Attributes:
        columns: the names of the raw input columns, in order. Empty if they had none.
        categories: for each text column, its values. Each is an input of 0 or 1, after all the numeric columns.
        input_mean, input_scale: the network sees (input - mean) / scale. Empty means unscaled.
        output_mean, output_scale: a prediction is output * scale + mean.
        targets: the names of the predicted columns.
        classes: the class of each output. A single output is the probability of the second of two.
    """

    columns: list[str] = field(default_factory=list)
    categories: dict[str, list[str]] = field(default_factory=dict)
    input_mean: list[float] = field(default_factory=list)
    input_scale: list[float] = field(default_factory=list)
    output_mean: list[float] = field(default_factory=list)
    output_scale: list[float] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    classes: list[Any] = field(default_factory=list)

    def __post_init__(self) -> None:
        for name, values in vars(self).items():
            if name != "categories":  # plain lists, as JSON gives them back
                object.__setattr__(self, name, np.ravel(values).tolist())
        for side in ("input", "output"):
            if len(getattr(self, f"{side}_mean")) != len(getattr(self, f"{side}_scale")):
                raise ValueError(f"{side}_mean and {side}_scale must have the same length")

    def inputs(self, X: Any) -> Any:
        """Named columns are matched by name, and others among them ignored. Unnamed ones are taken in order."""
        if self.columns:
            raw = self._raw_columns(X)
            numeric = [as_numbers(f"column {name!r}", raw[name], float) for name in raw if name not in self.categories]
            X = np.column_stack([*numeric, *(self._one_hot(name, raw[name]) for name in self.categories)])
        if not self.input_scale:
            return X
        return (as_inputs(DenseNet(), X, len(self.input_scale)) - self.input_mean) / self.input_scale

    def outputs(self, outputs: NDArray[Any]) -> NDArray[Any]:
        return outputs * self.output_scale + self.output_mean if self.output_scale else outputs

    def _raw_columns(self, X: Any) -> dict[str, Any]:
        if labels := _named_columns(X):
            given = list(map(str, X.columns))
            return {name: X[labels[self._match(name, given)]] for name in self.columns}
        cells = np.asarray(X, object if self.categories else None)
        cells = cells[:, None] if cells.ndim == len(self.columns) == 1 else cells
        if cells.ndim != 2 or cells.shape[1] != len(self.columns):
            raise ValueError(
                f"the rows must be a DataFrame or a 2-D array with the columns {self.columns}, got shape {cells.shape}"
            )
        return dict(zip(self.columns, cells.T, strict=True))

    def _match(self, name: str, given: list[str]) -> str:
        alike = [other for other in given if name_key(other) == name_key(name)]
        matches = [other for other in alike if other == name] or [other for other in alike if other not in self.columns]
        if len(matches) != 1:
            raise ValueError(
                f"the table needs one column named {name!r}, and has {len(matches)}: its columns are {given}"
            )
        return matches[0]

    def _one_hot(self, name: str, cells: Any) -> NDArray[Any]:
        known = self.categories[name]
        positions, values = pd.factorize(np.asarray(cells, object), use_na_sentinel=False)
        codes = pd.Index(map(text_key, known)).get_indexer([text_key(str(value)) for value in values])[positions]
        if (codes < 0).any():
            row = codes.argmin()
            raise ValueError(f"column {name!r} has {list(cells)[row]!r} in row {row}, but was trained on {known}")
        return np.eye(len(known))[codes]
