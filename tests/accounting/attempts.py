"""Settings and attempts for the tests of cost and limits."""

from app.results import AttemptResult
from app.settings.root import Settings

UPSTREAMS = {
    "local": {"vendor": "openai-compatible", "base_url": "http://127.0.0.1:9/v1"},
    "claude": {"vendor": "anthropic", "api_key": "unused"},
    "router": {"vendor": "openrouter", "api_key": "unused"},
    "relay": {"vendor": "openai-compatible", "base_url": "https://api.deepseek.com"},
}
# A completion token costs a cent.
PRICES = {"local/m": {"input": 0, "output": 10_000}}


def settings(store=None, prices=PRICES, on_failure="allow", **clients):
    return Settings(
        upstreams=UPSTREAMS,
        prices=prices,
        store=store and store | {"on_failure": on_failure},
        clients={name: {"keys": [f"key-of-{name}"], **limits} for name, limits in clients.items()},
    )


def attempt(target="local/m", usage=None, **fields):
    upstream, _, model = target.partition("/")
    usual = {"vendor": UPSTREAMS[upstream]["vendor"], "status": 200, "request_bytes": 400}
    return AttemptResult(upstream=upstream, model=model, started=0, ended=1, usage=usage, **usual | fields)
