PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml setup.py $(wildcard src/stethos/runtime/*/*.[ch])

.PHONY: demo test lint bench setup clean

# The example flights have faults in them, so exit status 1 is the expected one.
demo: $(VENV)/.demo
	$(BIN)/python examples/uas/generate.py build/flight.csv
	$(BIN)/stethos monitor examples/uas/uas.stx build/flight.csv --explain 1; test $$? -eq 1
	$(BIN)/python examples/health/generate.py altimeter laser build/altimeter.csv
	$(BIN)/stethos monitor examples/health/altimeter.stx build/altimeter.csv --explain 1 \
		--report build/altimeter.html; test $$? -eq 1
	@echo "The report is build/altimeter.html"

test: setup
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit; done

setup: $(VENV)/.dev

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: EXTRAS = .
$(VENV)/.dev: EXTRAS = .[all,dev]
$(VENV)/.bench: EXTRAS = .[all,bench]
$(VENV)/.demo $(VENV)/.dev $(VENV)/.bench: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '$(EXTRAS)'
	$(BIN)/python -m compileall -q src
	touch $@

clean:
	rm -rf $(VENV) build src/*.egg-info src/stethos/runtime/*.so
