PYTHON ?= python3
PADDLE ?= cpu
BIN := .venv/bin

.PHONY: demo test lint setup

demo: setup
	$(BIN)/python tools/train.py -c configs/rec_ctc.yml

test: lint .peers/installed
	$(BIN)/python -m pytest -q

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: .venv/$(PADDLE)

.venv/$(PADDLE): setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e ".[$(PADDLE)]"
	touch $@

.venv/dev: .venv/$(PADDLE)
	$(BIN)/pip install --quiet -e ".[all,dev]"
	touch $@

# PaddleOCR, which the parity tests compare with.
.peers/installed: benchmarks/peers.py | .venv/dev
	$(BIN)/python -m benchmarks.peers
	touch $@
