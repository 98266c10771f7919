# To renew the lock, in this folder:
#   uv pip compile --universal --python-version 3.11 --no-header --no-annotate --upgrade requirements.in -o requirements.txt
.PHONY: test-browser

# Needs Chromium or Chrome on PATH, or its path in CHROMIUM.
test-browser: $(DEV) .cache/browser/.installed
	PYTHONPATH=.cache/browser $(BIN)/pytest -q tests/browser $(ARGS)

.cache/browser/.installed: tests/browser/requirements.txt | $(RUNTIME)
	rm -rf $(@D)
	$(BIN)/pip install -q --no-deps --target $(@D) -r $<
	touch $@
