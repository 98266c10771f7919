"""Ollama's own API."""

from adapters.base import Adapter, EmbeddingRequest, Embeddings, ModelPage, StreamReader, UpstreamRequest
from adapters.json_values import Json, encode, merged, without_nulls
from adapters.layout import Layout
from adapters.ollama.request import SAMPLING, build_body
from adapters.ollama.stream import OllamaReader
from adapters.openai_chat.shapes import check_for_error
from adapters.request import Request
from adapters.translation.params import Params
from adapters.translation.text_batches import text_batches


class Ollama(Adapter):
    framing = "ndjson"
    pasted_suffix = r"(/api)+(/chat|/generate)?|(/v1)+(/chat/completions)?"
    layout = Layout("tools", thinking="think") | Layout(*SAMPLING, max_tokens="num_predict").inside("options")

    def translate(self, request: Request, model: str) -> UpstreamRequest:
        params = Params(request, self.endpoint.vendor, self.endpoint.rules(model))
        body = params.close(build_body(request, model, self.endpoint, params))
        return params.outgoing(self.endpoint.url("/api/chat"), body)

    def reader(self) -> StreamReader:
        return OllamaReader()

    def models_request(self, cursor: str | None) -> UpstreamRequest:
        return UpstreamRequest(self.endpoint.url("/api/tags"), method="GET")

    def read_models(self, payload: Json) -> ModelPage:
        check_for_error(payload)
        return ModelPage([model.get("model") or model["name"] for model in payload["models"] or ()])

    def embedding_requests(self, request: EmbeddingRequest, model: str) -> list[UpstreamRequest]:
        # By default it would silently embed only the start of a long text.
        fields = without_nulls({"model": model, "dimensions": request.dimensions, "truncate": False})
        fields, url = merged(fields, request.vendor_params), self.endpoint.url("/api/embed")
        return [
            UpstreamRequest(url, encode(fields | {"input": texts}), dropped=list(request.params))
            for texts in text_batches(
                request, self.endpoint.vendor, self.endpoint.options.embedding_batch_size
            )
        ]

    def read_embeddings(self, payload: Json) -> Embeddings:
        check_for_error(payload)
        return Embeddings(payload["embeddings"], payload.get("prompt_eval_count"))
