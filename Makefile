PYTHON ?= python3
BIN := .venv/bin
# Quarto runs the notebooks with whichever Python it is told.
export PATH := $(CURDIR)/$(BIN):$(PATH)
export QUARTO_PYTHON := $(CURDIR)/$(BIN)/python
QUARTO ?= quarto

.PHONY: demo test test-full test-site export docs chapter studies bench

demo: .venv/run.stamp
	$(BIN)/iohmm-evac demo --output output

test: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/nbdev_test
	$(BIN)/pytest -q -n 2

test-full: .venv/dev.stamp
	$(BIN)/pytest -q -s -m full

test-site: .venv/dev.stamp
	$(BIN)/pytest -q -m site

export: .venv/dev.stamp
	$(BIN)/ruff format .
	$(BIN)/nbdev_clean
	$(BIN)/nbdev_export
	$(BIN)/python -m tools.warnings_page

# Quarto reuses a filter's output until the filter's time stamp changes.
docs: .venv/dev.stamp
	$(BIN)/python -m tools.execute
	touch tools/pages.py
	$(QUARTO) render

chapter: .venv/dev.stamp
	$(BIN)/python -m tools.chapter
	$(QUARTO) render output/chapter/chapter.ipynb --to typst

studies: .venv/run.stamp
	$(BIN)/python -m studies

study-%: .venv/dev.stamp
	$(BIN)/python -m studies.$*

bench: .venv/dev.stamp .venv-dynamax/stamp
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[dev]"
	touch $@

.venv-dynamax/stamp:
	$(PYTHON) -m venv .venv-dynamax
	.venv-dynamax/bin/python -m pip install -q "dynamax>=1.0,<2"
	touch $@
