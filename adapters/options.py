"""The ways in which vendors of one protocol differ. A preset sets them, and so can any upstream."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, PositiveInt, StringConstraints

from adapters.model_rules import ModelOverride

Label = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9:.-]*$", to_lower=True)]


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # The header that carries the key, where it is not the protocol's usual one.
    auth_header: str | None = None
    # Rules by model name or glob, over the built-in table.
    models: dict[str, ModelOverride] = {}

    # "tagged" makes reasoning of `<think>...</think>`; "open" is for models that write only the closing tag.
    think_tags: Literal["off", "tagged", "open"] = "off"
    # Each event repeats all the text so far.
    cumulative_text: bool = False

    # Where the address is made of these: `region` for Bedrock, `project` and `location` for Vertex.
    region: Label | None = None
    project: Label | None = None
    location: Label | None = None

    # For openai-compatible upstreams:
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    stream_options: bool = True
    developer_role: bool = False
    # "echo" passes on the reasoning that a client replays; "never" is for vendors that reject it.
    replay_reasoning: Literal["echo", "never"] = "echo"
    # Fields that this vendor rejects, to be dropped and named.
    drop_params: list[str] = []
    rename_params: dict[str, str] = {}
    embedding_batch_size: PositiveInt = 2048
