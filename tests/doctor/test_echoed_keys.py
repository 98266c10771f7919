"""A vendor's key that the upstream echoes reaches neither a capture, nor the terminal, nor the page."""

import base64
import json
import re

import pytest

from app.capture.format import parse
from tests.support.samples import chunk, sse
from tests.support.upstream import CUT

KEY = "sk-live/Qz7Wv5Xk3Jm9Rb1Tn8Yc6Hd4Fg2Ls0Pe/A"
ESCAPED = "".join(f"\\u{ord(character):04x}" for character in KEY)


def error(message):
    return b'data: {"error": {"message": "%b"}}\n\n' % message.encode()


ECHOES = {
    "whole": [error(KEY)],
    "cut by the upstream": [error(f"{KEY[:-1]}... is wrong")],
    "with an escaped slash": [error(KEY.replace("/", r"\/"))],
    "escaped throughout": [error(ESCAPED)],
    "in JSON inside JSON": [error(KEY.replace("/", r"\\\/"))],
    "escaped and cut by the upstream": [error(f"{ESCAPED[:-6]}...")],
    "escaped, where the body breaks off": [chunk("a"), error(ESCAPED)[:-20], CUT],
    "across two reads": [error(KEY)[:50], 0.02, error(KEY)[50:]],
    "as the model": [sse({"model": KEY, "choices": [{"delta": {"content": "a"}}]}), CUT],
    "as an event's name": [chunk("a"), sse({"type": "other"}, KEY), CUT],
}


def unescaped(text):
    return re.sub(r"\\+u([0-9a-f]{4})", lambda found: chr(int(found[1], 16)), text)


@pytest.mark.parametrize("echo", ECHOES)
def test_no_part_of_it_is_kept_or_shown(ssegate, upstream, tmp_path, echo):
    upstream.play(*ECHOES[echo])
    config, saved, page = (tmp_path / name for name in ("config.toml", "saved", "page"))
    config.write_text(f'[upstreams.up]\nvendor = "openai"\nbase_url = "{upstream.url}"\napi_key = "{KEY}"')
    shown = ssegate("probe", "up/m", "--config", config, "--save", saved, "--html", page).output
    body = parse(saved.read_bytes()).body
    assert len(body) == sum(len(step) for step in ECHOES[echo] if isinstance(step, bytes))
    assert json.dumps(base64.b64encode(body).decode()) in page.read_text()
    everything = unescaped(shown + saved.read_text() + page.read_text() + body.decode())
    assert [KEY[at : at + 5] for at in range(8, len(KEY) - 4) if KEY[at : at + 5] in everything] == []
