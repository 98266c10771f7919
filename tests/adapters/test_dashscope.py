import json

import pytest

from adapters.base import EmbeddingRequest
from adapters.deltas import Citation, Start, Text, VendorFields
from adapters.errors import RequestError, VendorError
from tests.support.offline import BASE_URL, adapter_for, build, read
from tests.support.properties import check_protocol
from tests.support.samples import CITY, CONVERSATION, HI, PNG, WEATHER, call, result, sse

TEXT_URL = f"{BASE_URL}/services/aigc/text-generation/generation"
MULTIMODAL_URL = f"{BASE_URL}/services/aigc/multimodal-generation/generation"
EPHEMERAL = {"cache_control": {"type": "ephemeral"}}


def event(content="", finish="null", usage=None, output=None, index=0, **message):
    choice = {"index": index, "message": {"role": "assistant", "content": content, **message}}
    output = {"choices": [choice | {"finish_reason": finish}], **(output or {})}
    return b"id:1\n:HTTP_STATUS/200\n" + sse({"output": output, "usage": usage, "request_id": "r1"}, "result")


def messages_for(*messages, adapter="dashscope"):
    return build(adapter, messages=list(messages)).body["input"]["messages"]


def test_a_conversation_with_an_image_goes_to_the_multimodal_path():
    sent = build("dashscope", "qwen-plus", **CONVERSATION)
    assert (sent.url, sent.headers["x-dashscope-sse"], sent.dropped) == (MULTIMODAL_URL, "enable", [])
    assert sent.body["input"]["messages"] == [
        {"role": "system", "content": [{"text": "Be brief."}]},
        {
            "role": "user",
            "content": [{"text": "Which is warmer?"}, {"image": f"data:image/png;base64,{PNG}"}],
        },
        CONVERSATION["messages"][2] | {"content": [{"text": "I will look."}]},
        result("a", [{"text": "2 °C"}]),
        result("b", [{"text": "19 °C"}]),
    ]
    assert sent.body["parameters"] == {
        "result_format": "message",
        "incremental_output": True,
        "response_format": {"type": "json_schema", "json_schema": {"name": "warmest", "schema": CITY}},
        "tools": [WEATHER],
        "parallel_tool_calls": True,
    }


@pytest.mark.parametrize(
    ("model", "url", "content"),
    [
        ("qwen-plus", TEXT_URL, "Hi"),
        ("qwen3-8b", TEXT_URL, "Hi"),
        ("qwen3-vl-plus", MULTIMODAL_URL, [{"text": "Hi"}]),
        ("qwen3.6-plus", MULTIMODAL_URL, [{"text": "Hi"}]),
    ],
)
def test_the_model_decides_the_path_for_text(model, url, content):
    sent = build("dashscope", model)
    assert (sent.url, sent.body["input"]["messages"]) == (url, [{"role": "user", "content": content}])


def test_audio_and_video_keep_their_hints():
    audio = {"type": "input_audio", "input_audio": {"data": "AA==", "format": "wav"}}
    video = {"type": "video_url", "video_url": {"url": "https://example.com/a.mp4"}, "fps": 2}
    [message] = messages_for({"role": "user", "content": [audio, video]})
    assert message["content"] == [
        {"audio": "data:audio/wav;base64,AA=="},
        {"video": "https://example.com/a.mp4", "fps": 2},
    ]


def test_an_untidy_history_is_made_fit():
    long_id = "x" * 100
    system, user, asked, answered, aside, prefill = messages_for(
        {"role": "system", "content": "One."},
        {"role": "developer", "content": "Two."},
        {"role": "user", "content": ""},
        {"role": "assistant", "tool_calls": [call(long_id, '{"ci')]},
        result(long_id, ""),
        {"role": "system", "content": "Three."},
        {"role": "assistant", "content": "It is"},
    )
    assert system == {"role": "system", "content": "One.\nTwo."}
    assert user["content"] == answered["content"] == "(empty)"
    [entry] = asked["tool_calls"]
    assert entry["id"] == answered["tool_call_id"] != long_id
    assert json.loads(entry["function"]["arguments"]) == {"invalid_arguments": '{"ci'}
    assert aside == {"role": "user", "content": "<system>\nThree.\n</system>"}
    assert prefill == {"role": "assistant", "content": "It is", "partial": True}


def test_cache_control_stays_on_its_text():
    [message] = messages_for({"role": "user", "content": "Hi", **EPHEMERAL})
    assert message["content"] == [{"type": "text", "text": "Hi", **EPHEMERAL}]


def test_reasoning_comes_back_from_a_client_that_keeps_only_the_calls():
    first = {"index": 0, "id": "c1", "function": {"name": "get_weather", "arguments": '{"city":'}}
    rest = {"index": 0, "id": "", "function": {"arguments": '"Oslo"}'}}
    stream = (
        event(reasoning_content="Hm.")
        + event(tool_calls=[first])
        + event("", "tool_calls", tool_calls=[rest])
    )
    answer = read("dashscope", stream)
    assert (answer.reasoning, answer.finish) == ("Hm.", "tool_calls")
    history = [*HI, answer.message, result(answer.call_ids[0])]
    asked = {"role": "assistant", "content": "", "tool_calls": [call("c1")]}
    assert messages_for(*history)[1] == asked | {"reasoning_content": "Hm."}
    assert messages_for(*history, adapter=adapter_for("dashscope", replay_reasoning="never"))[1] == asked


FORCED = {"type": "function", "function": {"name": "get_weather"}}


@pytest.mark.parametrize(
    ("fields", "parameters", "dropped"),
    [
        ({"reasoning_effort": "low"}, {"enable_thinking": True, "thinking_budget": 2048}, []),
        ({"reasoning_effort": "none"}, {"enable_thinking": False}, []),
        ({"n": 2, "max_completion_tokens": 5, "stop": "x"}, {"n": 2, "max_tokens": 5, "stop": ["x"]}, []),
        ({"temperature": 1.5, "top_p": 1, "seed": 7}, {"temperature": 1.5, "top_p": 1, "seed": 7}, []),
        ({"temperature": 2, "top_p": 0, "seed": -1}, {}, ["temperature", "top_p", "seed"]),
        ({"frequency_penalty": 1, "user": "u", "n": 1}, {}, ["frequency_penalty", "user"]),
        ({"vendor_params": {"parameters": {"enable_search": True}}}, {"enable_search": True}, []),
        (
            {
                "tools": [WEATHER],
                "tool_choice": FORCED,
                "reasoning_effort": "low",
                "parallel_tool_calls": False,
            },
            {
                "tools": [WEATHER],
                "tool_choice": FORCED,
                "enable_thinking": False,
                "parallel_tool_calls": False,
            },
            ["reasoning_effort"],
        ),
    ],
)
def test_each_field_is_translated_or_dropped_by_name(fields, parameters, dropped):
    sent = build("dashscope", **fields)
    assert sent.body["parameters"] == {"result_format": "message", "incremental_output": True} | parameters
    assert sent.dropped == dropped


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"n": 5}, "`n`"),
        ({"n": 2, "tools": [WEATHER]}, "`n`"),
        ({"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "f"}}]}]}, "`file`"),
    ],
)
def test_what_would_change_the_answer_is_refused(fields, named):
    with pytest.raises(RequestError, match=f"dashscope does not support.*{named}"):
        build("dashscope", **fields)


def test_any_text_survives_any_cuts():
    check_protocol("dashscope", lambda words: b"".join(map(event, words)) + event(finish="stop"))


def test_a_finish_beside_text_counts_only_at_a_clean_end():
    stream = event([{"text": "Hi"}], "length")
    assert read("dashscope", stream).finish == "length"
    assert read("dashscope", stream, is_clean=False).code == "upstream_truncated"


def test_the_last_usage_counts_under_openais_names():
    details = {
        "output_tokens_details": {"reasoning_tokens": 2},
        "prompt_tokens_details": {"cached_tokens": 1},
    }
    last = {"input_tokens": 4, "output_tokens": 3, "image_tokens": 9, **details}
    answer = read(
        "dashscope", event("Hi", usage={"input_tokens": 4, "output_tokens": 1}) + event("", "stop", last)
    )
    usage = answer.usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (4, 3, 7)
    assert (usage.prompt_details, usage.completion_details) == ({"cached_tokens": 1}, {"reasoning_tokens": 2})
    assert (usage.extra, answer.of(Start)[0].id) == ({"image_tokens": 9}, "r1")


def test_choices_stay_apart_and_their_tokens_are_summed():
    one = event("a", "stop", {"input_tokens": 4, "output_tokens": 1})
    two = event("b", "stop", {"input_tokens": 4, "output_tokens": 2}, index=1)
    answer = read("dashscope", one + two, choices=2)
    assert [delta for delta in answer.deltas if isinstance(delta, Text)] == [Text("a", 0), Text("b", 1)]
    assert (answer.usage.prompt_tokens, answer.usage.completion_tokens) == (4, 3)
    assert read("dashscope", one, choices=2).code == "upstream_truncated"


def test_the_work_of_its_own_tools_is_passed_on_once():
    found = {"search_results": [{"title": "Oslo", "url": "https://example.com"}]}
    ran = [{"type": "code_interpreter", "code_interpreter": {"code": "1"}}]
    later = {"search_info": {"search_results": []}, "tool_info": ran}
    stream = (
        event(output={"search_info": found}) + event("Hi", output=later) + event(finish="stop", output=later)
    )
    answer = read("dashscope", stream)
    assert (answer.calls, answer.of(Citation)) == ([], [Citation("https://example.com", "Oslo")])
    blocks = [{"type": "search_info", "search_info": found}, {"type": "tool_info", "tool_info": ran}]
    assert [extra.fields for extra in answer.of(VendorFields)] == [{"vendor_blocks": blocks}]


def test_a_whole_answer_in_the_text_format_is_read():
    answer = read("dashscope", b'{"output": {"text": "Hi", "finish_reason": "stop"}}')
    assert (answer.text, answer.finish) == ("Hi", "stop")


@pytest.mark.parametrize("name", ["error", "result"])
def test_an_error_in_the_stream_keeps_its_code(name):
    answer = read("dashscope", event("Hi") + sse({"code": "Throttling.RateQuota", "message": "Slow."}, name))
    assert (answer.text, answer.code, answer.error.status) == ("Hi", "Throttling.RateQuota", 429)


@pytest.mark.parametrize(
    "path", ["", "/api/v1/", "/api/v1/v1", "/api/v1/services/aigc/multimodal-generation/generation"]
)
def test_slips_in_the_address_work(path):
    host = "https://dashscope-intl.aliyuncs.com"
    assert adapter_for("dashscope", host + path).endpoint.base_url == f"{host}/api/v1"


def test_the_address_of_the_compatible_api_is_named():
    with pytest.raises(ValueError, match='vendor = "qwen"'):
        adapter_for("dashscope", "https://dashscope.aliyuncs.com/compatible-mode/v1")


def test_models_are_listed_page_by_page():
    adapter = adapter_for("dashscope")
    page = {"models": [{"model": "qwen-plus"}], "page_no": 1, "page_size": 100, "total": 200}
    first = adapter.read_models({"output": page, "code": None, "message": None})
    assert first.names == ["qwen-plus"]
    assert adapter.models_request(first.next_cursor).url == f"{BASE_URL}/models?page_no=2&page_size=100"
    assert adapter.read_models({"output": page | {"page_no": 2}}).next_cursor is None
    with pytest.raises(VendorError, match="Bad key"):
        adapter.read_models({"code": "InvalidApiKey", "message": "Bad key."})


def test_embeddings_go_in_batches_and_come_in_the_order_of_the_inputs():
    adapter = adapter_for("dashscope")
    first, second = adapter.embedding_requests(EmbeddingRequest("e", list("abcdefghijk"), 64), "e")
    assert first.url == f"{BASE_URL}/services/embeddings/text-embedding/text-embedding"
    assert json.loads(second.body) == {
        "model": "e",
        "input": {"texts": ["k"]},
        "parameters": {"dimension": 64},
    }
    entries = [{"text_index": 1, "embedding": [2.0]}, {"text_index": 0, "embedding": [1.0]}]
    answer = adapter.read_embeddings({"output": {"embeddings": entries}, "usage": {"total_tokens": 5}})
    assert (answer.vectors, answer.prompt_tokens) == ([[1.0], [2.0]], 5)
