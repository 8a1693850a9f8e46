PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint infra/constraints.txt

.PHONY: demo test setup lint bench reports

demo: setup
	$(BIN)/tabsra demo

test: setup lint
	infra/system-packages.sh tests
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

setup: .venv/.installed
	infra/system-packages.sh pdf

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(PIP) --editable '.[bench]'
	$(BIN)/python -m benchmarks $(ARGS)

# Renew the demo's card, and the README's picture of its first page.
reports: setup
	rm -rf .cache/demo && $(BIN)/tabsra demo .cache/demo
	install -m 644 .cache/demo/*-store/versions/1/card.pdf reports/demo-card.pdf
	pdftoppm -png -r 90 -singlefile reports/demo-card.pdf reports/demo-card

.venv/.installed: pyproject.toml infra/constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	touch $@
