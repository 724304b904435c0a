PYTHON ?= python3
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)

PYTEST := $(VENV)/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: example test test-all lint bench setup

example: setup
	$(VENV)/bin/reportgen run configs/forest.yaml -o reports/forest.pdf -o reports/forest.html

test: setup $(VENV)/.test
	$(PYTEST) -m "not slow" --hypothesis-profile quick

test-all: setup $(VENV)/.test
	$(PYTEST)

lint: $(VENV)/.test $(VENV)/.lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

bench: setup $(VENV)/.test
	$(VENV)/bin/python -m compileall -q reportgen
	$(VENV)/bin/python -m tests.benchmarks.reading
	$(VENV)/bin/python -m tests.benchmarks.features
	$(VENV)/bin/python -m tests.benchmarks.scaling
	$(VENV)/bin/python tests/benchmarks/compare.py; first=$$?; \
		$(VENV)/bin/python tests/benchmarks/models.py; second=$$?; \
		$(VENV)/bin/python tests/benchmarks/designs.py && exit $$((first || second))

setup: $(VENV)/.installed
	$(VENV)/bin/python .ci/install_pango.py

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.installed
	$(VENV)/bin/pip install --quiet --editable ".[$*]"
	touch $@
