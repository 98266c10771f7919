"""The client APIs by the names that the commands take, and how to ask a plain question on each."""

from copy import deepcopy
from dataclasses import dataclass

from adapters.json_values import Json, merged, without_nulls
from app.apis import APIS
from app.apis.base import ClientApi, Url


@dataclass(frozen=True)
class NamedApi:
    path: str
    history_field: str
    limit_field: str
    defaults: Json

    @property
    def client_api(self) -> ClientApi:
        return APIS[self.path]

    def url(self, model: str) -> Url:
        return Url(self.path)

    def question(self, prompt: str) -> Json:
        """A new object each time, since an API's reader may take it apart."""
        return {self.history_field: [{"role": "user", "content": prompt}], **deepcopy(self.defaults)}

    def streamed(self, request: Json, model: str, max_tokens: int | None = None) -> Json:
        return request | without_nulls({"model": model, self.limit_field: max_tokens, "stream": True})


class NamedGemini(NamedApi):
    """Its model, and whether it streams, are in the address."""

    def url(self, model: str) -> Url:
        return Url(self.path, {"model": model}, b"alt=sse")

    def question(self, prompt: str) -> Json:
        return {
            self.history_field: [{"role": "user", "parts": [{"text": prompt}]}],
            **deepcopy(self.defaults),
        }

    def streamed(self, request: Json, model: str, max_tokens: int | None = None) -> Json:
        return (
            merged(request, {"generationConfig": {self.limit_field: max_tokens}}) if max_tokens else request
        )


NAMED_APIS = {
    "openai": NamedApi(
        "/v1/chat/completions", "messages", "max_tokens", {"stream_options": {"include_usage": True}}
    ),
    "responses": NamedApi("/v1/responses", "input", "max_output_tokens", {}),
    "messages": NamedApi("/v1/messages", "messages", "max_tokens", {"max_tokens": 4096}),
    "gemini": NamedGemini(
        "/v1beta/models/{model:path}:streamGenerateContent", "contents", "maxOutputTokens", {}
    ),
}
