PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: install demo lint kernels test test-bounds docs clean

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/reprise demo $(ARGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Compiled once, and not by each of the tests' processes.
kernels: install
	$(BIN)/python -m stream_app.agents.warm_up

# The tests on Kafka mostly wait, so three run at a time even on two cores.
test: install
	$(MAKE) --jobs 2 lint kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

# An index out of bounds then raises an error, where a kernel would read or write other memory.
test-bounds: install
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest tests/core tests/events tests/strategies tests/engine $(ARGS)

docs: install
	$(BIN)/python -m docs.settings_page

clean:
	rm -rf .venv build dist
