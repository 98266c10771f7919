.PHONY: test-browser

# Needs Chromium or Chrome on PATH, or its path in CHROMIUM.
test-browser: $(DEV) .cache/browser/.installed
	PYTHONPATH=.cache/browser $(BIN)/pytest -q tests/browser $(ARGS)

.cache/browser/.installed: tests/browser/requirements.txt | $(RUNTIME)
	rm -rf $(@D)
	$(BIN)/pip install -q --no-deps --target $(@D) -r $<
	touch $@
