.PHONY: test-soak

# 20,000 requests through one gateway, or as many as REQUESTS says, and a hundred reloads under open streams.
# A quarter as many resumable answers go through each store. VALKEY_SERVER=valkey-server adds Valkey.
test-soak: $(DEV)
	$(BIN)/pytest -q -rP --show-capture=stdout tests/soak $(ARGS)
