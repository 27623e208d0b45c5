PYTHON ?= python3
BIN := .venv/bin
# One process for each core. Tests that share a finished workspace are marked as a group.
PYTEST := $(BIN)/pytest --numprocesses auto --dist loadgroup

# Tests start hundreds of processes, each of which would otherwise compile gazeline again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow lint format

run: .venv/installed
	@$(BIN)/gazeline run

test: lint
	$(PYTEST)

test-slow: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[all]"
	$(PYTEST) -m slow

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
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,mesh,pymovements]"
	touch $@
