"""A scripted upstream on a real loopback socket."""

import json
import select
import sys
import threading
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CUT = object()  # A step that closes the connection in the middle of the body.
FOR_EVER = threading.Event()  # A step that waits until the gateway hangs up.


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes
    port: int  # The gateway's end of the connection.
    was_left: threading.Event = field(default_factory=threading.Event)  # The gateway hung up early.

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Script:
    """Each step is bytes to send, seconds to pause, a `threading.Event` to wait for, or `CUT`."""

    steps: object
    status: int = 200
    headers: dict = field(default_factory=dict)


class Upstream(ThreadingHTTPServer):
    """Plays the scripts in turn, and the last one again. Set `respond` to choose one by the request."""

    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *details):
        if not isinstance(sys.exception(), ConnectionError):  # The gateway may hang up at any time.
            super().handle_error(*details)

    def reset(self):
        self.requests = []
        self._scripts = deque()
        self.respond = lambda _: self._scripts.popleft() if len(self._scripts) > 1 else self._scripts[0]

    def play(self, *steps, status=200, headers=None):
        self._scripts.append(Script(steps, status, headers or {}))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        received = Received(self.command, self.path, headers, body, self.client_address[1])
        self.server.requests.append(received)
        try:
            self._play(self.server.respond(received))
        except OSError:
            self.close_connection = True
            received.was_left.set()

    do_GET = do_POST  # noqa: N815

    def _play(self, script):
        self.send_response(script.status)
        usual = {"content-type": "text/event-stream", "transfer-encoding": "chunked"}
        for name, value in (usual | script.headers).items():
            self.send_header(name, value)
        self.end_headers()
        for step in script.steps:
            if step is CUT:
                self.close_connection = True
                return
            if isinstance(step, bytes):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(step), step) if step else b"")
            elif isinstance(step, threading.Event):
                while not step.is_set():
                    self._pause(0.01)
            else:
                self._pause(step)
        self.wfile.write(b"0\r\n\r\n")

    def _pause(self, seconds):
        watch = select.poll()
        watch.register(self.connection, select.POLLIN)
        if watch.poll(seconds * 1000):
            raise ConnectionResetError

    def log_message(self, *_):
        pass
