"""What a client of Gemini's routes gets, in each of their three forms."""

import json

import pytest

from adapters.deltas import VendorFields
from adapters.errors import truncated
from tests.doctor.streams import call_piece
from tests.support.gemini import (
    ARRAY,
    EVENTS,
    WHOLE,
    accept,
    answer,
    candidates_in,
    event,
    parts_in,
    responses_in,
    use,
    written,
)
from tests.support.offline import adapter_for, read
from tests.support.samples import DONE, PNG, anthropic_block, anthropic_message, chat_stream, chunk, sse

CHAT = "openai-compatible"
THOUGHTS = {"generationConfig": {"thinkingConfig": {"includeThoughts": True}}}
USAGE = {"promptTokenCount": 5, "candidatesTokenCount": 7, "totalTokenCount": 12, "trafficType": "ON_DEMAND"}
in_every_form = pytest.mark.parametrize("method", [EVENTS, ARRAY, WHOLE])
in_both_streams = pytest.mark.parametrize("method", [EVENTS, ARRAY])


def text_of(responses, thought=False, index=0):
    return "".join(
        p.get("text", "") for p in parts_in(responses, index) if p.get("thought", False) == thought
    )


def finishes_in(responses):
    return [each["finishReason"] for each in candidates_in(responses) if "finishReason" in each]


@in_every_form
def test_text_arrives_whole_and_the_last_response_has_the_finish_and_the_usage(method):
    words = ["100%", " \u2028\u2029", "\0", "\n\ndata: ", "你好"]
    details = {
        "prompt_tokens_details": {"cached_tokens": 6},
        "completion_tokens_details": {"reasoning_tokens": 2},
    }
    usage = sse({"choices": [], "usage": {"prompt_tokens": 10, "completion_tokens": 3, **details}})
    responses = answer(CHAT, b"".join(map(chunk, words)) + chunk(finish="length") + usage + DONE, method)
    assert text_of(responses) == "".join(words)
    assert finishes_in(responses) == finishes_in(responses[-1:]) == ["MAX_TOKENS"]
    assert all(each["content"]["parts"] for each in candidates_in(responses))
    assert responses[-1]["usageMetadata"] == {
        "promptTokenCount": 10,
        "cachedContentTokenCount": 6,
        "candidatesTokenCount": 1,
        "thoughtsTokenCount": 2,
        "totalTokenCount": 13,
    }


@in_every_form
@pytest.mark.parametrize(("fields", "shown"), [({}, ""), (THOUGHTS, "Hm, so.")])
def test_thoughts_come_only_if_asked_for(method, fields, shown):
    body = chunk(reasoning_content="Hm,") + chunk(reasoning_content=" so.") + chat_stream(["a", "b"])
    responses = answer(CHAT, body, method, **fields)
    assert (text_of(responses, thought=True), text_of(responses)) == (shown, "ab")


@in_both_streams
@pytest.mark.parametrize("vendor", [CHAT, "gemini"])
def test_a_failure_is_the_error_after_the_text_with_no_finish_and_no_call(method, vendor):
    body = {
        CHAT: chunk("a") + chunk("b") + call_piece("{}", 0, "f", "c"),
        "gemini": event("a", finishReason="STOP") + event("b", use()) + event("c")[:20],
    }[vendor]
    *responses, last = answer(vendor, body, method)
    assert (parts_in(responses), finishes_in(responses)) == ([{"text": "a"}, {"text": "b"}], [])
    assert (last["error"]["code"], last["error"]["status"]) == (502, "UNAVAILABLE")
    assert last["error"]["details"][0]["reason"] == "upstream_truncated"


@in_both_streams
@pytest.mark.parametrize("fails", [False, True])
def test_keepalives_and_heartbeats_may_come_at_any_time(method, fails):
    writer, deltas = accept(method=method)[1], read(CHAT, chat_stream(["a", "b"])).deltas
    body = b"".join(
        writer.keepalive + writer.heartbeat() + writer.write([delta]) for delta in deltas[: -fails or None]
    )
    responses = responses_in(body + (writer.fail(truncated("cut")) if fails else b""), method)
    assert (text_of(responses), "error" in responses[-1]) == ("ab", fails)
    assert responses[0]["candidates"][0]["content"]["parts"] == [{"text": ""}]


@in_every_form
def test_interleaved_calls_come_whole_in_one_response_and_an_unfinished_one_not_at_all(method):
    begun = call_piece('{"city":', 0, "get_weather", "a") + call_piece('{"ci', 1, "get_weather", "b")
    begun += call_piece('"Oslo"}', 0)
    whole = answer(CHAT, begun + call_piece('ty":"Lima"}', 1) + chunk(finish="tool_calls") + DONE, method)
    assert (parts_in(whole[-1:]), finishes_in(whole)) == ([use(id="a"), use(city="Lima", id="b")], ["STOP"])
    cut = answer(CHAT, begun + chunk(finish="tool_calls") + DONE, method)
    assert (parts_in(cut), finishes_in(cut)) == ([use(id="a")], ["MAX_TOKENS"])


def test_a_refusal_is_text_that_ends_with_safety():
    responses = answer(CHAT, chunk(refusal="No.") + chunk(finish="stop") + DONE)
    assert (text_of(responses), finishes_in(responses)) == ("No.", ["SAFETY"])


@in_every_form
def test_several_candidates_stay_apart(method):
    body = chunk("a") + chunk("x", index=1) + chunk("b", "stop") + chunk("y", "length", index=1) + DONE
    responses = answer(CHAT, body, method, choices=2)
    assert (text_of(responses), text_of(responses, index=1)) == ("ab", "xy")
    assert [each["finishReason"] for each in responses[-1]["candidates"]] == ["STOP", "MAX_TOKENS"]


def test_images_logprobs_and_a_vendors_own_fields_have_a_place():
    logprobs = {
        "content": [{"token": "a", "logprob": -1.0, "top_logprobs": [{"token": "b", "logprob": -2.0}]}]
    }
    body = sse({"choices": [{"index": 0, "delta": {"content": "a"}, "logprobs": logprobs}], "provider": "P"})
    body += chunk(images=[{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}])
    [candidate] = answer(CHAT, body + chunk(finish="stop") + DONE, WHOLE)[0]["candidates"]
    assert candidate["content"]["parts"] == [
        {"text": "a"},
        {"inlineData": {"mimeType": "image/png", "data": PNG}},
    ]
    assert candidate["logprobsResult"] == {
        "chosenCandidates": [{"token": "a", "logProbability": -1.0}],
        "topCandidates": [{"candidates": [{"token": "b", "logProbability": -2.0}]}],
    }
    assert candidate["vendor_fields"] == {"provider": "P"}


def test_the_sources_of_a_search_are_placed_by_bytes():
    cited = {"type": "text", "text": "晴", "citations": [{"url": "https://a.example/", "title": "A"}]}
    body = anthropic_message(
        anthropic_block(0, {"type": "text", "text": "奥斯陆"}), anthropic_block(1, cited)
    )
    last = candidates_in(answer("anthropic", body, tools=[{"googleSearch": {}}]))[-1]
    assert last["groundingMetadata"] == {
        "groundingChunks": [{"web": {"uri": "https://a.example/", "title": "A"}}],
        "groundingSupports": [{"segment": {"startIndex": 9, "endIndex": 12}, "groundingChunkIndices": [0]}],
    }


def test_a_source_is_placed_after_a_long_run_of_text():
    plain = [anthropic_block(at, {"type": "text", "text": "ab"}) for at in range(4)]
    cited = {"type": "text", "text": "c", "citations": [{"url": "https://a.example/", "title": "A"}]}
    body = anthropic_message(*plain, anthropic_block(4, cited))
    last = candidates_in(answer("anthropic", body, tools=[{"googleSearch": {}}]))[-1]
    assert last["groundingMetadata"]["groundingSupports"][0]["segment"] == {"startIndex": 8, "endIndex": 9}


def test_finished_arguments_that_are_no_object_reach_the_client():
    call = {"index": 0, "id": "a", "function": {"name": "f", "arguments": "[1]"}}
    [part] = parts_in(answer(CHAT, chunk(tool_calls=[call]) + chunk(finish="tool_calls") + DONE))
    assert part["functionCall"]["args"] == {"invalid_arguments": "[1]"}


def test_audio_is_inline_data():
    [part] = parts_in(answer(CHAT, chunk(audio={"data": "AAAA"}) + chunk(finish="stop") + DONE))
    assert part == {"inlineData": {"mimeType": "audio/L16;codec=pcm;rate=24000", "data": "AAAA"}}


def test_logprobs_without_text_are_not_replaced_by_the_next():
    choices = ({"delta": {}, "logprobs": {"content": [{"token": token, "logprob": -1}]}} for token in "ab")
    body = b"".join(sse({"choices": [choice]}) for choice in choices) + chat_stream("ab")
    [whole] = candidates_in(answer(CHAT, body, WHOLE))
    assert [each["token"] for each in whole["logprobsResult"]["chosenCandidates"]] == ["a", "b"]


def test_a_whole_answer_has_its_candidates_in_order():
    body = event("b", index=1, finishReason="STOP") + event("a", index=0, finishReason="STOP")
    [whole] = answer("gemini", body, WHOLE, choices=2)
    assert [each["index"] for each in whole["candidates"]] == [0, 1]


def test_a_signature_outlasts_a_text_that_a_stage_takes_out():
    adapter = adapter_for("gemini", think_tags="open")
    body = event({"text": "</think>", "thoughtSignature": "c2ln"}, finishReason="STOP")
    assert parts_in(answer(adapter, body)) == [{"text": "", "thoughtSignature": "c2ln"}]


def test_a_call_of_googles_that_comes_in_pieces_is_an_error_and_is_not_sent():
    assert read("gemini", event(use(willContinue=True)), api="gemini").calls == []


@in_every_form
def test_nothing_of_googles_own_answer_is_lost(method):
    parts = [
        {"text": "Hm.", "thought": True},
        {"executableCode": {"code": "1"}, "thoughtSignature": "b25l"},
        {"text": "a"},
        {"text": "b", "thoughtSignature": "dHdv", "novelField": 1},
        use(id="googles", novelField=2) | {"thoughtSignature": "dGhyZWU="},
        {"inlineData": {"mimeType": "image/png", "data": PNG}},
        {"text": "", "thoughtSignature": "Zm91cg=="},
    ]
    ending = {
        "finishReason": "RECITATION",
        "finishMessage": "So.",
        "groundingMetadata": {"webSearchQueries": ["q"]},
    }
    beside = {
        "usageMetadata": USAGE,
        "novelField": 3,
        "responseId": "r",
        "modelVersion": "v",
        "createTime": "t",
    }
    body = event(*parts[:2], beside={"responseId": "r", "modelVersion": "v"}) + b"".join(
        map(event, parts[2:-1])
    )
    responses = answer("gemini", body + event(parts[-1], beside=beside, **ending), method)
    assert parts_in(responses) == parts
    assert candidates_in(responses)[-1].items() >= ending.items()
    assert {name: value for each in responses for name, value in each.items()}.items() >= beside.items()
    assert responses[-1]["usageMetadata"] == USAGE


def test_each_of_googles_responses_keeps_its_own_sources():
    sources = [{"citationSources": [{"uri": uri}]} for uri in ("a", "b")]
    body = b"".join(event(citationMetadata=each) for each in sources) + event("x", finishReason="STOP")
    assert [each["citationMetadata"] for each in candidates_in(answer("gemini", body))[:2]] == sources
    [whole] = candidates_in(answer("gemini", body, WHOLE))
    assert whole["citationMetadata"] == {"citationSources": [{"uri": "a"}, {"uri": "b"}]}


def test_googles_calls_get_ids_and_share_the_last_response():
    responses = answer("gemini", event(use()) + event(use(city="Lima")) + event("", finishReason="STOP"))
    [first, second] = (part["functionCall"].pop("id") for part in parts_in(responses[-1:]))
    assert (first != second, parts_in(responses)) == (True, [use(), use(city="Lima")])


@in_every_form
def test_a_blocked_prompt_has_no_candidate(method):
    feedback = {"promptFeedback": {"blockReason": "BLOCKLIST"}}
    [response] = answer("gemini", sse(feedback), method)
    assert response.items() >= feedback.items() and "candidates" not in response


@in_every_form
@pytest.mark.parametrize(("ending", "word"), [({}, "SAFETY"), ({"finishReason": "SPII"}, "SPII")])
def test_a_block_that_comes_after_text_has_a_finish(method, ending, word):
    feedback = {"promptFeedback": {"blockReason": "OTHER"}, "usageMetadata": USAGE}
    responses = answer("gemini", event("a") + event(beside=feedback, **ending), method)
    assert candidates_in(responses)[-1]["finishReason"] == word
    assert responses[-1].items() >= feedback.items()


def test_each_of_googles_responses_keeps_its_own_ratings_and_another_api_gets_the_last():
    ratings = [[{"category": "HARM_CATEGORY_HARASSMENT", "probabilityScore": score}] for score in range(4)]
    body = b"".join(event("a", safetyRatings=each) for each in ratings) + event("", finishReason="STOP")
    assert [each.get("safetyRatings") for each in candidates_in(answer("gemini", body))] == [*ratings, None]
    assert [each.fields for each in read("gemini", body).of(VendorFields)] == [{"safetyRatings": ratings[-1]}]


def test_half_a_character_in_googles_own_fields_does_not_break_the_answer():
    body = event({"executableCode": {"code": "X"}}, use(city="X"), finishReason="STOP").replace(
        b"X", rb"\ud83d"
    )
    code, call = parts_in(responses_in(written("gemini", body)))
    assert json.dumps([code["executableCode"]["code"], call["functionCall"]["args"]["city"]]) == json.dumps(
        ["\ufffd"] * 2
    )


def test_a_finish_reason_that_is_no_word_is_a_malformed_reply():
    body = event({"text": "a"}) + event({"text": "b"}, finishReason={"word": "STOP"})
    assert b"upstream_malformed" in written("gemini", body)
