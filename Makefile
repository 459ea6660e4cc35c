# PROFILE=sample chooses a profile. `make repro` writes it, and any TARGETS, into params.yaml.
# For `make check`, TARGETS names the datasets whose runs are checked.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
NEW_ENOUGH := import sys; sys.version_info >= (3, 11) or sys.exit(1)

STAGE = $(BIN)/python -m stages
OF_PROFILE = $(if $(PROFILE),--profile "$(PROFILE)")

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: repro repeat report setup fetch test test-slow lint check bench peers lock

repro: setup
ifneq ($(PROFILE)$(TARGETS),)
	@$(STAGE) select $(TARGETS) $(OF_PROFILE)
endif
	@[ -e .git ] || $(BIN)/dvc config --local core.no_scm true
	$(BIN)/dvc repro

repeat: setup
	$(STAGE) repeat $(OF_PROFILE) --seed $(or $(SEED),$(error name the repeat, as in SEED=101))

report: setup
	$(STAGE) report $(OF_PROFILE)

setup: $(READY)

$(READY): requirements.lock pyproject.toml
	@$(PYTHON) -c '$(NEW_ENOUGH)' || $(BIN)/python -c '$(NEW_ENOUGH)' 2>/dev/null \
		|| { echo "fairpipe needs Python 3.11 or later. Name one, as in make setup PYTHON=python3.11" >&2; exit 1; }
	$(BIN)/python -c '$(NEW_ENOUGH); import pip' 2>/dev/null || $(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --requirement requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

fetch: setup
	$(STAGE) fetch $(OF_PROFILE)

test: setup
	$(BIN)/python -m pytest --quiet -n auto --maxprocesses 4 -m "not slow"

test-slow: setup
	$(BIN)/python -m pytest --quiet -n auto --maxprocesses 4 -m slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: setup
	$(BIN)/python -m checks $(PROFILE) --datasets $(TARGETS)

bench: setup
	$(BIN)/python -m benchmarks $(ONLY)

peers: setup
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --no-build-isolation --editable ".[peers]"
	$(BIN)/python -m benchmarks.peers

# Pins the newest releases that pyproject.toml allows, with torch kept where it is.
lock:
	$(PYTHON) -m venv --clear .venv-lock
	.venv-lock/bin/python -m pip install --quiet $$(grep ^torch== requirements.lock) ".[pipeline,dask,dev]"
	.venv-lock/bin/python -m pip freeze --exclude fairpipe-nlp \
		| grep -Ev '^(nvidia-|cuda-|triton)' | sed 's/+cpu$$//' > requirements.lock
	rm -r .venv-lock
