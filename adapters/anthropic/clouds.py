"""What Claude on Vertex AI and on Bedrock have in common: the version goes in the body, and betas differ."""

from adapters.anthropic import VERSION
from adapters.json_values import Json
from adapters.request import BETAS_HEADER

RENAMED_BETAS = {"advanced-tool-use-2025-11-20": "tool-search-tool-2025-10-19"}


def cloud_body(body: Json, headers: dict[str, str], first_version: str, *in_path: str) -> Json:
    """Each cloud has a name of its own for the API's first version, and none for the later ones."""
    version = headers["anthropic-version"]
    kept = {name: value for name, value in body.items() if name not in in_path}
    return {"anthropic_version": first_version if version in VERSION.values() else version} | kept


def cloud_betas(headers: dict[str, str], in_body: object = None) -> list[str]:
    """Those of the header, after any that a body lists."""
    listed = [beta for beta in in_body if isinstance(beta, str)] if isinstance(in_body, list) else []
    asked = (beta.strip() for beta in (*listed, *headers.get(BETAS_HEADER, "").split(",")))
    return list(dict.fromkeys(RENAMED_BETAS.get(beta, beta) for beta in asked if beta))
