"""What the gateway knows of each forwarded route."""

from typing import Literal

from msgspec import Struct


class ForwardedRoute(Struct, frozen=True):
    path: str  # Without /v1.
    operation: str  # Its name in metrics and traces.
    inputs: tuple[str, ...]  # The request's fields that the model reads.
    gives: Literal["choices", "text", "audio", "image", "scores"]
    takes_form: bool = False  # As well as JSON.
    needs_model: bool = True
    streams_if: tuple[str, object] | None = None  # The field that asks for events, and its value.
    last_event: str = ""  # The `type` of the event that ends a stream. Completions end with `[DONE]`.


STREAM = ("stream", True)

FORWARDED_ROUTES = (
    ForwardedRoute("/completions", "text_completion", ("prompt", "suffix"), "choices", streams_if=STREAM),
    ForwardedRoute(
        "/audio/speech",
        "speech",
        ("input", "instructions"),
        "audio",
        streams_if=("stream_format", "sse"),
        last_event="speech.audio.done",
    ),
    *(
        ForwardedRoute(
            f"/audio/{operation}s",
            operation,
            ("prompt",),
            "text",
            takes_form=True,
            streams_if=STREAM,
            last_event="transcript.text.done",
        )
        for operation in ("transcription", "translation")
    ),
    ForwardedRoute(
        "/images/generations",
        "image_generation",
        ("prompt",),
        "image",
        needs_model=False,
        streams_if=STREAM,
        last_event="image_generation.completed",
    ),
    ForwardedRoute(
        "/images/edits",
        "image_edit",
        ("prompt",),
        "image",
        takes_form=True,
        needs_model=False,
        streams_if=STREAM,
        last_event="image_edit.completed",
    ),
    ForwardedRoute("/moderations", "moderation", ("input",), "scores", needs_model=False),
    ForwardedRoute("/rerank", "rerank", ("query", "documents"), "scores"),
)

# These keep their objects in the vendor's account, which all the gateway's clients share.
NOT_SERVED = ("files", "uploads", "batches", "fine_tuning", "realtime", "vector_stores")
