# `make test-oracles`: the grammars for leaked calls, against model makers' encoders and others' parsers.
#
# To renew the lock, in this folder:
#   uv pip compile --universal --python-version 3.11 --no-header --no-annotate --upgrade requirements.in -o requirements.txt
.PHONY: test-oracles

test-oracles: $(DEV) .cache/oracles/.installed
	PYTHONPATH=.cache/oracles $(BIN)/pytest -q -p no:canitoolcall tests/oracles $(ARGS)

# Only the parsers of mlx-lm are loaded, as single files, so it needs none of its dependencies.
.cache/oracles/.installed: tests/oracles/requirements.txt | $(RUNTIME)
	rm -rf $(@D)
	$(BIN)/pip install -q --no-deps --target $(@D) -r $< mlx-lm==0.32.2
	touch $@
