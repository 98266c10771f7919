PYTHON ?= python3
BIN := .venv/bin
RUNTIME := .venv/.runtime
DEV := .venv/.dev

# The compiled build has an environment of its own, which borrows the libraries of .venv. Its stamp is named
# after the checksum of the sources, so a build of other sources is never taken for it.
COMPILED := .venv/compiled
CHECKSUM := $(shell find app adapters pyproject.toml hatch_build.py -type f ! -name '*.pyc' ! -name '.*' \
	-exec cksum {} + | LC_ALL=C sort | cksum)
BUILT := $(COMPILED)/.built-$(firstword $(CHECKSUM))
SITE_PACKAGES = -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
HEADER = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h
COMPILE ?= $(if $(and $(shell command -v cc),$(wildcard $(HEADER))),yes,no)

.PHONY: run compiled fastest test test-compiled lint format lock

run: fastest
	$(BIN)/ssegate serve $(if $(wildcard config.toml),--config config.toml)

compiled: $(BUILT)

# The compiled build where it can be made, and else the sources.
fastest: $(RUNTIME)
	@[ $(COMPILE) = no ] || $(MAKE) -s compiled >&2 || echo "Compiling failed, so the sources run." >&2

test: $(DEV)
	$(BIN)/pytest -q -n 3
	@[ $(COMPILE) = no ] || $(MAKE) -s test-compiled ARGS=tests/compiled

COMPILED_PYTEST := $(COMPILED)/bin/python -P -m pytest -q -o pythonpath=
test-compiled: $(DEV) $(BUILT)
	$(COMPILED_PYTEST) $(or $(ARGS),tests/compiled)
	$(if $(ARGS),,$(COMPILED_PYTEST) -n 3)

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

$(RUNTIME): pyproject.toml requirements.txt scripts/ssegate
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt -e .
	install scripts/ssegate $(BIN)
	touch $@

$(DEV): $(RUNTIME) requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

# The checkout comes last on its path, where it supplies `tests` and hides none of the build.
$(BUILT): | $(RUNTIME)
	@echo "Compiling the hot modules, which takes a minute or two. COMPILE=no does without."
	$(BIN)/python -m venv --clear --without-pip $(COMPILED)
	HATCH_BUILD_HOOKS_ENABLE=true $(BIN)/pip wheel -q --no-deps --wheel-dir $(COMPILED) .
	$(BIN)/pip --python $(COMPILED)/bin/python install -q --no-deps $(COMPILED)/*.whl
	{ $(BIN)/python $(SITE_PACKAGES); pwd; } > "$$($(COMPILED)/bin/python $(SITE_PACKAGES))/borrowed.pth"
	touch $@

# Checks that need more than Python keep their targets beside their code.
include $(wildcard tests/*/targets.mk bench/targets.mk)
