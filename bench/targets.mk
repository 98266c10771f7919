# Both need Linux and two cores. `make bench ARGS=--help` lists the ways to narrow a run.
.PHONY: bench bench-growth

bench: $(DEV)
	@$(BIN)/python -m bench.cost $(ARGS)

bench-growth: $(DEV)
	@$(BIN)/python -m bench.growth $(ARGS)
