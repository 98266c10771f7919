PYTHON ?= python3
BIN := .venv/bin
RUNTIME := .venv/.runtime
DEV := .venv/.dev

.PHONY: run demo test lint format lock

run: $(RUNTIME)
	$(BIN)/ssegate serve $(if $(wildcard config.toml),--config config.toml)

demo: $(RUNTIME)
	@$(BIN)/ssegate demo

test: $(RUNTIME)

lint: $(DEV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

format: $(DEV)
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# Pins stay as they are unless pyproject.toml rules them out; `make lock UPGRADE=--upgrade` moves them.
LOCK = $(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate $(UPGRADE)
lock: $(RUNTIME)
	$(BIN)/pip install -q uv
	$(LOCK) --all-extras pyproject.toml -o requirements.txt
	$(LOCK) --all-extras pyproject.toml --group dev -c requirements.txt -o requirements-dev.txt

$(RUNTIME): pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt -e .
	touch $@

$(DEV): $(RUNTIME) requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

# Checks that need more than Python keep their targets beside their code.
include $(wildcard tests/*/targets.mk bench/targets.mk)
