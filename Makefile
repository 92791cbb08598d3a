# Each target first installs whatever is missing into .venv.
PYTHON ?= python3
PROFILE ?= quick
BIN := .venv/bin
NOTEBOOKS := $(sort $(wildcard notebooks/*.ipynb))
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: setup lab run test lint
setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

lab: setup
	$(BIN)/jupyter lab notebooks

run: setup
	mkdir -p executed
	for notebook in $(NOTEBOOKS); do \
		$(BIN)/papermill $$notebook executed/$$(basename $$notebook) -p profile $(PROFILE) || exit 1; \
	done

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# nbval reruns what papermill executed, so the second pass reuses the stored data and models.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
	scratch=$$(mktemp -d) && trap 'rm -rf $$scratch' EXIT && export PDETEXT_HOME=$$scratch OMP_NUM_THREADS=1 && \
	basename -a $(NOTEBOOKS) | xargs -P 2 -I {} \
		$(BIN)/papermill notebooks/{} $$scratch/{} -p profile smoke --no-progress-bar && \
	$(BIN)/pytest --nbval-lax --numprocesses 2 --dist loadscope $$scratch/*.ipynb
