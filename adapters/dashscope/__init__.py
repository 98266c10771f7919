"""DashScope, the native API of Alibaba Cloud's Model Studio."""

from urllib.parse import urlencode, urlsplit

from adapters.base import Adapter, EmbeddingRequest, Embeddings, ModelPage, StreamReader, UpstreamRequest
from adapters.catalog.options import Options
from adapters.dashscope.messages import write_messages
from adapters.dashscope.request import build_parameters
from adapters.dashscope.stream import DashScopeReader
from adapters.history.calls import IdRule
from adapters.history.conversation import prepare_history
from adapters.json_values import Json, encode, merged, without_nulls
from adapters.layout import Layout
from adapters.openai_chat.shapes import check_for_error
from adapters.request import Request, TextPart
from adapters.translation.params import Params
from adapters.translation.prefill import Form
from adapters.translation.text_batches import text_batches

IDS = IdRule(r".{1,64}")
STREAMED = {"x-dashscope-sse": "enable", "accept": "text/event-stream"}
EMBEDDING_PATH = "/services/embeddings/text-embedding/text-embedding"
EMBEDDING_BATCH_SIZE = 10
MODELS_A_PAGE = 100


class DashScope(Adapter):
    pasted_suffix = r"(?<=/api/v1)(/api/v1|/v1)*(/services/.*)?|/services/aigc/.*"
    layout = Layout(
        *("temperature", "top_p", "top_k", "seed", "presence_penalty", "repetition_penalty", "max_tokens"),
        *("reasoning_effort", "thinking_budget", "parallel_tool_calls", "tools"),
        thinking="enable_thinking",
    ).inside("parameters")

    @classmethod
    def address(cls, given: str | None, options: Options) -> str:
        address = urlsplit(super().address(given, options))
        if "/compatible-mode" in address.path:
            raise ValueError(
                '`base_url` is the compatible API\'s. Use `vendor = "qwen"`, or end it in /api/v1.'
            )
        if not address.path.strip("/") and (address.hostname or "").endswith(".aliyuncs.com"):
            address = address._replace(path="/api/v1")
        return address.geturl()

    def translate(self, request: Request, model: str) -> UpstreamRequest:
        endpoint, rules = self.endpoint, self.endpoint.rules(model)
        params = Params(request, endpoint.vendor, rules)
        params.drop_in_messages("name")
        history = prepare_history(request, model, endpoint, IDS)
        is_multimodal = rules.multimodal or any(not isinstance(p, TextPart) for m in history for p in m.parts)
        body = {
            "model": model,
            "input": {"messages": write_messages(history, endpoint, is_multimodal)},
            "parameters": build_parameters(request, rules, params, endpoint.vendor),
        }
        url = endpoint.url(
            f"/services/aigc/{'multimodal' if is_multimodal else 'text'}-generation/generation"
        )
        return params.outgoing(url, params.close(body), STREAMED)

    def prefill_form(self, request: Request, model: str) -> Form | None:
        """A last message of the assistant's is always sent as `partial`, so it needs no mark here."""
        return None if self.endpoint.options.prefill == "none" else Form()

    def reader(self) -> StreamReader:
        return DashScopeReader()

    def models_request(self, cursor: str | None) -> UpstreamRequest:
        query = urlencode({"page_no": cursor or 1, "page_size": MODELS_A_PAGE})
        return UpstreamRequest(self.endpoint.url("/models", query), method="GET")

    def read_models(self, payload: Json) -> ModelPage:
        page = _output(payload)
        names, number = [model["model"] for model in page["models"]], page["page_no"]
        has_more = names and number * page["page_size"] < page["total"]
        return ModelPage(names, str(number + 1) if has_more else None)

    def embedding_requests(self, request: EmbeddingRequest, model: str) -> list[UpstreamRequest]:
        fields = {"model": model, "parameters": without_nulls({"dimension": request.dimensions})}
        fields, url = merged(fields, request.vendor_params), self.endpoint.url(EMBEDDING_PATH)
        return [
            UpstreamRequest(url, encode(fields | {"input": {"texts": texts}}), dropped=list(request.params))
            for texts in text_batches(request, self.endpoint.vendor, EMBEDDING_BATCH_SIZE)
        ]

    def read_embeddings(self, payload: Json) -> Embeddings:
        entries = sorted(_output(payload)["embeddings"], key=lambda entry: entry["text_index"])
        tokens = (payload.get("usage") or {}).get("total_tokens")
        return Embeddings([entry["embedding"] for entry in entries], tokens)


def _output(payload: Json) -> Json:
    check_for_error(payload, alone=not payload.get("output"))
    output: Json = payload["output"]
    return output
