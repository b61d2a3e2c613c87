PYTHON ?= python3
PADDLE ?= cpu
# The first of these programs that is on PATH.
CONDA ?= $(firstword $(foreach program,micromamba mamba conda,$(shell command -v $(program))))
# How many tests run at the same time. Each test may start workers of its own.
JOBS ?= 2
# A command that runs a Windows Python, for example through Wine. CONTRIBUTING.md says what that Python needs.
WINDOWS_PYTHON_COMMAND ?= $(shell command -v windows-python)

BIN := .venv/bin
PYTEST := -m pytest -q --numprocesses $(JOBS) --dist loadfile
QUICK := not slow and not needs_torch
TEST_TOOLS := hypothesis psutil pytest pytest-xdist python-bidi
# What PaddleOCR's data code needs besides our own dependencies. Later albumentations refuse the lowest OpenCV.
LOWEST_ORACLE_LIBRARIES := albumentations==1.3.1 imagesize scikit-image

.PHONY: demo test test-all test-slow test-paddleocr test-lowest test-torch test-windows lint setup environments

demo: setup
	$(BIN)/python tools/train.py -c configs/rec_ctc.yml

# The quick suite. It needs no data but what it generates.
test: lint .peers/installed .envs/s3/installed
	$(BIN)/python $(PYTEST) -m "$(QUICK)"

test-all: test test-slow test-paddleocr test-lowest test-torch test-windows

test-slow: .venv/dev .peers/installed .envs/s3/installed .envs/shard-readers/installed
	$(BIN)/python $(PYTEST) -m slow

# With PYTHONMALLOC=debug, a library that damages the heap crashes at once. Without it, the crash comes only sometimes.
test-paddleocr: .envs/paddleocr/installed .peers/installed .envs/s3/installed
	PYTHONMALLOC=debug .envs/paddleocr/bin/python $(PYTEST) -m "$(QUICK)" --oracle-in-this-environment

# albumentations 2 needs a newer OpenCV. So the comparisons that depend on it are left to the other two environments.
test-lowest: .envs/lowest/installed .peers/installed .envs/s3/installed
	.envs/lowest/bin/python $(PYTEST) -m "$(QUICK) and not needs_albumentations_2" --oracle-in-this-environment

test-torch: .envs/torch/installed
	.envs/torch/bin/python $(PYTEST) -m "not needs_paddle" tests/adapters/test_frameworks.py

# Wine's Python works only if its three standard streams are pipes.
test-windows: SHELL := bash
test-windows:
ifeq ($(strip $(WINDOWS_PYTHON_COMMAND)),)
	@echo "test-windows is skipped: set WINDOWS_PYTHON_COMMAND, or put windows-python on PATH."
else
	set -o pipefail; true | $(WINDOWS_PYTHON_COMMAND) -m pytest -q -m windows_check \
		tests/loader/test_spawn.py tests/loader/test_faults.py tests/commands/test_code_pages.py 2>&1 | cat
endif

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/$(PADDLE)

environments: .envs/paddleocr/installed .envs/lowest/installed .envs/torch/installed

.venv/$(PADDLE): setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e ".[$(PADDLE)]"
	touch $@

.venv/dev: .venv/$(PADDLE)
	$(BIN)/pip install --quiet -e ".[formula,onnx,parquet,s3,dev]"
	touch $@

# PaddleOCR, which the parity tests compare with.
.peers/installed: benchmarks/peers.py | .venv/dev
	$(BIN)/python -m benchmarks.peers
	touch $@

# The library versions that PaddleOCR's users have.
.envs/paddleocr/installed: setup.py tests/requirements-paddleocr.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -r tests/requirements-paddleocr.txt -e ".[formula,onnx,parquet,s3]" $(TEST_TOOLS)
	touch $@

# The S3 server that the tests of object storage start.
.envs/s3/installed:
	$(if $(CONDA),,$(error The S3 server for the tests needs micromamba, mamba or conda on PATH))
	"$(CONDA)" create --yes --quiet --prefix "$(CURDIR)/.envs/s3" --override-channels --channel conda-forge \
		seaweedfs=4.18
	touch $@

# The libraries that must be able to read our shards.
.envs/shard-readers/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet datasets==5.2.0 webdataset==1.0.2 pillow
	touch $@

# PyTorch, and no Paddle.
.envs/torch/installed: setup.py
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet torch==2.13.0 -e ".[torch]" $(TEST_TOOLS)
	touch $@

# conda's Python 3.10, and the lowest version that setup.py allows of each dependency.
.envs/lowest/installed: setup.py tests/lowest_versions.py | .envs/lowest/bin/python
	$(@D)/bin/python tests/lowest_versions.py > $(@D)/constraints.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/constraints.txt -e ".[cpu,formula,onnx,parquet,s3]" \
		$(TEST_TOOLS) $(LOWEST_ORACLE_LIBRARIES)
	touch $@

.envs/lowest/bin/python:
	$(if $(CONDA),,$(error This environment needs micromamba, mamba or conda on PATH))
	"$(CONDA)" create --yes --quiet --prefix "$(CURDIR)/.envs/lowest" --override-channels --channel conda-forge \
		python=3.10 pip
