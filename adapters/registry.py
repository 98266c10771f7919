"""From a vendor's name and address to its adapter."""

import re
from urllib.parse import urlsplit

from adapters.anthropic import Anthropic
from adapters.base import DEFAULT_MAX_STATE_BYTES, Adapter, Endpoint
from adapters.bedrock import Bedrock
from adapters.cohere import Cohere
from adapters.dashscope import DashScope
from adapters.gemini import Gemini, Vertex
from adapters.ollama import Ollama
from adapters.openai_chat import OpenAICompatible
from adapters.openai_responses import OpenAIResponses
from adapters.options import Options
from adapters.presets import PRESETS

PROTOCOLS: dict[str, type[Adapter]] = {
    "openai-compatible": OpenAICompatible,
    "anthropic": Anthropic,
    "openai-responses": OpenAIResponses,
    "gemini": Gemini,
    "vertex": Vertex,
    "bedrock": Bedrock,
    "cohere": Cohere,
    "ollama": Ollama,
    "dashscope": DashScope,
}

# Many companies serve these, and none takes another's signatures, so the host is part of the issuer.
SERVED_BY_MANY = ("openai-compatible", "openai-responses", "anthropic")


def create_adapter(
    vendor: str,
    base_url: str | None = None,
    options: Options | None = None,
    max_state_bytes: int = DEFAULT_MAX_STATE_BYTES,
) -> Adapter:
    """Only the options that were set override the preset's. Raises ValueError for unusable settings."""
    preset = PRESETS[vendor]
    protocol = PROTOCOLS[preset.protocol]
    chosen = options.model_dump(include=set(Options.model_fields), exclude_unset=True) if options else {}
    options = Options(**preset.options | chosen)
    address = urlsplit(protocol.address(base_url or preset.base_url, options))
    path = re.sub(f"(?:{protocol.pasted_suffix})$", "", address.path.rstrip("/"), count=1)
    endpoint = Endpoint(
        vendor,
        address._replace(path=path, query="", fragment="").geturl(),
        options,
        address.query,
        f"{vendor}@{address.hostname}" if vendor in SERVED_BY_MANY else vendor,
        max_state_bytes,
    )
    return protocol(endpoint)
