PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml setup.py $(wildcard src/stethos/runtime/*/*.[ch])

.PHONY: demo test lint docs bench setup clean

# The example flight crashed, so exit status 1 is the expected one.
demo: $(VENV)/.demo
	mkdir -p build
	$(BIN)/stethos check examples/tutorial/flight.bin --report build/flight.html; test $$? -eq 1
	@echo "The report is build/flight.html"

test: setup
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site . build/site
	@echo "The site is build/site/docs/site/index.html"

bench: $(VENV)/.bench
	for script in benchmarks/bench_*.py; do $(BIN)/python $$script || exit; done

setup: $(VENV)/.dev

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: EXTRAS = .
$(VENV)/.dev: EXTRAS = .[all,dev]
$(VENV)/.docs: EXTRAS = .[docs]
$(VENV)/.bench: EXTRAS = .[all,bench]
$(VENV)/.demo $(VENV)/.dev $(VENV)/.docs $(VENV)/.bench: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '$(EXTRAS)'
	$(BIN)/python -m compileall -q src
	touch $@

clean:
	rm -rf $(VENV) build src/*.egg-info src/stethos/runtime/*.so
