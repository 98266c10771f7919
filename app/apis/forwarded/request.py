"""A request to a forwarded route. The gateway reads the few fields that it must know, and no others."""

from typing import Any

from adapters.base import Adapter, UpstreamRequest
from adapters.errors import RequestError
from adapters.json_values import Json, encode, non_null_except
from adapters.openai_chat.side_routes import OpenAIStyle
from adapters.translation.params import refuse_lookalikes
from app.apis.forwarded.form import Form
from app.apis.forwarded.routes import ForwardedRoute
from app.apis.reading import MAX_MODEL_LENGTH
from app.estimates import BASE64_PER_AUDIO_TOKEN, PER_IMAGE, tokens_in_text

TEXT_FORMATS = ("text", "srt", "vtt")


def can_forward_to(adapter: Adapter) -> bool:
    return isinstance(adapter, OpenAIStyle)


class Expected:
    """What the reply to a request has to be. It holds none of the prompt, so it can outlive the request."""

    def __init__(self, route: ForwardedRoute, fields: Json) -> None:
        self.route = route
        self.is_streamed = bool(route.streams_if and _is_set(fields, *route.streams_if))
        self.is_text = route.gives == "text" and fields.get("response_format") in TEXT_FORMATS
        options = fields.get("stream_options")
        self.wants_usage = isinstance(options, dict) and options.get("include_usage") is True
        # How many choices or images there will be. Each of a list of prompts gets `n`.
        self.results = (_number(fields.get("n")) or 1) if route.gives in ("choices", "image") else 1
        match fields.get("prompt"):
            case [str() | list(), *_] as prompts if route.gives == "choices":
                self.results *= len(prompts)


class ForwardedRequest:
    def __init__(self, route: ForwardedRoute, fields: Json) -> None:
        """Raises `RequestError`."""
        refuse_lookalikes(fields)
        self.route, self.fields = route, fields
        self.expected = Expected(route, fields)
        model = fields.get("model")
        if not (isinstance(model, str | None) and len(model or "") <= MAX_MODEL_LENGTH):
            raise RequestError(f"`model` must be one name of up to {MAX_MODEL_LENGTH} characters.", "model")
        if route.needs_model and not model:
            raise RequestError("`model` is required.", "model")
        self.model = model or ""

    @property
    def options(self) -> Json:
        """The fields that steer the vendor, and are not there for the model to read."""
        return non_null_except(self.fields, "model", *self.route.inputs)

    def outgoing(self, adapter: Adapter, model: str) -> UpstreamRequest:
        assert isinstance(adapter, OpenAIStyle)
        try:
            url = adapter.url(self.route.path, model)
        except RequestError:  # Its address holds the model's name.
            raise RequestError("It needs the name of a `model`.", "model") from None
        if isinstance(self.fields, Form):
            body, content_type = self.fields.encode(model)
            return UpstreamRequest(url, body, {"content-type": content_type})
        fields = self.fields | {"model": model} if model else dict(self.fields)
        has_usage = self.route.gives == "choices" and adapter.endpoint.options.stream_options
        if has_usage and self.expected.is_streamed:
            given = fields.get("stream_options")
            fields["stream_options"] = (given if isinstance(given, dict) else {}) | {"include_usage": True}
        return UpstreamRequest(url, encode(fields))

    def estimate_prompt_tokens(self) -> int:
        """For a budget's reserve, and for a reply without usage."""
        tokens = sum(_tokens_in(self.fields.get(name)) for name in self.route.inputs)
        for part in self.fields.parts if isinstance(self.fields, Form) else ():
            if part.filename is not None:
                as_audio = sum(map(len, part.pieces)) * 4 // 3 // BASE64_PER_AUDIO_TOKEN
                tokens += PER_IMAGE if self.route.gives == "image" else as_audio
        return tokens

    @property
    def token_limit(self) -> int | None:
        """Of the output. None if it has no bound, and 0 on a route where a request cannot set one."""
        if self.route.gives != "choices":
            return 0
        limit = _number(self.fields.get("max_tokens"))
        return limit and limit * max(self.expected.results, _number(self.fields.get("best_of")) or 1)


def _is_set(fields: Json, name: str, value: object) -> bool:
    given = fields.get(name)
    if isinstance(fields, Form) and value is True:
        return isinstance(given, str) and given.lower() in ("true", "1")
    return bool(given == value)


def _number(value: Any) -> int | None:
    """A positive one. In a form it is text."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 10:
        value = int(value)
    return value if type(value) is int and 0 < value < 10**9 else None


def _tokens_in(value: Any) -> int:
    match value:
        case str():
            return PER_IMAGE if value.startswith("data:image/") else tokens_in_text(value)
        case list():
            return sum(map(_tokens_in, value))
        case dict():
            return sum(map(_tokens_in, value.values()))
    return 0 if value is None else 1  # A prompt may be a list of tokens.
