"""Sonar and Boston, prepared as Bensaid et al. did."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import fetch_openml
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, StandardScaler

_OPENML_IDS = {"sonar": 40, "boston": 531}


class Split(NamedTuple):
    X: NDArray[Any]
    y: NDArray[Any]
    X_test: NDArray[Any]
    y_test: NDArray[Any]


def load_split(name: str, folder: Path | None) -> Split:
    """From prepared files such as `sonar_inputs_train.csv` in `folder`, or else from OpenML, cached."""
    if folder is not None:
        parts = ("inputs_train", "outputs_train", "inputs_test", "outputs_test")
        return Split(*(np.loadtxt(folder / f"{name}_{part}.csv", delimiter=",", ndmin=2) for part in parts))
    X, y = download(name, _OPENML_IDS[name], as_frame=True)
    prepare = prepare_sonar if name == "sonar" else prepare_boston
    return prepare(X.astype(float).to_numpy(), y.to_numpy())


def download(name: str, openml_id: int, as_frame: bool) -> tuple[Any, Any]:
    try:
        return fetch_openml(data_id=openml_id, return_X_y=True, as_frame=as_frame)
    except OSError as error:
        raise OSError(f"cannot download {name} from OpenML ({error}): pass --data FOLDER instead") from error


def prepare_sonar(X: NDArray[Any], labels: NDArray[Any]) -> Split:
    is_rock = np.array([[float(label.startswith("R"))] for label in labels])
    X, X_test, y, y_test = train_test_split(X, is_rock, test_size=0.5, random_state=7)
    scaler = StandardScaler().fit(X)
    return Split(scaler.transform(X), y, scaler.transform(X_test), y_test)


def prepare_boston(X: NDArray[Any], prices: NDArray[Any]) -> Split:
    train, test = np.split(np.random.RandomState(113).permutation(len(X)), [404])
    y = prices.astype(float)[:, None]
    inputs, outputs = StandardScaler().fit(X[train]), MinMaxScaler().fit(y[train])
    return Split(*(scaler.transform(a[rows]) for rows in (train, test) for scaler, a in ((inputs, X), (outputs, y))))
