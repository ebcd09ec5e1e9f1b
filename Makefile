PYTHON ?= python3
PYTHON_FOR_CBRKIT ?= 3.13
BIN := .venv/bin
UV := $(BIN)/uv -q
# Reading, learning, retrieving and exporting.
MAIN_JOB := tests/test_main_job.py tests/reading/test_formats.py tests/measure/test_files.py \
	tests/filters/test_knowledge.py

.PHONY: demo serve test test-lowest test-cbrkit lint docs benchmarks

demo: .venv/.installed
	$(BIN)/simlearn learn --domain pc --out measure.json

serve: .venv/.installed
	$(BIN)/simlearn serve --domain pc

test: .venv/.installed-test
	$(BIN)/python -m pytest -q -n 2 --dist loadgroup

# Each other environment has a kernel cache of its own, as its numba may differ.
test-lowest: .venv/.installed-test
	$(UV) venv --clear --python $(BIN)/python .venv/lowest
	$(UV) pip install --python .venv/lowest --resolution lowest-direct -e .
	$(UV) pip install --python .venv/lowest hypothesis pytest
	NUMBA_CACHE_DIR=$(CURDIR)/.venv/lowest/kernels .venv/lowest/bin/python -m pytest -q $(MAIN_JOB)

test-cbrkit: .venv/.installed-test
	$(UV) venv --clear --python $(PYTHON_FOR_CBRKIT) .venv/cbrkit
	$(UV) pip install --python .venv/cbrkit -e . cbrkit duckdb hypothesis "psycopg[binary]" pytest
	.venv/cbrkit/bin/python -c "import cbrkit"  # or else its tests would be skipped
	NUMBA_CACHE_DIR=$(CURDIR)/.venv/cbrkit/kernels .venv/cbrkit/bin/python -m pytest -q \
		tests/exchange/test_cbrkit.py

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Any warning, such as a broken link or a page that the README does not list, fails the build.
docs: .venv/.installed-test
	$(BIN)/python docs/make_reference.py
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site
	@echo "Open build/site/index.html"

benchmarks: .venv/.installed-test
	$(BIN)/pip install -q -e ".[benchmarks]"
	$(BIN)/python benchmarks/everything.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[serve]"
	touch $@

.venv/.installed-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e ".[vision,test]"
	touch $@
