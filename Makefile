PYTHON ?= python3
KUBERNETES ?= 1.34
DIST ?= dist
BIN := .venv/bin
MANIFEST = $(BIN)/python -m release manifest --dist "$(DIST)" \
	--download-url "$(DOWNLOAD_URL)" --homepage "$(HOMEPAGE)"
export LASTAPPLIED_KUBERNETES := $(KUBERNETES)

.PHONY: test lint demo lab bench dist manifest krew-install clean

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

dist: .venv/.dist
	$(BIN)/python -m release archive --dist "$(DIST)"
	$(MANIFEST)

# For archives that were built on other machines.
manifest: .venv/.dist
	$(MANIFEST)

# krew does not install over an earlier copy.
krew-install: dist
	-KREW_NO_UPGRADE_CHECK=1 kubectl krew uninstall lastapplied 2>/dev/null
	KREW_NO_UPGRADE_CHECK=1 kubectl krew install --manifest="$(DIST)/lastapplied.yaml" \
		--archive="$$($(BIN)/python -m release name --dist "$(DIST)")"

clean:
	rm -rf .venv .lab build dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The name after the dot is an extra in pyproject.toml.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
