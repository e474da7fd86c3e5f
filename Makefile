PYTHON ?= python3
BIN := .venv/bin

.PHONY: book test lint notebooks

book: .venv/ready notebooks
	$(BIN)/gnan book

test: .venv/ready lint
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy gnan_lib

notebooks: .venv/ready
	$(BIN)/gnan notebooks

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[pinned]"
	touch $@
