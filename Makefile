PYTHON ?= python3
BIN := .venv/bin

.PHONY: book test test-book lint notebooks lab

book: .venv/ready notebooks
	$(BIN)/gnan book

test: .venv/ready lint
	$(BIN)/pytest -n auto --maxprocesses 4

test-book: .venv/ready
	$(BIN)/pytest -m browser tests/browser

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy gnan_lib

notebooks: .venv/ready
	$(BIN)/gnan notebooks

lab: .venv/lab-ready notebooks
	$(BIN)/jupyter lab notebooks/workbench.ipynb

.venv/lab-ready: .venv/ready
	$(BIN)/pip install --quiet --editable ".[pinned,lab]"
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[pinned]"
	touch $@
