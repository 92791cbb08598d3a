# Each target first installs whatever is missing into .venv.
VERSION := $(shell cat .python-version)
PYTHON ?= $(VERSION)
PROFILE ?= quick
BIN := .venv/bin
UV := $(shell uv --version >/dev/null 2>&1 && echo uv || echo .uv/bin/uv)
NOTEBOOKS := $(sort $(wildcard notebooks/*.ipynb))
export PATH := $(CURDIR)/$(BIN):$(PATH)

# pip says where it lives, so this fails if .venv is missing, broken, copied from elsewhere or of another Python.
VENV_IS_SOUND = $(BIN)/pip --version 2>/dev/null | grep -qF "$(CURDIR)/.venv/lib/python$(VERSION)/"

.PHONY: setup venv lab run test lint

# pip does the installing, so that its settings for mirrors and certificates apply.
setup:
	@$(VENV_IS_SOUND) || $(MAKE) --no-print-directory venv
	@test .venv/installed -nt pyproject.toml && $(BIN)/pip check >/dev/null || { \
		echo "Installing the libraries into .venv, which takes a few minutes."; \
		$(BIN)/pip install --quiet --editable ".[dev]" && touch .venv/installed; }

# uv finds or fetches Python. It is installed from /, since here a pyenv shim may fail on .python-version.
venv:
	rm -rf .venv
	@$(UV) --version >/dev/null 2>&1 || { \
		(cd / && python3 -m venv --clear "$(CURDIR)/.uv") && .uv/bin/python -m pip install --quiet uv; }
	@$(UV) venv --quiet --python "$(PYTHON)" .venv
	@$(BIN)/python -m ensurepip --default-pip >/dev/null
	@$(VENV_IS_SOUND) || { echo "PYTHON=$(PYTHON) is not Python $(VERSION). Leave PYTHON out." >&2; exit 1; }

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
