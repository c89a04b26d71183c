PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# A worker takes whole files, so that a file's servers start once.
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
# Done first, or every process of the tests would compile the same kernels.
COMPILE := $(BIN)/python -c 'from app.kernels import compile_once; compile_once()'

.PHONY: serve test test-all lint format bounds drill bench constraints clean

serve: $(VENV)/.with-postgres,onnx
	$(BIN)/ensembled serve $(ARGS)

test: $(VENV)/.with-dev
	$(COMPILE)
	$(PYTEST) -m 'not slow' $(ARGS)

# Also the slow tests: the fault drills, the cluster, and the service on PostgreSQL.
test-all: $(VENV)/.with-dev
	$(COMPILE)
	$(PYTEST) $(ARGS)

lint: $(VENV)/.with-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.with-dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# Kernels do not check their indices. This compiles a set that does, and tests that.
bounds: $(VENV)/.with-dev
	NUMBA_BOUNDSCHECK=1 $(COMPILE)
	NUMBA_BOUNDSCHECK=1 $(PYTEST) -W error::pytest.PytestUnraisableExceptionWarning -m 'not slow' tests/core

# The fault drills at full length. `make test-all` runs their short forms.
drill: $(VENV)/.with-dev
	$(COMPILE)
	$(BIN)/pytest tests/drills --full-drills -raP --numprocesses 2 -k test_kills $(ARGS)
	$(PYTEST) tests/drills --full-drills -raP -k 'not test_kills' $(ARGS)

bench: $(VENV)/.with-bench
	$(BIN)/python -m benchmarks $(ARGS)

constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt $(ARGS)

clean:
	rm -rf $(VENV)

$(VENV)/.with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --disable-pip-version-check --quiet -c constraints.txt -e '.[$*]'
	touch '$@'

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --disable-pip-version-check --quiet uv

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "ensembled needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
