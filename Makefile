PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# The protos of the oldest supported Kubeflow, with which a test parses every pipeline.
OLDEST_KFP := kfp-pipeline-spec==2.15.0 kfp-kubernetes==2.15.0

.PHONY: run test test-cluster test-gpu test-slow bench images install lint format docs lock

run: $(INSTALLED)
	@$(BIN)/fmixbert run $(if $(DATA),"$$DATA") $(ARGS)

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Takes HOST, PROFILE, and in OPTIONS any settings that the cluster needs. See docs/cluster-runs.md.
test-cluster: $(INSTALLED)
	@test -n "$$HOST" -a -f "$$PROFILE" || { echo "Name the cluster: make test-cluster HOST=URL PROFILE=FILE" >&2; exit 2; }
	$(BIN)/pytest --confcutdir tests/cluster --numprocesses 2 --dist loadfile --verbose tests/cluster $(ARGS)

# Installs nothing, and needs neither MLflow, kfp, boto3 nor a network. docs/cluster-runs.md lists its packages.
test-gpu: export PYTHONPATH := src:$(PYTHONPATH)
test-gpu:
	OMP_NUM_THREADS=1 $(PYTHON) -m pytest --numprocesses auto --maxprocesses 8 tests/model tests/methods tests/training
	$(PYTHON) -m benchmarks.speed.gpu $(ARGS)

# Builds the CPU image, among other things. docs/cluster.md lists what it needs.
test-slow: $(INSTALLED)
	SLOW_TESTS=1 $(BIN)/pytest tests/infra

# DATA is the folder with the review sets that docs/benchmarks.md lists. Hours; the quality part resumes.
bench: export FMIXBERT_HOME := build/bench
bench: $(INSTALLED)
	@test -d "$$DATA" || { echo "Name the folder with the review sets: make bench DATA=folder" >&2; exit 2; }
	$(BIN)/pip install -qq --constraint requirements.lock --editable '.[bench]'
	$(BIN)/python -m benchmarks.quality "$$DATA"
	$(BIN)/python -m benchmarks.speed.time_to_quality "$$DATA"
	$(BIN)/fmixbert run "$$DATA/clothing.csv.zip"
	$(BIN)/python -m benchmarks.speed.scoring "$$DATA" clothing
	$(BIN)/python -m benchmarks.speed.interfaces "$$DATA" clothing

# Takes REGISTRY, TAG, DEVICES, BUILDER and PUSH=1.
images:
	@infra/build-images $(ARGS)

install: $(INSTALLED)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(INSTALLED)
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

docs: $(INSTALLED)
	$(BIN)/python docs/settings_page.py

$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 15) or sys.exit("Python 3.11 to 3.14 is needed: make PYTHON=python3.11 ...")'
	@$(PYTHON) -c 'import platform as p, sys; v, _, chip = p.mac_ver(); p.system() == "Linux" or chip == "arm64" and int(v.split(".")[0]) >= 14 or sys.exit("fmixbert needs Linux (on Windows, WSL), or macOS 14 or later on Apple silicon.")'
	@echo "Installing into .venv; this takes a few minutes, once." >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install -qq --requirement requirements.lock --editable '.[dev]' >&2
	@$(BIN)/pip install -qq --no-deps --upgrade --target .venv/oldest-kfp $(OLDEST_KFP) >&2
	@touch $@

# Moves every pin to the newest release that pyproject.toml allows, except torch's.
lock:
	$(PYTHON) -m venv --clear build/lock
	build/lock/bin/pip install -qq $$(grep '^torch==' requirements.lock) '.[dev]'
	build/lock/bin/pip freeze --exclude fmixbert | sed 's/+cpu$$//' | grep -vE '^(nvidia|cuda|triton)' > requirements.lock
