PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
SDKS := $(foreach major,3 4,tests/typescript/v$(major)/node_modules/.installed)
EXAMPLES := examples/approval/node_modules/.installed

# Every process that a test or benchmark starts would compile its modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help setup dev demo test lint fmt fuzz chaos bench

help:
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / { printf "make %-7s %s\n", $$1, $$2 }' Makefile

setup: .venv/.dev ## Install Stepwell and its development tools in .venv

dev: .venv/.app ## Run Stepwell; pass options as ARGS="-u http://127.0.0.1:8000/api/inngest"
	@exec $(BIN)/stepwell dev $(ARGS)

demo: .venv/.app ## Run Stepwell with the example shop and live traffic
	@exec $(BIN)/stepwell demo $(ARGS)

test: fetch-chromium fetch-temporal fetch-redis $(SDKS) $(EXAMPLES) ## Run the tests, on a real PostgreSQL, Temporal, Redis, Chromium and Node
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

fmt: .venv/.dev ## Format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

fuzz: .venv/.dev ## Try the parsers on more inputs than the tests do: FACTOR=20 times as many, from SEED=1
	FUZZ_FACTOR=$(or $(FACTOR),20) FUZZ_SEED=$(or $(SEED),1) $(BIN)/pytest tests/properties --timeout 0 $(ARGS)

chaos: .venv/.dev ## Break Stepwell at random under load, and check that nothing is lost
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.bench fetch-chromium ## Measure every speed target beside its baseline; ARGS="--scale 0.01" is a quick try
	$(BIN)/python -m bench $(ARGS)

bench-%: .venv/.dev ## Time one part, named as its module in bench/: pages, bulk, insights, limits and so on
	$(BIN)/python -m bench.$* $(ARGS)

bench-engine: .venv/.bench
bench-browser bench-interfaces: fetch-chromium
bench-interfaces: $(SDKS)

fetch-%: .venv/.dev
	$(BIN)/python -m tests.support.$*

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Stepwell needs Python 3.11 or later. Name one: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv==0.14.0

.venv/.app: pyproject.toml | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: .venv/.app
	$(INSTALL) --group $*
	@touch $@

%/node_modules/.installed: %/package.json
	@command -v npm > /dev/null || { echo "The tests need Node.js 20 or later, with npm."; exit 1; }
	cd $* && npm install --silent --no-audit --no-fund --no-package-lock --ignore-scripts
	@touch $@
