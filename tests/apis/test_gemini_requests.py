"""What each kind of upstream is sent for a request to Gemini's routes."""

import base64
import json
import re
from contextlib import suppress

import pytest

from adapters.errors import RequestError
from adapters.gemini.contents import WAIVER
from adapters.translation.defaults import with_defaults
from app.apis.gemini import embeddings
from app.apis.gemini.schema import json_schema
from app.estimates import tokens_in_prompt
from tests.support.gemini import WEATHER, accept, answer, model, parts_in, result, send, use, user
from tests.support.offline import adapter_for, sent_by
from tests.support.samples import CITY, PNG, anthropic_block, anthropic_message

CHAT, CLAUDE, GEMINI_3 = "openai-compatible", "claude-sonnet-4-5", "gemini-3-pro-preview"
NOVEL = {"novelField": {"inner_name": [1, None]}}
IMAGE = {"inlineData": {"mimeType": "image/png", "data": PNG}}
THINKING = {"type": "thinking", "thinking": "Hm?>>>", "signature": "claudes-own"}
CLAUDES_CALL = anthropic_message(
    anthropic_block(0, THINKING),
    anthropic_block(
        1, {"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": {"city": "Oslo"}}
    ),
    stop="tool_use",
)
THINKS = {"generationConfig": {"thinkingConfig": {"includeThoughts": True, "thinkingBudget": 2048}}}


def in_snake_case(value):
    if isinstance(value, list):
        return list(map(in_snake_case, value))
    if not isinstance(value, dict):
        return value
    return {re.sub("([A-Z])", r"_\1", name).lower(): in_snake_case(inner) for name, inner in value.items()}


def claudes_turn(keeps_id=True, keeps_signature=True, **fields):
    """The model's parts and the call's result, from a client that may forget a field."""
    *thoughts, part = parts_in(answer("anthropic", CLAUDES_CALL, **THINKS, **fields))
    signature = part.pop("thoughtSignature")
    if keeps_signature:  # As the Python SDK sends it back.
        part["thoughtSignature"] = base64.urlsafe_b64encode(
            base64.b64decode(signature, validate=True)
        ).decode()
    if not keeps_id:
        del part["functionCall"]["id"]
    named = {"id": part["functionCall"]["id"]} if keeps_id else {}
    return [*map(model, thoughts), model(part), model(""), user(result("Rain", **named))]


@pytest.mark.parametrize("spelled", [lambda value: value, in_snake_case], ids=["camel", "snake"])
def test_google_gets_the_request_as_it_came(spelled):
    history = spelled(
        [
            model({"executableCode": {"code": "1"}}, use(id="a") | {"thoughtSignature": "c2ln"}, use())
            | NOVEL,
            user(
                result("Rain", id="a", **NOVEL), result("Fog"), NOVEL, {"fileData": {"fileUri": "gs://a/b"}}
            ),
        ]
    )
    fields = spelled(
        {
            "tools": [WEATHER, {"googleSearch": {}}, NOVEL],
            "toolConfig": {"functionCallingConfig": {"mode": "NOVEL"}},
            "safetySettings": [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_ONLY_HIGH"}],
            "cachedContent": "cachedContents/a",
            "generationConfig": {"responseMimeType": "text/x.enum", "maxOutputTokens": 10**6, **NOVEL},
            **NOVEL,
        }
    )
    sent = send("gemini", *history, name=GEMINI_3, **fields)
    assert sent.body == {"contents": [user("Hi"), *history], **fields}
    assert (sent.dropped, sent.adjusted) == ([], [])


def test_only_the_path_names_the_model():
    assert "model" not in send("gemini", model="models/dear").body
    with pytest.raises(RequestError, match="another model"):
        send("vertex", generation_config={"routing_config": {"autoMode": {}}})


def test_the_first_call_of_each_step_gets_the_waiver_if_its_signature_is_lost():
    history = [model("So."), model(use()), model(use()), user(result("a"), result("b")), model(use())]
    contents = send("gemini", *history, name=GEMINI_3).body["contents"]
    signatures = [
        part.get("thoughtSignature") for each in contents for part in each["parts"] if "functionCall" in part
    ]
    assert signatures == [WAIVER, None, WAIVER]


def test_vertex_gets_no_ids():
    body = send("vertex", model(use(id="call_1")), user(result("Rain", id="call_1")), name=GEMINI_3).body
    assert "call_1" not in json.dumps(body) and "Rain" in json.dumps(body)


@pytest.mark.parametrize(
    "memory",
    [{}, {"keeps_id": False}, {"keeps_signature": False}, {"headers": {"user-agent": "GeminiCLI/1.0"}}],
    ids=["all", "signature", "id", "Gemini CLI"],
)
def test_state_goes_back_once_and_only_to_its_issuer(memory):
    turn, fields = claudes_turn(**memory), {"tools": [WEATHER], **THINKS}
    _, said, answered = send("anthropic", *turn, name=CLAUDE, **fields).body["messages"]
    assert said["content"] == [
        THINKING,
        {"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": {"city": "Oslo"}},
    ]
    assert answered["content"][0]["tool_use_id"] == "toolu_1"
    for vendor in ("gemini", CHAT):
        body = json.dumps(send(vendor, *turn, name=GEMINI_3, **fields).body)
        assert not re.search(r"[\w+/-]{40}", body), body
        assert (WAIVER in body) == (vendor == "gemini")


def test_gemini_cli_gets_ids_that_fit_in_a_file_name():
    _, call, *_ = claudes_turn(headers={"user-agent": "GeminiCLI/0.72.0/m (linux; x64)"})
    assert call["parts"][0]["functionCall"]["id"] == "toolu_1"


def test_a_result_answers_the_call_with_its_id_or_else_the_first_open_one_with_its_name():
    calls = model(use(city="A", id="a"), use("clock"), use(city="B"), use(city="C"))
    results = user(result("b"), result("noon", "clock"), result("c"), result("a", id="a"))
    _, asked, *answers = send(CHAT, calls, results).body["messages"]
    assert [each["content"] for each in answers] == ["a", "noon", "b", "c"]
    assert [each["tool_call_id"] for each in answers] == [call["id"] for call in asked["tool_calls"]]


def test_an_answer_that_was_kept_frame_by_frame_is_one_message_again():
    frames = [model({"text": "Hm.", "thought": True}), model("Sun"), model(""), model("ny.")]
    said = send(CHAT, *frames, user("And?")).body["messages"][1]
    assert (said["content"], said["reasoning_content"]) == ("Sunny.", "Hm.")


@pytest.mark.parametrize(
    ("response", "text"),
    [({"output": "a"}, "a"), ({"error": "a"}, "Error: a"), ({"output": "a", "b": 1}, '{"output":"a","b":1}')],
)
def test_a_result_loses_none_of_its_fields(response, text):
    answered = user({"functionResponse": {"name": "get_weather", "response": response}})
    assert send(CHAT, model(use()), answered).body["messages"][-1]["content"] == text


def test_media_are_translated_also_in_a_result_and_from_the_url_safe_alphabet():
    data = base64.b64decode(PNG) + b"\xfb\xff\xfe" * 4 + b"a"
    image = {
        "inline_data": {"mime_type": "image/png", "data": base64.urlsafe_b64encode(data).decode().rstrip("=")}
    }
    note = {"inlineData": {"mimeType": "text/plain", "data": base64.b64encode("灯".encode()).decode()}}
    answered = send("anthropic", model(use()), user(result("Rain", parts=[image]), note)).body["messages"][-1]
    [_, picture], said = answered["content"][0]["content"], answered["content"][1]
    assert (picture["source"]["data"], said["text"]) == (base64.b64encode(data).decode(), "灯")


def test_both_spellings_and_a_list_of_one_give_the_same_request():
    history = [model(use()), user(result("Rain"), IMAGE)]
    fields = {
        "systemInstruction": user("Be brief."),
        "tools": [WEATHER],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["get_weather"]}},
        "generationConfig": {"maxOutputTokens": 9, "topP": 0.5, "stopSequences": ["x"], "seed": 7},
    }
    sent = send(CHAT, *history, **fields)
    assert sent == send(CHAT, *in_snake_case(history), **in_snake_case(fields))
    assert sent == send(
        CHAT, *history, **fields | {"tools": WEATHER, "systemInstruction": {"parts": {"text": "Be brief."}}}
    )
    assert sent.body.items() >= {"max_tokens": 9, "top_p": 0.5, "stop": ["x"], "seed": 7}.items()
    assert sent.body["tool_choice"] == {"type": "function", "function": {"name": "get_weather"}}


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        (
            {"type": "STRING", "nullable": True, "enum": ["A"]},
            {"type": ["string", "null"], "enum": ["A", None]},
        ),
        ({"type": "INTEGER", "format": "enum", "enum": ["-1"]}, {"type": "integer", "enum": [-1]}),
        ({"min_items": "1", "items": {"type": "NUMBER"}}, {"minItems": 1, "items": {"type": "number"}}),
        (
            {"any_of": [{"type": "STRING"}], "nullable": True},
            {"anyOf": [{"type": "string"}, {"type": "null"}]},
        ),
        (
            {"ref": "#/defs/A", "defs": {"A": {"type": "NULL"}}},
            {"$ref": "#/$defs/A", "$defs": {"A": {"type": "null"}}},
        ),
        (
            {"properties": {"nullable": {}, "any_of": {"const": None}}, "propertyOrdering": ["any_of"]},
            {"properties": {"any_of": {"const": None}, "nullable": {}}},
        ),
        (CITY, CITY),
    ],
)
def test_googles_dialect_becomes_json_schema(given, wanted):
    assert json.dumps(json_schema(given)) == json.dumps(wanted)


@pytest.mark.parametrize(
    "config",
    [
        {"responseMimeType": "application/json", "responseSchema": CITY | {"type": "OBJECT"}},
        {"responseMimeType": "application/json", "responseJsonSchema": CITY | {"type": "OBJECT"}},
        {"responseFormat": [{"text": {"mimeType": "APPLICATION_JSON", "schema": CITY}}]},
    ],
)
def test_each_form_of_a_response_schema_is_translated(config):
    assert send(CHAT, generationConfig=config).body["response_format"]["json_schema"]["schema"] == CITY


@pytest.mark.parametrize(
    ("thinking", "effort"),
    [({"thinkingLevel": "LOW"}, "low"), ({"thinkingBudget": 0}, "none"), ({"thinkingBudget": -1}, "medium")],
)
def test_thinking_becomes_an_effort(thinking, effort):
    assert send(CHAT, generationConfig={"thinkingConfig": thinking}).body["reasoning_effort"] == effort


def test_what_is_dropped_is_named_as_the_client_named_it():
    sent = send(
        CHAT,
        model({"executableCode": {"code": "1"}}, "One."),
        user("Go on."),
        tools=[WEATHER | {"codeExecution": {}}],
        safetySettings=[{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_NONE"}],
        generationConfig={"topK": 40.0, "mediaResolution": "MEDIA_RESOLUTION_LOW"},
    )
    assert sorted(sent.dropped) == [
        "contents.executableCode",
        "generationConfig.mediaResolution",
        "generationConfig.topK",
        "safetySettings",
        "tools.codeExecution",
    ]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"cached_content": "cachedContents/a"}, "cachedContent"),
        ({"safetySettings": [{"threshold": "OFF"}, {"threshold": "BLOCK_ONLY_HIGH"}]}, "safetySettings"),
        ({"tools": [{"googleSearch": {}}]}, "tools"),
        ({"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}}, "toolConfig"),
        ({"generationConfig": {"candidateCount": 2}}, "generationConfig.candidateCount"),
        ({"generationConfig": {"responseMimeType": "text/x.enum"}}, "generationConfig.responseMimeType"),
        ({"generationConfig": {"responseModalities": ["IMAGE"]}}, "generationConfig.responseModalities"),
        (
            {"contents": user({"fileData": {"mimeType": "video/mp4", "fileUri": "https://a.example"}})},
            "contents",
        ),
        ({"contents": user(NOVEL)}, "contents"),
    ],
)
def test_what_would_change_the_answer_is_refused_by_its_own_name(fields, param):
    with pytest.raises(RequestError, match="anthropic does not support") as refusal:
        send("anthropic", **fields)
    assert refusal.value.param == param


def test_googles_search_becomes_openais():
    assert send("openai", name="gpt-5", tools=[{"google_search": {}}]).body["tools"] == [
        {"type": "web_search"}
    ]


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"contents": []}, "contents"),
        ({"contents": [user("a"), {"parts": [7]}]}, "contents[1].parts[0]"),
        ({"contents": [user({"text": 7})]}, "contents[0].parts[0].text"),
        ({"contents": [model({"functionCall": {}})]}, "contents[0].parts[0].functionCall.name"),
        ({"tools": [{"functionDeclarations": [{}]}]}, "tools[0].functionDeclarations[0].name"),
        ({"generationConfig": {"top_p": "high"}}, "generationConfig.topP"),
        ({"generationConfig": {"max_output_tokens": 9000, "maxOutputTokens": 1}}, "maxOutputTokens"),
    ],
)
def test_a_wrong_field_is_named_by_its_place(fields, param):
    with pytest.raises(RequestError) as refusal:
        accept(**fields)
    assert refusal.value.param == param


def test_an_aliases_defaults_join_a_body_in_snake_case_without_a_name_in_both_spellings():
    config = {"top_p": 0.5, "thinking_config": {"include_thoughts": False}}
    request = accept(name=GEMINI_3, generation_config=config)[0]
    request = with_defaults(request, {"reasoning_effort": "low", "top_p": 1, "temperature": 0})
    assert sent_by(adapter_for("gemini"), request).body == {
        "contents": [user("Hi")],
        "generation_config": {
            "top_p": 0.5,
            "temperature": 0,
            "thinking_config": {"include_thoughts": False, "thinkingLevel": "LOW"},
        },
    }


def test_a_result_answers_no_call_of_an_earlier_turn():
    request = accept(model(use(id="old")), user("Never mind."), model(use(id="new")), user(result("Sun")))[0]
    assert request.messages[-1].call_id == "new"


def test_a_model_that_does_not_think_gets_no_waiver():
    history = model(use()), user(result("Sun"))
    assert send("gemini", *history, name="gemini-2.0-flash").body["contents"][1:] == [*history]


def test_top_k_a_voice_and_a_tier_are_translated():
    voice = {"voiceConfig": {"prebuiltVoiceConfig": {"voiceName": "alloy"}}}
    config = {"responseModalities": ["AUDIO"], "speechConfig": voice}
    assert send(CHAT, generationConfig=config).body["audio"] == {"voice": "alloy", "format": "pcm16"}
    assert repr(send("anthropic", generationConfig={"topK": 40.0}).body["top_k"]) == "40"
    assert send("openai-responses", serviceTier="FLEX").body["service_tier"] == "flex"


@pytest.mark.parametrize(
    ("history", "fields"),
    [
        ([user("a") | {"role": "assistant"}], {}),
        ([], {"tools": [{"googleSearch": {"excludeDomains": ["a.example"]}}]}),
    ],
)
def test_an_unknown_role_or_a_bounded_search_is_for_google_alone(history, fields):
    send("gemini", *history, **fields)
    with pytest.raises(RequestError):
        send("openai", *history, name="gpt-5", **fields)


def test_a_video_counts_in_the_estimate_by_its_size():
    video = {"inlineData": {"mimeType": "video/mp4", "data": "AAAA" * 250_000}}
    assert tokens_in_prompt(accept(user(video))[0]) >= 1000


@pytest.mark.parametrize(("vendor", "name"), [("cohere", "embed-v4.0"), ("bedrock", "cohere.embed-v4")])
@pytest.mark.parametrize(
    ("tasks", "kind", "dropped"),
    [
        (["RETRIEVAL_QUERY"] * 2, "search_query", []),
        (["clustering"], "clustering", []),
        ([None], "search_document", []),
        (["SEMANTIC_SIMILARITY"], "search_document", ["taskType"]),
        (["RETRIEVAL_QUERY", "RETRIEVAL_DOCUMENT"], "search_document", ["taskType"]),
    ],
)
def test_a_task_is_coheres_input_type(vendor, name, tasks, kind, dropped):
    body = {"requests": [{"content": user("a"), "task_type": task} for task in tasks]}
    [sent] = adapter_for(vendor).embedding_requests(embeddings.accept(body, name, is_batch=True)[0], name)
    assert (json.loads(sent.body)["input_type"], sent.dropped) == (kind, dropped)


def with_one_value_replaced(value, odd):
    """Each copy of `value` that has `odd` in one place, or beside one name under its other spelling."""
    yield odd
    if isinstance(value, list):
        for at, inner in enumerate(value):
            yield from ([*value[:at], each, *value[at + 1 :]] for each in with_one_value_replaced(inner, odd))
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from (value | {name: each} for each in with_one_value_replaced(inner, odd))
            yield in_snake_case({name: odd}) | value


@pytest.mark.parametrize("odd", [None, 7, -1e300, "x", [], [7], {}, {"id": 7}], ids=repr)
def test_an_odd_value_anywhere_is_sent_or_refused_and_never_a_crash(odd):
    signed = {"thoughtSignature": "c3NlZ2F0ZTE6YQ=="}
    schema = {"type": "ARRAY", "items": CITY, "enum": ["1"], "propertyOrdering": ["a"], "nullable": True}
    body = {
        "systemInstruction": user("Be brief."),
        "contents": [
            user("Hi", IMAGE, {"fileData": {"fileUri": "https://a.example/a.png"}}, use(id="a")),
            model({"text": "Hm.", "thought": True}, use(id="a") | signed, result("Fog", id="a")),
            user(result("Rain", id="a", parts=[IMAGE])),
        ],
        "tools": [{"functionDeclarations": [{"name": "f", "parameters": schema}], "googleSearch": {}}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["f"]}},
        "safetySettings": [{"threshold": "OFF"}],
        "generationConfig": {
            "topK": 1,
            "seed": 1,
            "stopSequences": ["x"],
            "thinkingConfig": {"thinkingBudget": 2000, "thinkingLevel": "LOW"},
            "responseFormat": [{"text": {"mimeType": "application/json", "schema": CITY}}],
        },
    }
    adapters, sent = [adapter_for(vendor) for vendor in ("gemini", "vertex", "anthropic", CHAT)], 0
    for fields in list(with_one_value_replaced(body, odd))[1:]:
        for adapter in adapters:
            with suppress(RequestError):
                sent += bool(send(adapter, **fields))
    assert sent > 100
