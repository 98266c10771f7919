.PHONY: test-store valkey-server

# The tests of the store, limits, resuming, conversations and keys, on real Valkey too.
# VALKEY_SERVER=redis-server tries Redis.
VALKEY_SERVER ?= $(abspath .cache/valkey/bin/valkey-server)
test-store: $(DEV) valkey-server
	VALKEY_SERVER=$(VALKEY_SERVER) $(BIN)/pytest -q -rP --show-capture=stdout \
		tests/store tests/accounting tests/resume tests/conversations tests/admin $(ARGS)

valkey-server: $(filter %/.cache/valkey/bin/valkey-server,$(VALKEY_SERVER))

%/.cache/valkey/bin/valkey-server:
	$(if $(shell command -v micromamba),,$(error this target needs micromamba on PATH, or VALKEY_SERVER))
	micromamba create -qy --override-channels -c conda-forge -p $*/.cache/valkey valkey-server=9.1.0
