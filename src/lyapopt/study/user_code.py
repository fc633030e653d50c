"""Find the code that is the user's own, and read it without running it."""

import contextlib
import dis
import os
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_OWN_FOLDER = os.path.join(Path(__file__).parents[1], "")

Steps = list[tuple[str, Any]]


def is_users(file: str | None) -> bool:
    """A library's code counts by its name alone, so that an upgrade does not orphan a study."""
    return file is not None and not file.startswith((*_LIBRARIES, _OWN_FOLDER, "<frozen"))


def instructions(code: CodeType) -> Iterator[tuple[str, Any]]:
    """Those of nested functions too. They hold no comment, docstring or line number."""
    for instruction in dis.get_instructions(code):
        # Python 3.11's dis does not look up the constant that holds a call's keywords.
        operand = code.co_consts[instruction.arg or 0] if instruction.opcode in dis.hasconst else instruction.argval
        if isinstance(operand, CodeType):
            yield from instructions(operand)
        elif instruction.opname not in ("NOP", "EXTENDED_ARG"):
            yield instruction.opname, operand


def is_users_class(kind: type) -> bool:
    return kind.__module__ == "__main__" or is_users(getattr(sys.modules.get(kind.__module__), "__file__", None))


def module_members(variables: Mapping[str, Any], attributes: list[str], outer: tuple[Any, ...] = ()) -> dict[str, Any]:
    """By dotted name, what `attributes` reach in the user's modules among `variables`."""
    found: dict[str, Any] = {}
    for prefix, module in variables.items():
        if type(module) is ModuleType and module not in outer:
            members = vars(module)
            if is_users(members.get("__file__") or next(iter(members.get("__path__", ())), None)):
                own = {f"{prefix}.{name}": members[name] for name in attributes if name in members}
                found |= own | module_members(own, attributes, (*outer, module))
    return found


def imported_code(steps: Steps, package: str | None) -> dict[str, Steps]:
    """The user's modules that `steps` import, directly or not. A function may put off an import for a reason."""
    found: dict[str, Steps] = {}
    waiting = [(steps, package)]
    while waiting:
        for name in _imported_names(*waiting.pop()):
            with contextlib.suppress(ImportError, SyntaxError, ValueError):  # the call will report it
                for dotted, spec in _specs(name):
                    if dotted not in found and isinstance(spec.loader, SourceFileLoader) and is_users(spec.origin):
                        file = spec.loader.path
                        found[dotted] = list(instructions(compile(Path(file).read_bytes(), file, "exec")))
                        inside = dotted if spec.submodule_search_locations else dotted.rpartition(".")[0]
                        waiting.append((found[dotted], inside))
    return found


def _imported_names(steps: Steps, package: str | None) -> Iterator[str]:
    for (_, level), (_, members), (step, name) in zip(steps, steps[1:], steps[2:], strict=False):
        if step == "IMPORT_NAME":
            with contextlib.suppress(ImportError):
                module = resolve_name("." * level + name, package)
                yield from (module, *(f"{module}.{member}" for member in members or ()))


def _specs(name: str) -> Iterator[tuple[str, ModuleSpec]]:
    """Of each package on the way to `name`. Asking `find_spec` for a dotted name would import them."""
    dotted, *rest = name.split(".")
    spec = find_spec(dotted)
    while spec is not None:
        yield dotted, spec
        if not rest or not spec.submodule_search_locations:
            return
        dotted, spec = f"{dotted}.{rest[0]}", PathFinder.find_spec(rest.pop(0), list(spec.submodule_search_locations))
