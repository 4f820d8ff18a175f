PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
# Enough to keep two cores busy. More would only starve the tests that load a browser.
WORKERS ?= 3

# Or each process compiles Handoff and its tests anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test unit lint chaos bench constraints

demo: .venv/.core
	$(BIN)/handoff demo

# With one hash seed, all workers list the tests in the same order, as they must.
test: .venv/.dev
	$(BIN)/python -m tests.support.browser
	PYTHONHASHSEED=0 $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder $(ARGS)

unit: .venv/.dev
	$(BIN)/pytest tests/unit $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/.dev
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(ARGS)

# Pins the newest versions that pyproject.toml allows. The old pins may no longer install.
constraints:
	@test -x $(BIN)/uv || $(MAKE) .venv/.dev
	$(BIN)/uv pip compile --quiet --upgrade --all-extras --universal --python-version $(PYTHON_VERSION) \
		--no-header --no-annotate pyproject.toml --output-file constraints.txt

# Made anew when the version changes.
.venv/.python-$(PYTHON_VERSION):
	@command -v $(PYTHON) >/dev/null || { echo "There is no $(PYTHON). Install Python $(PYTHON_VERSION), or name it: make PYTHON=<path>"; exit 1; }
	$(PYTHON) -m venv --clear .venv
	@touch $@

INSTALL_core := --editable .
INSTALL_dev := --editable ".[dev,mcp,notify,otel,example,bench]" --editable ./client
INSTALL_bench := --editable ".[dev,mcp,bench]" --editable ./client

.venv/.%: pyproject.toml client/pyproject.toml constraints.txt .venv/.python-$(PYTHON_VERSION)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt $(INSTALL_$*)
	@touch $@
