PYTHON ?= python3
KUBERNETES ?= 1.34
BIN := .venv/bin
export LASTAPPLIED_KUBERNETES := $(KUBERNETES)

.PHONY: test lint demo lab bench clean

test: lint
	$(BIN)/python -m tests.lab install
	$(BIN)/pytest -n 2 -q $(PYTEST)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/.lab
	$(BIN)/python -m tests.lab demo

lab: .venv/.lab
	$(BIN)/python -m tests.lab serve

bench: .venv/.lab
	$(BIN)/python -m tests.benchmarks $(BENCH)

clean:
	rm -rf .venv .lab build dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The name after the dot is an extra in pyproject.toml.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
