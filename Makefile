# Each target does all of its own set-up, in .venv. Pass options with ARGS="...".
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# Replacing a plain `pip install .` leaves Numba's cache behind, in a folder that hides the checkout.
TIDY := rm -rf .venv/lib/python*/site-packages/toprecs_stream
PEERS ?= $(HOME)/.cache/toprecs/peers

.PHONY: install bench performance papers peers demo test kafka lint format constraints

install: .venv/installed

demo: .venv/installed
	$(BIN)/toprecs demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest $(ARGS)

kafka:
	$(PYTHON) -m tests.broker $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/installed-dev
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# The benchmarks' environment. It holds PyTorch, several GB, so checkouts share one: run
# `$(PEERS)/bin/python -m benchmarks.NAME`, and this again after changing checkout.
peers:
	test -x $(PEERS)/bin/pip || $(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement benchmarks/peers.txt --editable .

bench: peers
	$(PEERS)/bin/python -m benchmarks.speed $(ARGS)

# Measures everything in docs/performance.md again, and rewrites its tables and plots.
performance: peers .venv/installed-dev
	$(PEERS)/bin/python -m benchmarks.speed --json
	$(BIN)/python -m benchmarks.streaming --json
	$(BIN)/python -m benchmarks.operations --json
	$(BIN)/python -m benchmarks.scale --json
	$(BIN)/python -m benchmarks.performance

papers: .venv/installed
	$(BIN)/python -m benchmarks.papers $(ARGS)

# Pins the newest versions that pyproject.toml allows.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet --editable '.[dev]'
	build/pins/bin/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@$(TIDY)
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@$(TIDY)
	@touch $@ .venv/installed
