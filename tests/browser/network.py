"""The network between a page and its gateway: a TCP relay on loopback that a test can take down."""

import select
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


def address_of(url):
    return "127.0.0.1", urlsplit(url).port


class Network(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, gateway_url):
        super().__init__(("127.0.0.1", 0), Link)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.gateway = address_of(gateway_url)
        self.is_up = True
        self.cut_before = None  # It goes down when these bytes are the next to pass.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.is_up = False
        self.shutdown()
        self.server_close()


class Link(BaseRequestHandler):
    def handle(self):
        network = self.server
        with suppress(OSError), socket.create_connection(network.gateway) as gateway:
            other_end = {self.request: gateway, gateway: self.request}
            while network.is_up:
                for end in select.select(list(other_end), [], [], 0.02)[0]:
                    if not (data := end.recv(65536)):
                        return
                    if network.cut_before and network.cut_before in data:
                        data, network.cut_before = data.partition(network.cut_before)[0], None
                        network.is_up = False
                    other_end[end].sendall(data)
