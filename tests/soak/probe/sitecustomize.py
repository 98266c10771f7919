"""On the soak's gateway's PYTHONPATH. At SIGUSR1 it prints what cannot be seen from outside the process."""

import asyncio
import gc
import signal


def report(*_):
    gc.collect()
    print("probe", len(asyncio.all_tasks()), len(gc.get_objects()), flush=True)


signal.signal(signal.SIGUSR1, report)
