# The relay's simulation, with as many seeds as asked. A failure names its seed.
SEEDS ?= 100000
FIRST ?= 0

.PHONY: simulate

simulate: $(DEV)
	$(BIN)/python -m tests.simulation $(SEEDS) $(FIRST)
