PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install demo serve test test-slow lint bench validate

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	touch $@ .venv/installed

install: .venv/installed
	$(BIN)/tailcast compile

demo: .venv/installed
	TAILCAST_HOME=$${TAILCAST_HOME:-.demo} $(BIN)/tailcast demo

serve: install
	$(BIN)/tailcast serve

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Compiling beside the lint saves time. The kernel cache is named after the kernels' source,
# so tests never meet stale machine code.
test: .venv/installed-dev
	$(MAKE) --no-print-directory --jobs 2 lint install
	$(BIN)/pytest --numprocesses 2 --dist loadscope --ignore tests/slow $(ARGS)

# Installs into clean environments (the lowest versions and the newest Python too), which needs the
# network, freezes workers and databases, and reruns the papers in full.
test-slow: .venv/installed-dev
	$(BIN)/pytest tests/slow $(ARGS)

bench: .venv/installed-dev install
	$(BIN)/python -m benchmarks speed $(TOPICS)

validate: .venv/installed-dev install
	$(BIN)/python -m benchmarks validation $(TOPICS)
