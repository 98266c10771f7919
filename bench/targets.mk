# All need Linux and two cores. `make bench ARGS=--help` lists the ways to narrow a run.
.PHONY: bench bench-features bench-growth bench-bad-hour bench-reports

bench: $(DEV)
	@$(BIN)/python -m bench.cost $(ARGS)

bench-features: $(DEV)
	@$(BIN)/python -m bench.features $(ARGS)

bench-growth: $(DEV)
	@$(BIN)/python -m bench.growth $(ARGS)

bench-bad-hour: $(DEV)
	@$(BIN)/python -m bench.bad_hour $(ARGS)

bench-reports: $(DEV)
	@$(BIN)/python -m bench.reports $(ARGS)
