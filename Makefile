PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
LOWEST := .venv/lowest
PYTEST := $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder
# Tests start many processes, each of which would otherwise parse every library again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-all lowest lint install

run: .venv/.installed
	$(BIN)/bandwise run

test: .venv/.installed-dev
	$(PYTEST) -m "not slow" --ignore tests/libraries

test-all: .venv/.installed-dev
	$(PYTEST)

# A few tests of every library, each at the lowest version that pyproject.toml allows.
# They run without bounds checks, as users do.
lowest: .venv/.installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct -e . -r pyproject.toml \
		--extra bounds --extra cluster --extra deploy --extra pandas
	$(BIN)/uv pip install --quiet --python $(LOWEST) -c constraints.txt hypothesis pytest xlsxwriter
	NUMBA_BOUNDSCHECK=0 $(LOWEST)/bin/pytest -p no:cacheprovider \
		tests/libraries tests/traffic tests/compiled/test_jit.py -k "not test_jit or zeroed"

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -c constraints.txt -e ".[dev]"
	touch $@ .venv/.installed
