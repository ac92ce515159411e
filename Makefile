# Each target builds what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test test-slow test-servers lint

demo: .venv/.core $(if $(filter-out local local/%,$(RLM_MODEL)),,.venv/.local)
	$(BIN)/python examples/demo.py

# A sandboxed kernel cannot store bytecode, and would compile its modules at every start.
test: .venv/.dev
	$(BIN)/python -m compileall -q rlm kernels contextfields
	$(BIN)/python -m pytest -n 3 --dist loadfile -m "not slow"

test-slow: .venv/.dev
	$(BIN)/python -m pytest -n 3 --dist loadfile -m slow

# Needs llama-server and ollama on the PATH.
test-servers: .venv/.dev .venv/.local
	$(BIN)/python -m pytest tests/servers

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

.venv/.local: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[local]'
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e '.[dev,database,documents,notebook,mcp,optimize,dask,remote,otel]'
	@touch $@
