# Every target sets up .venv by itself. Choose the interpreter with: make PYTHON=python3.12 test
PYTHON ?= python3
BIN := .venv/bin
# The newest Python that the dependencies support, and which tests to run.
NEWEST ?= 3.15
TESTS ?= --numprocesses=auto --maxprocesses=4 --dist=loadfile
UV ?= uv

.PHONY: demo test test-all test-lowest test-newest lint bench

demo: .venv/installed
	$(BIN)/interplay demo

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -m 'not slow' $(TESTS)

test-all: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest $(TESTS)

# These two need uv. The tests' own tools have no lower bounds, so they are fitted around the lowest versions.
# Those use what their own, newer dependencies deprecate.
test-lowest:
	$(UV) venv --quiet --clear --python 3.11 .venv-lowest
	$(UV) pip install --quiet --python .venv-lowest --resolution lowest-direct --editable '.[all]'
	$(UV) pip freeze --quiet --python .venv-lowest --exclude-editable > .venv-lowest/versions.txt
	$(UV) pip install --quiet --python .venv-lowest --constraints .venv-lowest/versions.txt --editable '.[test]'
	OMP_NUM_THREADS=1 NUMBA_CACHE_DIR=$(CURDIR)/.venv-lowest/kernels \
		.venv-lowest/bin/python -m pytest -W ignore::DeprecationWarning $(TESTS)

test-newest:
	$(UV) venv --quiet --clear --python $(NEWEST) .venv-newest
	$(UV) pip install --quiet --python .venv-newest --editable '.[test]'
	OMP_NUM_THREADS=1 .venv-newest/bin/python -m pytest $(TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# PLINK joins in if plink1.9 is on the PATH. With DATA=FOLDER, the command is timed on adult too.
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.kernels
	$(BIN)/python -m benchmarks.parallel
	$(if $(DATA),$(BIN)/python -m benchmarks.startup $(DATA))

# pip, not python, marks a finished environment: venv can fail halfway and leave python behind.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "interplay needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml $(BIN)/pip
	$(BIN)/python -m pip install --disable-pip-version-check --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml $(BIN)/pip
	$(BIN)/python -m pip install --disable-pip-version-check --quiet --no-compile --editable '.[dev]'
	@touch $@ .venv/installed
