"""Where Bedrock is."""

import os
import re
from urllib.parse import urlsplit

from adapters.catalog.options import Options

VARIABLES = ("AWS_REGION", "AWS_DEFAULT_REGION")
REGION = r"[a-z]{2,4}(?:-[a-z]+)+-\d+"
DOMAINS = {"cn": "amazonaws.com.cn", "eusc": "amazonaws.eu"}


def find_region(options: Options, address: str = "") -> str:
    """A signature holds only in the region that it names, so the address counts before the environment."""
    in_address = re.search(rf"\.({REGION})\.", urlsplit(address).hostname or "")
    in_variables = (os.environ.get(name, "").strip().lower() for name in VARIABLES)
    region = options.region or (in_address and in_address[1]) or next(filter(None, in_variables), None)
    if not region:
        raise ValueError("it has no region. Set `region`, or export AWS_REGION.")
    if not re.fullmatch(REGION, region):
        raise ValueError("its `region`, or AWS_REGION, is not the name of one, such as us-east-1.")
    return region


def runtime_address(region: str) -> str:
    return f"https://bedrock-runtime.{region}.{DOMAINS.get(region.partition('-')[0], 'amazonaws.com')}"


def on_control_plane(url: str) -> str:
    """AWS lists models on another host than it runs them. Any other address has to serve both."""
    return re.sub(r"\A(https://bedrock)-runtime", r"\1", url)
