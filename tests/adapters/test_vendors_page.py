"""The table of vendors in docs/vendors.md says what the presets say."""

import re
from contextlib import suppress
from pathlib import Path

import pytest

from adapters.base import EmbeddingRequest
from adapters.catalog.presets import PRESETS
from adapters.errors import RequestError
from tests.support.offline import adapter_for

pytestmark = pytest.mark.usefixtures("clean_environment")

PAGE = Path(__file__).parents[2] / "docs" / "vendors.md"


@pytest.fixture(scope="module")
def rows():
    table = re.search(r"(^\|.*\n)+", PAGE.read_text(), re.MULTILINE)[0]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def quoted(cell):
    return re.findall(r"`([^`]+)`", cell)


def features(vendor):
    adapter, embeds = adapter_for(vendor), False
    with suppress(RequestError):
        embeds = adapter.embedding_requests(EmbeddingRequest("m", ["a"]), "m")
    options = adapter.endpoint.options
    has = {
        "models": adapter.models_request(None),
        "embeddings": embeds,
        "think tags": options.think_tags != "off",
        "kept reasoning": options.replay_reasoning == "always",
    }
    return [name for name in has if has[name]]


def test_each_preset_has_one_row(rows):
    assert sorted(row[0].strip("`") for row in rows) == sorted(PRESETS)


def test_each_row_says_what_its_preset_does(rows):
    for name, protocol, address, keys, listed, _ in rows:
        preset = PRESETS[vendor := name.strip("`")]
        addresses = [word for word in quoted(address) if "://" in word or word.isupper()]
        assert protocol == preset.protocol, vendor
        assert addresses == [*filter(None, (preset.base_url, preset.address_variable))], vendor
        assert quoted(keys) == [*preset.key_variables], vendor
        assert ("optional" in keys) == bool(keys and not preset.needs_key), vendor
        assert listed == ", ".join(features(vendor)), vendor
