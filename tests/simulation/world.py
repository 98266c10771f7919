"""A gateway between simulated clients and simulated upstreams."""

import random
import sys
import time
import tomllib
from functools import cache
from unittest import mock

from app.relay.clock import CLOCK
from app.relay.mend_memory import MendMemory
from app.routing.health import Health
from app.server.application import Gateway
from app.settings.root import Settings
from tests.simulation.client import APIS, Client, Plain
from tests.simulation.loop import Loop, NoThread
from tests.simulation.network import Network

LONGEST_RUN = 10_000


def upstream(name, vendor="openai-compatible", **more):
    return {"vendor": vendor, "base_url": f"http://{name}", "api_key": "unused", **more}


def gateway_for(config):
    """`config` is TOML, or what that stands for. A gateway may serve one world after another."""
    config = tomllib.loads(config) if isinstance(config, str) else config
    with mock.patch("app.store.sqlite.ThreadPoolExecutor", NoThread):
        return Gateway(Settings.model_validate(config), transport=Network())


@cache
def _modules_with_a_clock(_number_of_modules):
    ours = (module for name, module in sys.modules.items() if name.startswith("app."))
    return [module for module in ours if getattr(module, "monotonic", None) is time.monotonic]


class World:
    """Inside `with`, the gateway's time is the loop's, and it has learned nothing of its targets."""

    def __init__(self, gateway, seed=0):
        self.gateway, self.worker, self.network = gateway, gateway.worker, gateway.worker.transport
        self.loop = Loop(random.Random(seed))
        self.records = []
        self.network.requests = self.requests = []
        self.worker.health, self.worker.mends = Health(), MendMemory()
        self.worker.observers = [self.records.append]
        random.seed(seed)  # For the backoff's jitter.

    def __enter__(self):
        self._modules = _modules_with_a_clock(len(sys.modules))
        self._set_clocks(self.loop.time)
        CLOCK.call_at = self.loop.call_at
        return self

    def __exit__(self, *_):
        self._set_clocks(time.monotonic)
        del CLOCK.call_at

    def _set_clocks(self, now):
        CLOCK.now = now
        for module in self._modules:
            module.monotonic = now

    def script(self, **scripts):
        """By upstream: a script, a function that makes one, or a list of scripts whose last one repeats."""

        def respond(sent):
            script = scripts[sent.upstream]
            if isinstance(script, list):
                return script.pop(0) if len(script) > 1 else script[0]
            return script(sent) if callable(script) else script

        self.network.respond = respond

    def start(self, client):
        client.task = self.loop.create_task(client.ask(self.gateway))
        return client

    def begin(self, model, api="chat", stream=True, headers=None, stalls=(), leaves_after=None, **fields):
        body = APIS[api].question(model, "Hi", stream) | fields
        return self.start(Client(APIS[api], body, headers or {}, stalls, leaves_after))

    def ask(self, *arguments, **options):
        """One request, from its start to its end."""
        client = self.begin(*arguments, **options)
        self.finish(client)
        return client

    def post(self, path, body, **options):
        """Like `ask`, for a route that gives no model's answer."""
        self.finish(client := self.start(Client(Plain(path), body, **options)))
        return client

    def finish(self, *clients):
        self.loop.run(lambda: all(c.task and c.task.done() for c in clients), self.loop.now + LONGEST_RUN)
        for client in clients:
            assert client.task.done(), "a request never ended"
            client.task.result()

    def wait(self, seconds):
        self.loop.call_later(seconds, lambda: None)
        self.loop.run(lambda: False, self.loop.now + seconds)

    @property
    def asked(self):
        return "".join(sent.upstream for sent in self.requests)

    @property
    def outcomes(self):
        """Of the attempts of the request that ended last, in the order in which they began."""
        attempts = sorted(self.records[-1].attempts, key=lambda attempt: attempt.started)
        return [f"{attempt.upstream}: {attempt.outcome}" for attempt in attempts]
