"""Each way in which a request or an attempt can end, in an operator's words."""

from typing import Literal, NamedTuple

from app.history.traffic import LOST_RACES, is_failure

Tone = Literal["good", "warn", "bad", "quiet"]


class Outcome(NamedTuple):
    title: str
    cause: str  # A clause. `{upstream}` stands for the upstream's name.
    advice: str
    tone: Tone = "quiet"

    def because(self, upstream: str) -> str:
        return self.cause.replace("{upstream}", upstream)


FALL_BACK = "Look at the vendor's status page. With a fallback or a pool, another target answers meanwhile."
PROBE = "Run `ssegate probe` on the target to see where its stream breaks."
BAD_REQUEST = "The client has to change the request. The error that it got says how."
NEW_ANSWER = "The client has to ask for a new answer."

KNOWN = {
    "ok": ("Answered", "{upstream} answered", ""),
    "client_closed": (
        "Client left",
        "the client closed the connection before the answer was finished",
        "If no one pressed stop, look for a timeout in the client or in a proxy before the gateway.",
    ),
    "upstream_overtaken": ("Overtaken", "{upstream} was slower than the target that was asked beside it", ""),
    "hedge_cancelled": ("Not needed", "the first target answered before {upstream} did", ""),
    "upstream_unreachable": (
        "Unreachable",
        "the gateway could not connect to {upstream}",
        "Check the upstream's `base_url`, and the DNS, proxy and firewall on the way to it.",
    ),
    "upstream_credentials": (
        "No credentials",
        "the gateway could not get its cloud credentials for {upstream}",
        "Check the role or the service account that the gateway runs as.",
    ),
    "upstream_truncated": (
        "Stream cut",
        "{upstream} ended its stream before the answer was finished",
        "Send it again. If streams always end after the same time, look for a proxy's time limit. "
        "With `continuations`, the gateway carries a cut answer on.",
    ),
    "upstream_malformed": (
        "Unreadable reply",
        "{upstream} sent something that is not a valid answer",
        f"Check the upstream's `vendor` and `base_url`. {PROBE}",
    ),
    "upstream_first_output_timeout": (
        "Too slow to start",
        "{upstream} gave no output within `first_output_timeout`",
        "Raise that timeout for a model that thinks long, or set the alias's `hedge_after`.",
    ),
    "upstream_network_timeout": (
        "Went silent",
        "{upstream} sent nothing at all for as long as `network_timeout` allows",
        f"Look for a stuck server, or a firewall that drops idle connections. {PROBE}",
    ),
    "upstream_content_timeout": (
        "Stalled",
        "{upstream} kept the connection open, but gave no output within `content_timeout`",
        "Check whether the upstream is queueing requests. Raise the timeout for a model that thinks long.",
    ),
    "upstream_total_timeout": (
        "Out of time",
        "the request was not finished within `total_timeout`",
        "Raise `total_timeout`, or ask for a shorter answer.",
    ),
    "upstream_event_too_large": (
        "Event too large",
        "{upstream} sent an event over `max_event_bytes`",
        "Raise that limit if the model sends large media.",
    ),
    "upstream_response_too_large": (
        "Reply too large",
        "{upstream} sent more than `max_response_bytes`",
        "Give the request a token limit, or raise that setting.",
    ),
    "upstream_leaked_call": (
        "Call leaked",
        "the model on {upstream} wrote a tool call as plain text",
        "Turn on the server's tool parser for this model, or set `leaked_calls` to `lift`.",
    ),
    "upstream_invalid_call": (
        "Broken call",
        "the model on {upstream} made a tool call that cannot be used",
        "Set `hold` to `calls`, so that the gateway can try again before the client sees it.",
    ),
    "upstream_repetition": (
        "Endless answer",
        "the model on {upstream} kept repeating itself",
        "Check the model's chat template and its sampling settings.",
    ),
    "upstream_http_400": (
        "Request refused",
        "{upstream} refused the request as invalid",
        "The client got the vendor's own message, which says what to change.",
    ),
    "upstream_http_401": (
        "Vendor key refused",
        "{upstream} refused the vendor key",
        "Replace the upstream's key.",
    ),
    "upstream_http_402": ("Account unpaid", "the account at {upstream} has no credit", "Check its billing."),
    "upstream_http_403": (
        "Forbidden by vendor",
        "{upstream} did not allow this request",
        "Check that the vendor account may use this model in this region, and whether a filter stopped it.",
    ),
    "upstream_http_404": (
        "Unknown to vendor",
        "{upstream} does not know the model or the path",
        "Check the model's name, and the upstream's `base_url`.",
    ),
    "upstream_http_413": ("Too large", "{upstream} found the request too large", "Send a shorter prompt."),
    "upstream_http_429": (
        "Vendor's rate limit",
        "the account at {upstream} was over its rate limit or quota",
        "Ask the vendor for a higher limit, or spread the load over a pool.",
    ),
    "upstream_http_503": ("Overloaded", "{upstream} was overloaded or down", FALL_BACK),
    "invalid_api_key": (
        "Key refused",
        "its key was missing or unknown",
        "Check that the client sends the whole key, and that it is this gateway's and not a vendor's.",
    ),
    "ended_key": (
        "Key ended",
        "its key had expired or been revoked, or its team had left the settings",
        "Look the key up under Keys, and extend it or issue a new one.",
    ),
    "model_not_allowed": (
        "Model not allowed",
        "its key may not use this model",
        "Add the model to the `models` of the key or of its team, or ask for another.",
    ),
    "model_not_found": (
        "Unknown model",
        "the model's name fits no alias or upstream",
        "Correct the name in the client, or add an alias for it.",
    ),
    "price_unknown": (
        "No price",
        "a budget applies, and the gateway knows no price for this model",
        "Set one under `[prices]`.",
    ),
    "rate_limit_exceeded": (
        "Rate limited",
        "its key or its team was at a limit",
        "The client can try again shortly. If it happens often, raise the limit.",
    ),
    "insufficient_quota": (
        "Budget spent",
        "its key or its team has spent its budget",
        "Raise `budget_usd`, or wait for the next period. Spend shows which budget it is.",
    ),
    "unknown_url": ("Unknown address", "the gateway has no such route", "Check the client's base URL."),
    "invalid_request": ("Invalid request", "one of its fields is wrong", BAD_REQUEST),
    "invalid_json": ("Invalid JSON", "its body is not a JSON object", BAD_REQUEST),
    "invalid_form": ("Invalid form", "its body is not a whole multipart form", BAD_REQUEST),
    "unsupported_route": ("Not supported", "the model has no upstream that speaks OpenAI's API", BAD_REQUEST),
    "unsupported_parameter": ("Not supported", "the vendor cannot do what it asks for", BAD_REQUEST),
    "request_too_large": (
        "Too large",
        "its body is over a limit",
        "Send less, or raise `max_request_bytes` or `max_request_values`.",
    ),
    "request_timeout": ("Slow upload", "its body did not arrive in time", "Check the client's connection."),
    "method_not_allowed": (
        "Wrong method",
        "the route does not take that method",
        "Check the client's base URL.",
    ),
    "address_not_allowed": (
        "Address not allowed",
        "it names a file in cloud storage that the upstream may not read",
        "Add the bucket to the upstream's `storage_prefixes`.",
    ),
    "missing_vendor_key": (
        "No vendor key",
        "the upstream takes the caller's own vendor key, and there was none",
        "The client has to send it as `x-ssegate-vendor-key`.",
    ),
    "context_length_exceeded": (
        "Prompt too long",
        "its prompt does not fit the model",
        "Send less, or give the alias an `overflow` target with more room.",
    ),
    "idempotency_key_reused": (
        "Key reused",
        "its `Idempotency-Key` was used for another request",
        "The client has to make a new one for each request.",
    ),
    "answer_not_found": ("Nothing to resume", "the answer is unknown, expired or another's", NEW_ANSWER),
    "answer_not_kept": ("Not kept", "the answer to resume was too large to keep", NEW_ANSWER),
    "answer_abandoned": ("Abandoned", "no one read the answer, or its worker died", NEW_ANSWER),
    "response_cancelled": ("Cancelled", "the client cancelled the response", ""),
    "gateway_overloaded": (
        "Gateway full",
        "the worker had no room for another request",
        "Add workers or replicas, or raise `max_open_requests` and `max_held_bytes`.",
    ),
    "gateway_out_of_files": (
        "Out of files",
        "the gateway could open no further connection",
        "Raise its limit on open files.",
    ),
    "gateway_shutting_down": (
        "Shut down",
        "the gateway stopped before the answer was finished",
        "Give open streams more time with `shutdown_timeout`.",
    ),
    "store_unavailable": (
        "Store down",
        "the gateway could not reach its store",
        "Check the store and the way to it.",
    ),
    "store_full": ("Store full", "the store had no room for the answer", "Raise `resume.max_bytes`."),
    "internal_error": (
        "Gateway bug",
        "the gateway has a bug",
        "Please report it, with the `bug` of the log line.",
    ),
}
ALIKE = {"upstream_http_529": "upstream_http_503", "upstream_http_422": "upstream_http_400"}


def outcome_named(label: str) -> Outcome:
    if not (words := KNOWN.get(ALIKE.get(label, label))):
        status = label.removeprefix("upstream_http_")
        if status != label:
            words = f"Vendor error {status}", f"{{upstream}} failed with status {status}", FALL_BACK
        else:
            words = (
                label.replace("_", " ").capitalize(),
                f"it ended with `{label}`",
                "The client's error says more.",
            )
    if label in LOST_RACES or label in ("client_closed", "response_cancelled"):
        return Outcome(*words)
    return Outcome(*words, "good" if label == "ok" else "bad" if is_failure(label) else "warn")
