"""The ways in which vendors of one protocol differ. A preset sets them, and so can any upstream."""

from typing import Annotated, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
)

from adapters.catalog.model_rules import ModelOverride

Label = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9:.-]*$", to_lower=True)]
ToolChoiceForm = Literal["none", "required", "named", "allowed_tools"]
PrefillForm = Literal["anthropic", "deepseek", "mistral", "partial", "vllm", "llamacpp", "none"]
ToolNames = Literal["any", "up_to_64", "up_to_128", "letter_first", "google", "identifiers"]
ToolSchemas = Literal["any", "openai", "grammar", "moonshot", "xai"]
ThinkingSwitch = Literal[
    "reasoning_effort", "thinking", "enable_thinking", "reasoning", "chat_template_kwargs"
]


class CommonOptions(BaseModel):
    """Every protocol heeds these."""

    model_config = ConfigDict(extra="forbid")

    # The header that carries the key, where it is not the protocol's usual one.
    auth_header: Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")] | None = None
    # Rules by model name or glob, over the built-in table.
    models: dict[str, ModelOverride] = {}
    # "tagged" makes reasoning of `<think>...</think>`; "open" is for models that write only the closing tag.
    think_tags: Literal["off", "tagged", "open"] = "off"
    # Each event repeats all the text so far.
    cumulative_text: bool = False

    # The names that it takes for tools, and whose limits on their schemas it has. See `adapters.fitting`.
    tool_names: ToolNames = "any"
    tool_schemas: ToolSchemas = "any"
    # The gateway applies the stop sequences that are past these limits.
    max_stops: NonNegativeInt | None = None
    max_stop_bytes: PositiveInt | None = None


class ChatOptions(BaseModel):
    """What a Chat Completions upstream takes. The defaults suit a vendor of which nothing is known."""

    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    stream_options: bool = True
    max_temperature: PositiveFloat | None = None
    # Fields that it rejects, to be dropped and named. `messages.NAME` is one within messages.
    drop_params: list[str] = []
    # From OpenAI's name for a field to this vendor's.
    rename_params: dict[str, str] = {}
    # Sent unless the request has them.
    default_params: dict[str, JsonValue] = {}
    # If not, it gets `json_object`, and the model is told of the schema in words.
    json_schema_format: bool = True
    # Its `completion_tokens` leaves out the reasoning tokens.
    reasoning_counted_apart: bool = False
    # It heeds `cache_control`, so it gets the marks of a Messages client, who sets them for any model.
    cache_marks: bool = False
    # How it is told to continue a given text.
    prefill: PrefillForm = "none"

    # Whether it takes each of these in a history:
    developer_role: bool = False
    late_system_messages: bool = True
    user_after_tool: bool = True
    empty_content: bool = True
    assistant_last: bool = True  # Without the mark of a prefill.
    repeated_roles: bool = True  # Two user messages in a row, or the assistant first.

    # The field that turns thinking on and off.
    thinking_switch: ThinkingSwitch = "reasoning_effort"
    # "echo" passes on what a client replays; "always" also keeps it in call ids, for those who demand it.
    replay_reasoning: Literal["echo", "always", "never"] = "echo"
    reasoning_field: Literal["reasoning_content", "reasoning", "think_tags"] = "reasoning_content"

    tool_ids: Literal["up_to_40", "nine_alphanumerics", "any"] = "up_to_40"
    # The forms of `tool_choice` that it takes, besides "auto".
    tool_choices: list[ToolChoiceForm] = ["none", "required", "named", "allowed_tools"]
    max_tools: PositiveInt | None = None
    forced_tools_while_thinking: bool = True
    # It refuses a call without Google's thought signature.
    signed_calls: bool = False

    embeddings: bool = True
    embedding_batch_size: PositiveInt = 2048


class Options(ChatOptions, CommonOptions):
    # Where the address is made of these: for Bedrock, for Vertex, and for Azure.
    region: Label | None = None
    project: Label | None = None
    location: Label | None = None
    api_version: Label | None = None

    # For Claude: "auto" sets cache marks in a request that has none.
    prompt_cache: Literal["off", "auto"] = "off"
    # For OpenAI and Azure: whether the address serves `/responses` too.
    responses_api: bool = True
    # For Azure: whether it gets an Entra token in place of a key.
    entra: bool = False
