"""How the engine is compiled and cached."""

import functools
import hashlib
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import event
from numba.core.caching import FunctionCache

# `select` evaluates both arms, so a division must not raise.
OPTIONS: dict[str, Any] = {"error_model": "numpy"}
INTERNAL: dict[str, Any] = {**OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def helper(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function that only compiled code calls."""
    decorate = numba.njit(**INTERNAL, **options)
    return decorate if function is None else decorate(function)


def cached(compiler: Callable[..., Any], function: Any, **options: Any) -> Any:
    """Numba's cache watches only a function's own file. It files by name, so put every source in the name."""
    renamed = FunctionType(function.__code__, function.__globals__)
    renamed.__qualname__ = f"{function.__qualname__}_{_source_digest()}"
    try:
        can_cache = bool(FunctionCache(renamed).cache_path)
    except RuntimeError:  # neither the package's folder nor the user's cache folder can be written
        can_cache = False
    return compiler(cache=can_cache, **OPTIONS, **options)(renamed)


@functools.cache
def _source_digest() -> str:
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("core/*.py"), *package.glob("dense/*.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


class _Announcer(event.Listener):
    spoken = False

    def on_start(self, started: Any) -> None:
        if not self.spoken:
            self.spoken = True
            print(
                "lyapopt: compiling for this machine. It takes some seconds, and is cached if possible.",
                file=sys.stderr,
            )

    def on_end(self, ended: Any) -> None:
        """Nothing to add."""


_ANNOUNCER = _Announcer()


def announced() -> AbstractContextManager[Any]:
    """Tell the user, once, if code in this block has to be compiled rather than loaded."""
    return event.install_listener("numba:compile", _ANNOUNCER)
