# The fastest Python on the PATH that runs. It is chosen when .venv is made, so remove that to choose again.
PYTHON ?= $(shell for each in python3.14 python3.13 python3.12 python3; do \
	$$each -c 'import ensurepip' >/dev/null 2>&1 && break; done; echo $$each)
BIN := .venv/bin
RUNTIME := .venv/.runtime
DEV := .venv/.dev

.PHONY: run demo test lint format lock

run: $(RUNTIME)
	$(BIN)/ssegate serve $(if $(wildcard config.toml),--config config.toml)

demo: $(RUNTIME)
	@$(BIN)/ssegate demo

test: $(DEV)
	$(BIN)/pytest -q -n 3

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
	[ -x $(BIN)/pip ] || $(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -q -r requirements.txt -e .
	touch $@

$(DEV): $(RUNTIME) requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

# Checks that need more than Python keep their targets beside their code.
include $(wildcard tests/*/targets.mk bench/targets.mk)
