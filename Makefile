PYTHON ?= python3
KUBERNETES ?= 1.34
DIST ?= dist
# Many tests wait for a controller or a timeout, so there are more workers than cores.
WORKERS ?= 6
BIN := .venv/bin
MANIFEST = $(BIN)/python -m dev.release manifest --dist "$(DIST)" \
	--download-url "$(DOWNLOAD_URL)" --homepage "$(HOMEPAGE)"
export LASTAPPLIED_KUBERNETES := $(KUBERNETES)

.PHONY: test test-browser test-archive test-release test-unit programs lint reference demo lab \
	bench kinds dist manifest krew-install clean

test: lint programs
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup -q -m 'not (browser or archive or release)' $(PYTEST)

# The audit's page. This needs Chromium.
test-browser: programs
	$(BIN)/pytest -n 2 -q -m browser $(PYTEST)

# The standalone build, installed through krew. On Linux this needs binutils.
test-archive: programs
	$(BIN)/pytest -n 2 -q -m 'archive and not release' $(PYTEST)

# Every way to install, of which the other targets try one wheel and the krew archive.
test-release: programs
	$(BIN)/pytest -n 2 -q tests/release $(PYTEST)

test-unit: .venv/.dev
	$(BIN)/pytest -n 2 -q tests/unit $(PYTEST)

programs: .venv/.dev
	$(BIN)/python -m dev.lab install

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/.dev
	$(BIN)/python -m dev.reference

demo: .venv/.lab
	$(BIN)/python -m dev.lab demo

lab: .venv/.lab
	$(BIN)/python -m dev.lab serve

bench: .venv/.lab
	$(BIN)/python -m dev.benchmarks $(BENCH)

# The schemas that --local has for built-in kinds.
kinds: .venv/.lab
	$(BIN)/python -m dev.lab.kinds

dist: .venv/.dist
	$(BIN)/python -m dev.release archive --dist "$(DIST)"
	$(MANIFEST)

# For archives that were built on other machines.
manifest: .venv/.dist
	$(MANIFEST)

# krew does not install over an earlier copy.
krew-install: dist
	-KREW_NO_UPGRADE_CHECK=1 kubectl krew uninstall lastapplied 2>/dev/null
	KREW_NO_UPGRADE_CHECK=1 kubectl krew install --manifest="$(DIST)/lastapplied.yaml" \
		--archive="$$($(BIN)/python -m dev.release name --dist "$(DIST)")"

clean:
	rm -rf .venv .lab build dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The name after the dot is an extra in pyproject.toml.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
