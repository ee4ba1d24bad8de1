# Each target sets up .venv first. Choose the interpreter with `make PYTHON=python3.13 ...`.
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$python && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# The tests start dozens of processes, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint bench openapi dump constraints

run: .venv/.run
	$(BIN)/truerisk serve $(ARGS)

# One thread for linear algebra, as in the service's own processes.
test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

# The API's description, after any change to a route, a request, a result or an example.
openapi: .venv/.run
	$(BIN)/truerisk openapi > openapi/openapi.json

# The stored data that tests/store/test_dumps.py reads back, after a change to the storage format.
dump: .venv/.dev
	$(BIN)/python -m tests.store.dump

# Pins the newest versions that pyproject.toml allows, for every platform and every Python from 3.11.
constraints: $(BIN)/pip
	$(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --upgrade --python-version 3.11 \
		--no-annotate --custom-compile-command 'make constraints' --output-file constraints.txt

$(BIN)/pip:
	$(if $(PYTHON),,$(error truerisk needs Python 3.11 or later; name it with PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --constraint constraints.txt --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --constraint constraints.txt --editable '.[test,lint,bench]'
	@touch .venv/.run $@
