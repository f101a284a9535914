PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run install test lint

run: install
	$(BIN)/robench run --attack rdga --defense bbrw-gcn

install: .venv/.installed

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

# The oracles go in without their dependencies: DeepRobust's would replace the installed torch.
.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable ".[pyg,deeprobust,dask,dev]"
	$(INSTALL) --no-deps torch-geometric-signed-directed==1.2.0 deeprobust==0.2.11
	touch $@
