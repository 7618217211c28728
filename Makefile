# Each target installs what it needs into .venv. Example: make train GAME=Pong ARGS="--minutes 30"
PYTHON ?= python3
# A game that is named gets the agent ngu. An --agent in ARGS overrides either.
GAME ?= MontezumaRevenge --agent agent57
BIN := .venv/bin

.PHONY: install train demo test test-cluster gpu-check lint docs

install: .venv/installed

train: .venv/installed
	$(BIN)/ngu train $(GAME) $(ARGS)

# Learns to search a small maze that has no reward, and draws the path before and after.
demo: .venv/installed
	$(BIN)/ngu train DiscoMaze --env-arg size=11 --frames 1M --run-dir runs/demo $(ARGS)
	$(BIN)/ngu draw runs/demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(ARGS)

test-cluster: .venv/installed-dev
	$(BIN)/pytest -m cluster $(ARGS)

# Takes about five minutes on an H100. Without a GPU it fails.
gpu-check: .venv/installed
	$(BIN)/ngu gpu-check $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python -m ngu.config.explain >docs/settings.md

# torch goes in first, at the version that the project is tested with.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
