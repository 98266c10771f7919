import json

import pytest

from adapters.deltas import Citation, Logprobs, Refusal, Start, Text, VendorFields
from tests.support.offline import read
from tests.support.properties import check_protocol
from tests.support.samples import DONE, call, chat_stream, chunk, sse

VENDOR = "openai-compatible"
STOP = chunk(finish="stop")


def answer(*events, **settings):
    return read(VENDOR, b"".join([*events, STOP, DONE]), **settings)


def choice(**fields):
    return sse({"choices": [fields]})


def extras(outcome, place):
    return [extra.fields for extra in outcome.of(VendorFields) if extra.place == place]


def test_a_valid_stream_is_read_alike_however_it_is_cut():
    check_protocol(VENDOR, chat_stream)


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning_content": "Hm."},
        {"reasoning": "Hm."},
        {"reasoning": "Hm.", "reasoning_content": "Hm."},
        {"reasoning": "Hm.", "reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]},
        {"reasoning_details": [{"type": "reasoning.summary", "summary": "Hm."}]},
        {"content": [{"type": "thinking", "thinking": "Hm."}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]},
    ],
)
def test_reasoning_comes_once_under_any_of_its_names(delta):
    outcome = answer(chunk(**delta), chunk([{"type": "text", "text": "Yes."}]))
    assert (outcome.reasoning, outcome.text, outcome.repairs) == ("Hm.", "Yes.", {})


def test_think_tags_are_text_unless_the_option_is_set():
    body = chat_stream(["<thi", "nk>Hm.</think>Yes."])
    assert read(VENDOR, body).text == "<think>Hm.</think>Yes."
    assert (read("minimax", body).reasoning, read("minimax", body).text) == ("Hm.", "Yes.")


@pytest.mark.parametrize(
    ("word", "reason"),
    [
        ("eos", "stop"),
        ("STOP", "stop"),
        ("model_length", "length"),
        ("model_context_window_exceeded", "length"),
        ("sensitive", "content_filter"),
    ],
)
def test_vendors_words_for_a_finish_become_openais(word, reason):
    outcome = read(VENDOR, chunk("Hi", "null") + chunk(" there", "") + chunk(finish=word) + DONE)
    assert (outcome.text, outcome.finish, outcome.repairs) == ("Hi there", reason, {})


@pytest.mark.parametrize(
    "word", ["error", "abort", "aborted", "network_error", "insufficient_system_resource"]
)
def test_a_finish_that_means_failure_is_an_error_after_its_text(word):
    outcome = read(VENDOR, chunk("Half") + chunk(finish=word) + DONE)
    assert (outcome.text, outcome.finish, outcome.error.message) == (
        "Half",
        None,
        f"the model stopped with {word}",
    )


@pytest.mark.parametrize(
    ("payload", "status"),
    [
        ({"error": {"message": "No.", "code": "rate_limit_exceeded"}}, 429),
        ({"error": "No."}, 502),
        ({"error": {"message": "No."}, "status_code": 503}, 503),
        ({"error": {"message": "No.", "code": 402}, "choices": [{"delta": {}}]}, 402),
        ({"choices": [{"error": {"message": "No.", "code": 503}}]}, 503),
        ({"choices": None, "base_resp": {"status_code": 1008, "status_msg": "No."}}, 502),
        ({"x_groq": {"error": "No."}}, 502),
        ({"object": "error", "message": "No.", "code": 400}, 400),
        ({"error_code": 18, "error_msg": "No."}, 502),
        ({"detail": "No."}, 502),
    ],
)
def test_every_shape_of_error_in_a_stream_ends_it(payload, status):
    outcome = answer(chunk("Half"), sse(payload))
    assert (outcome.text, outcome.finish) == ("Half", None)
    assert (outcome.error.message, outcome.error.status) == ("No.", status)


@pytest.mark.parametrize(
    "event",
    [
        sse({"type": "ping", "message": "still here"}),
        sse({"message": "searching"}, "status"),
        sse({"choices": [], "error": None, "base_resp": {"status_code": 0, "status_msg": ""}}),
    ],
)
def test_what_only_looks_like_an_error_is_none(event):
    assert answer(event, chunk("Hi")).finish == "stop"


def test_azures_filter_chunks_neither_name_the_answer_nor_come_too_late():
    blank = {"id": "", "object": "", "model": "", "created": 0}
    opening = sse(blank | {"choices": [], "prompt_filter_results": [{"prompt_index": 0}]})
    verdict = sse(blank | {"choices": [{"index": 0, "finish_reason": "content_filter"}]})
    outcome = read(VENDOR, opening + chunk("Hi") + STOP + verdict + DONE)
    assert (outcome.of(Start)[0].id, outcome.finish) == ("c1", "content_filter")
    assert extras(outcome, "chunk") == [{"prompt_filter_results": [{"prompt_index": 0}]}]


USAGE = {"prompt_tokens": 7, "completion_tokens": 2.0, "prompt_cache_hit_tokens": 4, "reasoning_tokens": 1}


@pytest.mark.parametrize(
    "payload",
    [
        {"choices": [], "usage": USAGE},
        {"usage": USAGE},
        {"x_groq": {"usage": USAGE}},
        {"choices": [{"delta": {}, "usage": USAGE}]},
    ],
)
def test_usage_is_found_wherever_a_vendor_keeps_it_and_the_last_counts(payload):
    early = sse({"choices": [{"delta": {"content": "Hi"}}], "usage": {"prompt_tokens": 7}})
    usage = answer(early, sse(payload), sse({"usage": {"prompt_tokens": None}})).usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (7, 2, 9)
    assert (usage.prompt_details, usage.completion_details) == ({"cached_tokens": 4}, {"reasoning_tokens": 1})


def test_a_whole_answer_in_place_of_a_stream_is_read_with_its_calls():
    message = {
        "content": "Hi",
        "reasoning_content": "Hm.",
        "tool_calls": [call("a", "{}"), call("b", {"n": 1})],
    }
    body = {"object": "chat.completion", "choices": [{"message": message, "finish_reason": "stop"}]}
    outcome = read(VENDOR, json.dumps(body, indent=2).encode())
    assert (outcome.text, outcome.reasoning, outcome.finish) == ("Hi", "Hm.", "tool_calls")
    assert outcome.calls == [("get_weather", "{}"), ("get_weather", '{"n":1}')]


def test_a_message_or_text_beside_deltas_is_not_said_twice():
    events = choice(delta={"content": "Hi"}, text="Hi"), choice(message={"content": "Hi"})
    assert answer(*events).text == "Hi"


def test_choices_are_kept_apart():
    outcome = answer(chunk("A"), chunk("B", index=1), chunk(finish="length", index=1), choices=2)
    assert [(text.text, text.choice) for text in outcome.deltas if isinstance(text, Text)] == [
        ("A", 0),
        ("B", 1),
    ]
    assert outcome.finish == "stop"


def test_a_refusal_is_not_text():
    outcome = answer(chunk(refusal="No."))
    assert (outcome.text, outcome.of(Refusal)) == ("", [Refusal("No.")])


def test_logprobs_get_openais_shape_or_another_name():
    ours = choice(delta={"content": "a"}, logprobs={"content": [{"token": "a", "logprob": None}]})
    theirs = choice(delta={"content": "b"}, logprobs=-0.5)
    outcome = answer(ours, theirs)
    assert outcome.of(Logprobs) == [
        Logprobs([{"token": "a", "logprob": -9999.0, "bytes": None, "top_logprobs": []}])
    ]
    assert extras(outcome, "choice") == [{"vendor_logprobs": -0.5}]


def test_a_web_source_is_a_citation_and_any_other_annotation_passes_on():
    web = {"type": "url_citation", "url_citation": {"url": "https://a.example", "end_index": 2}}
    file = {"type": "file", "name": "a.pdf"}
    outcome = answer(chunk("Hi", annotations=[web, file]))
    assert outcome.of(Citation) == [Citation("https://a.example", "", 0, 2)]
    assert extras(outcome, "delta") == [{"citations": [file]}]


def test_a_vendors_own_fields_pass_once_and_never_in_a_field_of_openais():
    fields = {"provider": "x", "service_tier": "on_demand", "choices": [{"delta": {"content": "a"}}]}
    outcome = answer(*(sse(fields | {"obfuscation": pad, "p": pad}) for pad in ("a", "bc")))
    assert extras(outcome, "chunk") == [{"provider": "x", "vendor_service_tier": "on_demand"}]


@pytest.mark.parametrize(
    "delta",
    [{"images": [{"type": "image_url"}]}, {"audio": {"data": "AA"}}, {"content": [{"type": "video"}]}],
)
def test_media_alone_is_an_answer(delta):
    outcome = read(VENDOR, chunk(**delta) + DONE)
    assert (outcome.finish, [extra.is_output for extra in outcome.of(VendorFields)]) == ("stop", [True])


@pytest.mark.parametrize(
    "payload",
    [
        {"choices": "Hi"},
        {"choices": [7]},
        {"choices": [{"delta": "Hi"}]},
        {"choices": [{"delta": {"content": 7}}]},
        {"choices": [{"delta": {"tool_calls": ["a"]}}]},
        {"choices": [{"delta": {}, "finish_reason": 1}]},
    ],
)
def test_an_event_of_the_wrong_shape_is_an_error(payload):
    assert answer(chunk("Hi"), sse(payload)).code == "upstream_malformed"


@pytest.mark.parametrize(
    ("vendor", "counted", "billed"), [("xai", 27, 313), ("xai", 313, 313), ("openai", 313, 313)]
)
def test_completion_tokens_hold_the_reasoning_once(vendor, counted, billed):
    usage = {"prompt_tokens": 10, "completion_tokens": counted, "total_tokens": 323}
    usage["completion_tokens_details"] = {"reasoning_tokens": 286}
    body = chunk("a", "stop") + sse({"choices": [], "usage": usage}) + DONE
    assert read(vendor, body).usage.completion_tokens == billed
