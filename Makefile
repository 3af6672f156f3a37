PYTHON ?= python3
BIN := .venv/bin
AXE := node_modules/axe-core/axe.min.js
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

# An editable install has no bytecode, so every process would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo serve test test-slow lint bench validate screenshot

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	touch $@ .venv/installed

# Without npm, the tests that need it are skipped.
$(AXE):
	! command -v npm >/dev/null || npm install --silent --prefix . --no-save --no-package-lock \
		--ignore-scripts axe-core@4.14.1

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
# so tests never meet stale machine code. A third process uses the time that tests spend waiting.
test: .venv/installed-dev $(AXE)
	$(MAKE) --no-print-directory --jobs 2 lint install
	$(BIN)/pytest --numprocesses 3 --dist loadscope --no-loadscope-reorder --ignore tests/slow $(ARGS)

# Installs into clean environments (the lowest versions and the newest Python too), which needs the
# network, freezes workers and databases, and reruns the papers in full.
test-slow: .venv/installed-dev
	$(BIN)/pytest tests/slow $(ARGS)

bench: .venv/installed-dev install
	$(BIN)/python -m benchmarks speed $(TOPICS)

validate: .venv/installed-dev install
	$(BIN)/python -m benchmarks validation $(TOPICS)

screenshot: .venv/installed-dev install
	$(BIN)/python -m tests.pages.screenshot
