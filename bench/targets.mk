# All need Linux and two cores. `make bench ARGS=--help` lists the ways to narrow a run.
.PHONY: bench bench-features bench-growth bench-bad-hour

bench: $(DEV) fastest
	@$(BIN)/python -m bench.cost $(ARGS)

bench-features: $(DEV) fastest
	@$(BIN)/python -m bench.features $(ARGS)

bench-growth: $(DEV) fastest
	@$(BIN)/python -m bench.growth $(ARGS)

bench-bad-hour: $(DEV) fastest
	@$(BIN)/python -m bench.bad_hour $(ARGS)
