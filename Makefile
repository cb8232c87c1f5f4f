PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: run test lint test-browser test-live test-wheel simulate bench docs

run: $(INSTALLED)  ## Start the gateway; ARGS go to `serve`
	@$(BIN)/openclaw-store serve $(ARGS)

test: $(INSTALLED)-dev  ## Run the tests
	$(BIN)/pytest -q -n auto $(ARGS)

lint: $(INSTALLED)-dev  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

test-browser: $(INSTALLED)-dev  ## Drive the Control UI in Chromium
	$(BIN)/pytest -q -m browser

test-live: $(INSTALLED)-dev  ## Talk to real servers; see docs/contributing.md
	$(BIN)/pytest -q -m live -rs $(ARGS)

test-wheel: $(INSTALLED)-dev  ## Install the wheel in a clean environment, and use it
	$(BIN)/pytest -q -m wheel

SEEDS ?= 10000
simulate: $(INSTALLED)-dev  ## Run the simulation on many seeds
	$(BIN)/python -m tests.simulation --seeds $(SEEDS) $(ARGS)

bench: $(INSTALLED)-dev  ## Time each feature; ARGS pick some
	$(BIN)/python -m tests.benchmarks $(ARGS)

docs: $(INSTALLED)-dev  ## Write the generated pages again
	$(BIN)/python -m tests.generate_docs

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Name one: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	@touch $@

$(INSTALLED)-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	@touch $@ $(INSTALLED)
