PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmarks

demo: .venv/.installed
	$(BIN)/simlearn learn --domain pc --out measure.json

test: .venv/.installed-test
	$(BIN)/python -m pytest -q -n 2 --dist loadgroup

lint: .venv/.installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

benchmarks: .venv/.installed-test
	$(BIN)/pip install -q -e ".[benchmarks]"
	$(BIN)/python benchmarks/everything.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/.installed-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e ".[vision,test]"
	touch $@
