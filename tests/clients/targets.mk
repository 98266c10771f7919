# `make test-clients`: real clients, at pinned versions, through the gateway to scripted upstreams.
#
# To renew the locks, in this folder (these flags keep registry addresses out of them):
#   uv pip compile --universal --python-version 3.11 --no-header --no-annotate --upgrade requirements.in -o requirements.txt
#   npm install --package-lock-only --omit-lockfile-registry-resolved    # after editing package.json
CLIENTS := .cache/clients
CLIENTS_PATH := PATH="$(abspath $(CLIENTS)/node/bin):$$PATH"

.PHONY: test-clients

test-clients: $(DEV) $(CLIENTS)/python/.installed $(CLIENTS)/js/.installed
	$(BIN)/pytest -q tests/clients $(ARGS)

$(CLIENTS)/python/.installed: tests/clients/requirements.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install -q -r $<
	touch $@

$(CLIENTS)/js/.installed: tests/clients/package.json tests/clients/package-lock.json | $(CLIENTS)/node/bin/node
	mkdir -p $(@D)
	cp $^ $(@D)
	$(CLIENTS_PATH) npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund --no-update-notifier
	$(CLIENTS_PATH) node $(@D)/node_modules/@anthropic-ai/claude-code/install.cjs
	touch $@

# The machine's Node.js if it is 22 or newer, or else conda-forge's.
$(CLIENTS)/node/bin/node:
	@if node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; then \
		mkdir -p $(@D) && ln -sf "$$(node -p process.execPath)" $@; \
	elif command -v micromamba >/dev/null; then \
		micromamba create -qy --override-channels -c conda-forge -p $(abspath $(CLIENTS)/node) nodejs=22.22.3; \
	else \
		echo "make test-clients needs Node.js 22 or newer on PATH, or micromamba to install it." >&2; exit 1; \
	fi
