"""The manual's examples run, its links lead somewhere, and the docstrings' examples hold."""

import doctest
import html
import importlib
import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType
from unittest import mock

import pytest

from lyapopt.core.rule import RULES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    for path in sorted(ROOT.glob("src/**/*.py"))
    if "    >>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    assert [link for link in re.findall(r"\]\(([^)#]+)", text) if not (page.parent / link).exists()] == []
    monkeypatch.chdir(tmp_path)
    example = ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", example)
    with mock.patch.dict(RULES):
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), vars(example))


def test_the_site_builds_strictly_and_describes_every_public_name(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict", "-d", tmp_path], cwd=ROOT, check=True)
    reference = (tmp_path / "api" / "index.html").read_text(encoding="utf-8")
    packages = map(importlib.import_module, ("lyapopt", "lyapopt.sklearn", "lyapopt.torch", "lyapopt.jax"))
    names = [f"{package.__name__}.{name}" for package in packages for name in package.__all__]
    assert [name for name in names if name not in reference] == []
    shown = html.unescape(re.sub("<.*?>", "", (tmp_path / "examples" / "index.html").read_text(encoding="utf-8")))
    for example in ROOT.glob("examples/*.py"):
        assert example.read_text(encoding="utf-8").splitlines()[-1].strip() in shown


@pytest.mark.parametrize("name", MODULES)
def test_docstrings(name):
    failed, attempted = doctest.testmod(importlib.import_module(name))
    assert (failed, attempted > 0) == (0, True)
