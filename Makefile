# Needs only make and Python 3.11 or later. To choose one: make test PYTHON=python3.13
PYTHON ?= python3
BIN := .venv/bin
EXAMPLE := examples/pumps/model.bug --data examples/pumps/data.R

.PHONY: demo test lint

demo: .venv/has-package
	$(BIN)/gibbous explain $(EXAMPLE)
	$(BIN)/gibbous run $(EXAMPLE) --seed 1

test: .venv/has-tools
	$(BIN)/pytest -n 2

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-package: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/has-tools: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/has-package
