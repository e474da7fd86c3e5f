# python3 if it is a supported version, or else the newest such one on the PATH.
SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c '$(SUPPORTED)' 2> /dev/null && echo $$name && break; done)
BIN := .venv/bin

.PHONY: book test test-book lint notebooks lab gpu-text gpu-parity gpu-bench

book: .venv/ready notebooks
	$(BIN)/gnan book

test: .venv/ready lint
	$(BIN)/pytest -n auto --maxprocesses 4

test-book: .venv/ready
	$(BIN)/pytest -m browser tests/browser

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy gnan_lib

notebooks: .venv/ready
	$(BIN)/gnan notebooks

lab: .venv/ready notebooks
	$(BIN)/jupyter lab notebooks/workbench.ipynb

# What to do with a GPU, most useful first.
SWEEP = $(BIN)/gnan sweep --device cuda

gpu-text: .venv/ready
	$(SWEEP) text-poolings -p seeds 10
	$(SWEEP) text-layers -p seeds 10
	$(SWEEP) text-glue -p tasks sst2 -p seeds 3
	$(SWEEP) text-glue -p tasks stsb -p seeds 5

gpu-parity: .venv/ready notebooks
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'PyTorch finds no GPU'"
	$(BIN)/pytest -m cuda
	$(BIN)/gnan book --profile quick --device cuda --out _build/quick

gpu-bench: .venv/ready
	$(BIN)/gnan bench --device cuda --save fair node two_hop plus graph text

.venv/ready: pyproject.toml
	$(or $(PYTHON),$(error Found no Python 3.11 to 3.14; name one with PYTHON=PATH)) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[pinned]"
	touch $@
