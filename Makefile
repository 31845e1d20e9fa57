PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --editable
# Nothing is compiled at install, so without this every process that a test starts would compile PyTorch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs wheel-check

demo: .venv/base
	$(BIN)/stylescope demo

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadscope

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/dev
	$(BIN)/python docs/write_commands.py

wheel-check: .venv/dev
	bash .ci/check-wheel $(abspath $(BIN))/python

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "stylescope needs Python 3.15 or later; try: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/base: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/dev: pyproject.toml | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@
