PYTHON ?= python3

.PHONY: demo docs test test-install

demo: .venv-demo/installed
	.venv-demo/bin/lyapopt compare

test: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/pytest

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml constraints-dev.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints-dev.txt --editable ".[torch,jax,dask,images,dev]"
	touch $@

docs: .venv/installed
	.venv/bin/mkdocs build --strict

test-install:
	PYTHON=$(PYTHON) tests/install.sh
