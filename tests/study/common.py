import numpy as np
import pandas as pd

from lyapopt import DenseNet, train_many

NET = DenseNet((6,))
X = np.random.default_rng(0).standard_normal((60, 3))
Y = np.sin(X[:, 0]) * X[:, 1]


def train(out=None, net=NET, X=X, y=Y, **options):
    return train_many(net, X, y, out=out, **{"starts": 6, "max_steps": 30, "test": (X[:9], y[:9])} | options)


def assert_same(study, other):
    """Bit for bit, apart from times."""
    pd.testing.assert_frame_equal(*(s.table.drop(columns="seconds") for s in (study, other)), check_exact=True)
    np.testing.assert_array_equal(study.params, other.params, strict=True)
    np.testing.assert_equal(study.histories, other.histories)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
