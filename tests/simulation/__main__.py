"""Runs seeds from FIRST on: python -m tests.simulation SEEDS [FIRST]."""

import sys
import time
from collections import Counter

from tests.simulation.seeds import run

count, first = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
happenings, started = Counter(), time.monotonic()
for seed in range(first, first + count):
    happenings.update(run(seed))
    if (seed + 1) % 50_000 == 0:
        print(f"up to seed {seed}", flush=True)
print(*(f"{times:>9,} {what}" for what, times in happenings.most_common()), sep="\n")
print(f"Seeds {first} to {first + count - 1} passed in {time.monotonic() - started:.0f} s.")
