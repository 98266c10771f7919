.PHONY: test-store

# The tests of the store, limits and resuming, on real Valkey too. VALKEY_SERVER=redis-server tries Redis.
VALKEY_SERVER ?= $(abspath .cache/valkey/bin/valkey-server)
test-store: $(DEV) $(filter %/.cache/valkey/bin/valkey-server,$(VALKEY_SERVER))
	VALKEY_SERVER=$(VALKEY_SERVER) $(BIN)/pytest -q -rP --show-capture=stdout \
		tests/store tests/accounting tests/resume $(ARGS)

%/.cache/valkey/bin/valkey-server:
	$(if $(shell command -v micromamba),,$(error make test-store needs micromamba on PATH, or VALKEY_SERVER))
	micromamba create -qy --override-channels -c conda-forge -p $*/.cache/valkey valkey-server=9.1.0
