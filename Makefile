PYTHON ?= python3
EXPERIMENT ?= reacher_ppo
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install train lint check test docs benchmark

install: $(INSTALLED)

$(INSTALLED): setup.py pyproject.toml constraints.txt $(wildcard dt_rl_msgs/*/* launch/*.py)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@

train: install
	$(BIN)/dt-rl train $(EXPERIMENT) $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

check: lint
	$(BIN)/pytest --quiet test/core test/agent/test_rules.py test/env/test_cycle.py test/env/test_pacing.py

test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadgroup $(ARGS)

docs: install
	$(BIN)/python -m dt_rl.reference > docs/settings.md

benchmark: install
	$(BIN)/python benchmarks/ppo_speed.py
	$(BIN)/python benchmarks/sac_speed.py
	$(BIN)/python benchmarks/control_tick.py
	$(BIN)/python benchmarks/memory.py
	$(BIN)/python benchmarks/studies.py
