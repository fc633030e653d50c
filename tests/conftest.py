import os
import sys

import pytest

from tests.shared_data import FOLDER

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def shared_data():
    if not FOLDER.is_dir():
        pytest.skip("the data sets in ../shared/data are absent")
    return FOLDER


@pytest.fixture
def x64():
    import jax

    with jax.enable_x64():
        yield
