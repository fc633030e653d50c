"""Name the install command when an optional framework is missing."""

from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise ModuleNotFoundError(
                f'this needs {module}: in a clone of lyapopt, run pip install ".[{extra}]"', name=module
            )
