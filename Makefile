PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-slow lint format

run: .venv/installed
	@$(BIN)/gazeline run

test: lint
	$(BIN)/pytest

test-slow: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[all]"
	$(BIN)/pytest -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
