VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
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

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python$(VERSION)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,mesh,pymovements]"
	touch $@

# An environment cannot change its Python, so one that another version made is replaced.
$(BIN)/python$(VERSION):
	@$(PYTHON) --version 2>/dev/null | grep -qF "Python $(VERSION)." || { \
	  echo "gazeline needs Python $(VERSION), and found none as $(PYTHON)." >&2; \
	  echo "Install it, or name it: make PYTHON=/path/to/python$(VERSION)" >&2; \
	  exit 1; }
	$(PYTHON) -m venv --clear .venv
