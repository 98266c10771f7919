import json
from base64 import b64decode, b64encode

import pytest

from adapters.deltas import Citation, Finish, Logprobs, Start, Text, VendorFields
from app.apis.chat.writer import ChatWriter
from tests.support.offline import read
from tests.support.properties import check_protocol
from tests.support.samples import PNG, sse

CALL = {"functionCall": {"name": "get_weather", "args": {"city": "Oslo"}}}
QUOTA = {"error": {"code": 429, "message": "Quota exceeded.", "status": "RESOURCE_EXHAUSTED"}}


def payload(*parts, top=None, **candidate):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    return {"candidates": [{"content": {"role": "model", "parts": parts}, **candidate}], **(top or {})}


def event(*parts, **fields):
    return sse(payload(*parts, **fields))


STOP = event("", finishReason="STOP")


def completion(body):
    outcome = read("gemini", body)
    assert not outcome.error
    return json.loads(ChatWriter("id", "model", True).whole(outcome.deltas))


def message(body):
    return completion(body)["choices"][0]["message"]


def as_array(words):
    return json.dumps([*map(payload, words), payload("", finishReason="STOP")], indent=1).encode()


@pytest.mark.parametrize(
    ("vendor", "stream_of"),
    [
        ("gemini", lambda words: b"".join(map(event, words)) + STOP),
        ("vertex", lambda words: b"".join(map(event, words[:-1])) + event(words[-1], finishReason="STOP")),
        ("gemini", as_array),
    ],
    ids=["finish apart", "finish beside text", "array"],
)
def test_any_cut_gives_the_same_answer_or_an_error(vendor, stream_of):
    check_protocol(vendor, stream_of)


def test_a_body_that_ends_without_a_finish_reason_is_truncated():
    outcome = read("gemini", event("Half") + event(" of it", finishReason="FINISH_REASON_UNSPECIFIED"))
    assert (outcome.text, outcome.code) == ("Half of it", "upstream_truncated")


def test_a_finish_on_every_event_counts_only_at_a_clean_end():
    body = event("One", finishReason="STOP") + event(" two", finishReason="STOP")
    assert (read("gemini", body).text, read("gemini", body).finish) == ("One two", "stop")
    assert read("gemini", body, is_clean=False).code == "upstream_truncated"


@pytest.mark.parametrize(
    ("word", "reason"),
    [("MAX_TOKENS", "length"), ("CONTINUATION", "length"), ("SPII", "content_filter"), ("NEW_ONE", "stop")],
)
def test_finish_reasons(word, reason):
    assert read("gemini", event("Hi") + event(finishReason=word)).finish == reason


def test_a_failed_generation_is_an_error_after_the_text_of_its_own_event():
    failed = event(" look", finishReason="MALFORMED_FUNCTION_CALL", finishMessage="Malformed: print(")
    outcome = read("gemini", event("I will") + failed)
    assert (outcome.text, outcome.finish, outcome.code) == ("I will look", None, "malformed_function_call")
    assert "Malformed: print(" in outcome.error.message


@pytest.mark.parametrize("error", [sse(QUOTA), json.dumps(QUOTA, indent=2).encode()], ids=["framed", "bare"])
def test_an_error_after_a_finish_is_still_an_error(error):
    outcome = read("gemini", event("Hi", finishReason="STOP") + error)
    assert (outcome.text, outcome.error.status, outcome.error.message) == ("Hi", 429, "Quota exceeded.")


@pytest.mark.parametrize("choices", [1, 3])
def test_a_blocked_prompt_is_a_filtered_answer_that_says_why(choices):
    feedback = {"blockReason": "JAILBREAK"}
    outcome = read("gemini", sse({"promptFeedback": feedback}), choices=choices)
    assert (outcome.finish, outcome.code) == ("content_filter", None)
    assert outcome.of(VendorFields) == [VendorFields("chunk", {"promptFeedback": feedback})]


def test_a_filtered_answer_has_the_last_ratings_once_and_the_vendors_reason():
    low, high = ([{"category": "HARM_CATEGORY_HARASSMENT", "probability": p}] for p in ("LOW", "HIGH"))
    body = event("A", safetyRatings=low) + event("B", safetyRatings=high) + event(finishReason="SAFETY")
    [choice] = completion(body)["choices"]
    assert (choice["finish_reason"], choice["finishReason"]) == ("content_filter", "SAFETY")
    assert choice["safetyRatings"] == high


def test_a_whole_answer_in_place_of_a_stream():
    names = {"responseId": "r1", "modelVersion": "gemini-x"}
    whole = payload({"text": "Hm.", "thought": True}, "Hi", CALL, finishReason="STOP", top=names)
    outcome = read("gemini", json.dumps(whole, indent=2).encode())
    assert (outcome.reasoning, outcome.text, outcome.finish) == ("Hm.", "Hi", "tool_calls")
    assert [(start.id, start.model) for start in outcome.of(Start)] == [("r1", "gemini-x")]


def test_equal_calls_are_two_calls_and_one_without_arguments_has_an_empty_object():
    outcome = read("gemini", event(CALL) + event(CALL, {"functionCall": {"name": "now"}}) + STOP)
    assert outcome.calls == [("get_weather", '{"city":"Oslo"}')] * 2 + [("now", "{}")]
    assert len(set(outcome.call_ids)) == 3


def test_arguments_in_pieces_are_never_taken_for_a_whole_call():
    opening = {"functionCall": {"name": "get_weather", "willContinue": True}}
    outcome = read("vertex", event(opening) + STOP)
    assert (outcome.calls, outcome.code) == ([], "upstream_malformed")


def test_usage_is_the_last_with_counts_and_includes_thoughts_and_tool_prompts():
    counts = {
        "promptTokenCount": 100,
        "cachedContentTokenCount": 60,
        "toolUsePromptTokenCount": 7,
        "candidatesTokenCount": 5,
        "thoughtsTokenCount": 20,
        "promptTokensDetails": [
            {"modality": "TEXT", "tokenCount": 70},
            {"modality": "AUDIO", "tokenCount": 30},
        ],
    }
    body = event("A", top={"usageMetadata": {"promptTokenCount": 1}}) + event(
        "B", top={"usageMetadata": counts}
    )
    usage = read(
        "gemini", body + event(finishReason="STOP", top={"usageMetadata": {"trafficType": "X"}})
    ).usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (107, 25, 132)
    assert usage.prompt_details == {"cached_tokens": 60, "audio_tokens": 30}
    assert usage.completion_details == {"reasoning_tokens": 20}


def test_usage_that_comes_after_the_finish_counts():
    late = event("", top={"usageMetadata": {"promptTokenCount": 3, "candidatesTokenCount": 4}})
    assert read("gemini", event("Hi") + STOP + late).usage.total_tokens == 7


def test_candidates_are_choices_and_each_must_finish():
    body = event("A") + event("x", index=1) + event("B") + STOP
    assert read("gemini", body, choices=2).code == "upstream_truncated"
    deltas = read("gemini", body + event("y", index=1, finishReason="MAX_TOKENS"), choices=2).deltas
    assert [d for d in deltas if isinstance(d, Text)] == [Text("A"), Text("x", 1), Text("B"), Text("y", 1)]
    assert [d.reason for d in deltas if isinstance(d, Finish)] == ["stop", "length"]


def test_grounding_is_placed_in_characters_and_its_sources_are_numbered_across_events():
    before, cited = "Été 🌍: ", "你好"
    start = len(before.encode())
    supports = [
        {"segment": {"endIndex": 5}, "groundingChunkIndices": [0, 9]},
        {"segment": {"startIndex": start, "endIndex": start + 6}, "groundingChunkIndices": [1]},
    ]
    first = {"groundingChunks": [{"web": {"uri": "https://a.example", "title": "A"}}]}
    last = {"groundingChunks": [{"maps": {"uri": "https://b.example"}}], "groundingSupports": supports}
    body = event({"text": "Ü", "thought": True}, groundingMetadata=first) + event(before) + event(cited)
    outcome = read("gemini", body + event("!", finishReason="STOP", groundingMetadata=last))
    found = [(c.url, c.title, outcome.text[c.start : c.end]) for c in outcome.of(Citation)]
    assert found == [("https://a.example", "A", "Été"), ("https://b.example", "", cited)]


@pytest.mark.parametrize("name", ["citationSources", "citations"])
def test_recited_sources_are_annotations_and_keep_their_licence(name):
    metadata = {name: [{"startIndex": 2, "endIndex": 4, "uri": "https://a.example", "license": "mit"}]}
    said = message(event("éab", citationMetadata=metadata) + STOP)
    [annotation] = said["annotations"]
    assert (annotation["url_citation"]["start_index"], annotation["url_citation"]["end_index"]) == (1, 3)
    assert said["vendor_blocks"] == [{"type": "citationMetadata", "citationMetadata": metadata}]


def test_code_that_google_ran_is_passed_on_and_is_no_tool_call():
    code = {"executableCode": {"language": "PYTHON", "code": "print(2)"}}
    output = {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "2\n"}}
    [choice] = completion(event(code | {"thoughtSignature": "c2ln"}) + event(output, "2") + STOP)["choices"]
    blocks = [{"type": "executableCode", **code}, {"type": "codeExecutionResult", **output}]
    assert choice["message"] == {"role": "assistant", "content": "2", "vendor_blocks": blocks}
    assert choice["finish_reason"] == "stop"


def test_an_image_is_a_data_url_but_a_draft_among_the_thoughts_is_not_the_answer():
    image = {"inlineData": {"mimeType": "image/png", "data": PNG}}
    said = message(event(image | {"thought": True}) + event(image, finishReason="STOP"))
    assert said["images"] == [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}]
    assert said["vendor_blocks"] == [{"type": "inlineData", **image}]


def test_pieces_of_speech_join_as_base64():
    pieces = [b"\1\2\3\4", b"\5\6\7\10\11\12", b"\13\14\15\16"]
    blobs = [{"mimeType": "audio/L16;codec=pcm;rate=24000", "data": b64encode(p).decode()} for p in pieces]
    said = message(b"".join(event({"inlineData": blob}) for blob in blobs) + STOP)
    assert b64decode(said["audio"]["data"], validate=True) == b"".join(pieces)


def test_logprobs_take_openais_shape():
    result = {
        "chosenCandidates": [{"token": "é"}],
        "topCandidates": [{"candidates": [{"token": "é"}, {"token": "e", "logProbability": -9.5}]}],
    }
    [logprobs] = read("gemini", event("é", logprobsResult=result) + STOP).of(Logprobs)
    chosen = {"token": "é", "logprob": 0.0, "bytes": [195, 169]}
    assert logprobs.content == [
        chosen | {"top_logprobs": [chosen, {"token": "e", "logprob": -9.5, "bytes": [101]}]}
    ]


@pytest.mark.parametrize(
    "odd",
    [
        {"candidates": "text"},
        {"candidates": [{"content": {"parts": ["text"]}}]},
        payload({"text": 5}),
        payload({"functionCall": {"args": {}}}),
        payload("Hi", index="first"),
        payload(finishReason="STOP", top={"usageMetadata": {"promptTokenCount": "many"}}),
    ],
)
def test_an_event_of_the_wrong_shape_is_malformed(odd):
    assert read("gemini", event("Hi") + sse(odd) + STOP).code == "upstream_malformed"
