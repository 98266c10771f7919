"""Starts the server: in this process, or in several workers that share one socket."""

import gc
import signal
import socket
from contextlib import nullcontext
from functools import partial

from app.observability import metrics
from app.observability.process_metrics import ProcessMetrics
from app.observability.trace_settings import find_traces
from app.server.application import Gateway
from app.server.http.server import BACKLOG, Server
from app.server.process.mailbox import Mailbox
from app.server.process.open_files import raise_open_file_limit, watch_open_files
from app.server.process.reload import Reloader
from app.server.process.supervisor import STOP_SIGNALS, Supervisor
from app.settings.server import ServerSettings
from app.settings.source import Source

# Requests leave no cycles behind, and at Python's usual rate a long history is searched over and over.
GC_THRESHOLDS = (20_000, 10, 100)
# glibc maps fresh pages for each large allocation, until it has once freed a larger block. So one of this
# size is made and freed at the start, and long prompts then reuse memory.
REUSED_BLOCK = 4 * 2**20


def listen(server: ServerSettings) -> socket.socket:
    """Raises OSError."""
    return socket.create_server(
        (server.host, server.port),
        family=socket.AF_INET6 if ":" in server.host else socket.AF_INET,
        backlog=BACKLOG,
        dualstack_ipv6=server.host == "::" and socket.has_dualstack_ipv6(),
    )


def serve(source: Source, listener: socket.socket) -> None:
    raise_open_file_limit(source.settings.server.max_open_requests)
    workers = source.settings.server.workers
    with metrics.shared_between_workers() if workers > 1 else nullcontext():
        # Made before any fork, so that workers share its memory, and an error in it stops the start once.
        gateway = Gateway(source.settings, lambda: not server.should_exit)
        server: Server = Server(gateway, lambda: gateway.settings.server)
        process_metrics = ProcessMetrics(gateway.worker.metrics.registry)
        reloader = Reloader(source, gateway, process_metrics)
        gateway.background += [watch_open_files, process_metrics.count_dropped_lines]
        if trace_requests := find_traces():
            gateway.background.append(partial(trace_requests, gateway.worker.observers))
        gc.freeze()  # What start-up made lives for good, and need not be searched for garbage.
        gc.set_threshold(*GC_THRESHOLDS)
        bytes(REUSED_BLOCK)
        if workers > 1:
            mailbox = Mailbox(source.settings)
            gateway.background.append(partial(reloader.follow, mailbox))
            Supervisor(partial(_work, server, listener), listener, reloader, mailbox).run(workers)
        else:
            gateway.background.append(reloader.watch)
            _work(server, listener)


def _work(server: Server, listener: socket.socket) -> None:
    for stop in STOP_SIGNALS:
        signal.signal(stop, server.handle_exit)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    server.run([listener])
