import json
from functools import cache
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field, ValidationError

from adapters.base import EmbeddingRequest
from adapters.errors import RequestError
from adapters.history.packed_ids import pack
from tests.support.offline import BASE_URL, adapter_for, build, read
from tests.support.samples import CITY, CONVERSATION, HI, PNG, WEATHER, call, result, sse

MODEL = "gemini-3-flash-preview"
WAIVER = "skip_thought_signature_validator"
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
INLINE_IMAGE = {"inlineData": {"mimeType": "image/png", "data": PNG}}
OSLO = {"name": "get_weather", "args": {"city": "Oslo"}}


@cache
def sdk_request():
    """The body of `generateContent` in the SDK's own types, which refuse unknown fields."""
    from google.genai import types

    class Request(BaseModel, extra="forbid"):
        contents: list[types.Content]
        systemInstruction: types.Content | None = None  # noqa: N815
        tools: list[types.Tool] = []
        toolConfig: types.ToolConfig | None = None  # noqa: N815
        generationConfig: types.GenerationConfig | None = None  # noqa: N815
        serviceTier: types.ServiceTier | None = None  # noqa: N815

    return Request


# The SDK only warns of a value that an enum lacks.
pytestmark = pytest.mark.filterwarnings("error:.* is not a valid ")


def sent(model=MODEL, vendor="gemini", **fields):
    request = build(vendor, model, **fields)
    sdk_request().model_validate_json(json.dumps(request.body))
    return request


def contents(*messages, **fields):
    return sent(messages=list(messages), **fields).body["contents"]


def config(model=MODEL, **fields):
    return sent(model, **fields).body.get("generationConfig")


def asks(*calls, content=None):
    return {"role": "assistant", "content": content, "tool_calls": list(calls)}


def user(*parts):
    return {"role": "user", "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def response(call_id, output):
    return {"functionResponse": {"id": call_id, "name": "get_weather", "response": {"output": output}}}


def answer(*parts):
    body = sse({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})
    return read("gemini", body)


def declared(schema):
    tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
    return sent(tools=[tool]).body["tools"][0]["functionDeclarations"][0].get("parametersJsonSchema")


def test_a_whole_conversation_fits_the_sdks_types():
    request = sent(**CONVERSATION)
    assert request.url == f"{BASE_URL}/v1beta/models/{MODEL}:streamGenerateContent?alt=sse"
    assert request.dropped == []
    declaration = {"name": "get_weather", "description": "Now.", "parametersJsonSchema": CITY}
    calls = [
        {"functionCall": {"id": "a", **OSLO}, "thoughtSignature": WAIVER},
        {"functionCall": {"id": "b", "name": "get_weather", "args": {"city": "Rome"}}},
    ]
    assert request.body == {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            user("Which is warmer?", INLINE_IMAGE),
            {"role": "model", "parts": [{"text": "I will look."}, *calls]},
            user(response("a", "2 °C"), response("b", "19 °C")),
        ],
        "tools": [{"functionDeclarations": [declaration]}],
        "generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": CITY},
    }


def test_vertex_gets_the_same_conversation_without_ids():
    expected = sent(**CONVERSATION).body
    for part in expected["contents"][1]["parts"][1:] + expected["contents"][2]["parts"]:
        del (part.get("functionCall") or part["functionResponse"])["id"]
    assert sent(vendor="vertex", **CONVERSATION).body == expected


@pytest.mark.parametrize(
    "own", [{"generationConfig": {"topQ": 1}}, {"systemInstruction": {"parts": [{"txt": ""}]}}]
)
def test_the_sdks_types_do_refuse_an_unknown_field(own):
    with pytest.raises(ValidationError, match="Extra inputs"):
        sent(vendor_params=own)


# Histories


def test_a_signature_comes_back_on_its_call_from_a_stock_client():
    first = answer({"functionCall": OSLO | {"id": "x"}, "thoughtSignature": "c2ln"}, {"functionCall": OSLO})
    turns = contents(*HI, first.message, *map(result, first.call_ids))
    assert [part.get("thoughtSignature") for part in turns[1]["parts"]] == ["c2ln", None]
    assert turns[1]["parts"][0]["functionCall"]["id"] == turns[2]["parts"][0]["functionResponse"]["id"] == "x"


@pytest.mark.parametrize("signature", [{"thoughtSignature": "c2ln"}, {}])
def test_the_work_of_googles_own_tools_comes_back_before_the_call(signature):
    search = {"toolCall": {"toolType": "GOOGLE_SEARCH_WEB", "id": "s"}, "thoughtSignature": "b25l"}
    found = {"toolResponse": {"toolType": "GOOGLE_SEARCH_WEB", "id": "s"}, "thoughtSignature": "dHdv"}
    own_call = {"functionCall": OSLO | {"id": "x"}}
    first = answer(search, found, own_call | signature)
    turns = contents(*HI, first.message, result(first.call_ids[0]))
    assert turns[1]["parts"] == [search, found, own_call | {"thoughtSignature": WAIVER} | signature]


@pytest.mark.parametrize("issuer", ["vertex", "anthropic@api.anthropic.com"])
def test_another_issuers_state_gives_way_to_the_waiver(issuer):
    call_id = pack("x", issuer, [{"thoughtSignature": "c2ln"}])
    turns = contents(*HI, asks(call(call_id)), result(call_id))
    assert turns[1]["parts"] == [{"functionCall": {"id": "x", **OSLO}, "thoughtSignature": WAIVER}]


def test_each_step_of_a_loop_with_lost_signatures_has_the_waiver():
    turns = contents(*HI, asks(call("a")), result("a"), asks(call("b")), result("b"))
    assert [turn["parts"][0].get("thoughtSignature") for turn in turns[1::2]] == [WAIVER, WAIVER]


def test_ids_that_repeat_or_are_too_long_are_rewritten_in_pairs():
    long = "x" * 200
    turns = contents(
        *HI, asks(call(long), call("0")), result(long), result("0"), asks(call("0")), result("0")
    )
    parts = [part for turn in turns for part in turn["parts"]]
    called = [part["functionCall"]["id"] for part in parts if "functionCall" in part]
    assert called == [part["functionResponse"]["id"] for part in parts if "functionResponse" in part]
    assert len(set(called)) == 3 and max(map(len, called)) <= 64


def test_results_are_one_turn_in_the_order_of_their_calls_with_nothing_else_in_it():
    turns = contents(*HI, asks(call("a"), call("b")), result("b", ""), *HI, result("a", '{"$ref": "#"}'))
    assert turns[2:] == [user(response("a", '{"$ref": "#"}'), response("b", "")), user("Hi")]


def test_a_tools_image_is_inside_its_result_or_for_an_older_model_after_it():
    history = [*HI, asks(call("a")), result("a", [{"type": "text", "text": "Map"}, IMAGE])]
    nested = response("a", "Map")["functionResponse"] | {"parts": [INLINE_IMAGE]}
    assert contents(*history)[2:] == [user({"functionResponse": nested})]
    assert contents(*history, model="gemini-2.5-pro")[2:] == [user(response("a", "Map")), user(INLINE_IMAGE)]


def test_cut_off_arguments_do_not_block_the_conversation():
    turns = contents(*HI, asks(call("a", '{"city":"Os')), result("a"))
    assert turns[1]["parts"][0]["functionCall"]["args"] == {"invalid_arguments": '{"city":"Os'}


def test_no_part_is_blank_and_the_user_speaks_first():
    blank = {"role": "user", "content": [{"type": "text", "text": " "}]}
    greeting = {"role": "assistant", "content": "Hello"}
    body = sent(messages=[{"role": "system", "content": ""}, greeting, blank, asks(content="")]).body
    assert body == {
        "contents": [user("(empty)"), {"role": "model", "parts": [{"text": "Hello"}]}, user("(empty)")]
    }
    assert contents(asks(content="")) == contents({"role": "system", "content": "Hi"}) == [user("(empty)")]


def test_a_later_instruction_stays_where_it_was_given():
    body = sent(
        messages=[{"role": "developer", "content": "A"}, *HI, {"role": "system", "content": "B"}]
    ).body
    assert body["systemInstruction"] == {"parts": [{"text": "A"}]}
    assert body["contents"] == [user("Hi", "<system>\nB\n</system>")]


def test_a_history_with_calls_needs_no_tools_declared():
    assert sent(messages=CONVERSATION["messages"], tool_choice="none").body.keys() == {
        "systemInstruction",
        "contents",
    }


# Media


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        (
            {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}},
            {"inlineData": {"mimeType": "audio/wav", "data": "AAAA"}},
        ),
        (
            {"type": "file", "file": {"file_data": "AAAA", "filename": "a.pdf"}},
            {"inlineData": {"mimeType": "application/pdf", "data": "AAAA"}},
        ),
        (
            {"type": "image_url", "image_url": {"url": "https://a.example/b.PNG?c=d.gif"}},
            {"fileData": {"mimeType": "image/png", "fileUri": "https://a.example/b.PNG?c=d.gif"}},
        ),
        (
            {"type": "file", "file": {"file_id": "gs://bucket/clip.mp4"}},
            {"fileData": {"mimeType": "video/mp4", "fileUri": "gs://bucket/clip.mp4"}},
        ),
        (
            {"type": "file", "file": {"file_id": "https://a.example/v1beta/files/abc"}},
            {"fileData": {"fileUri": "https://a.example/v1beta/files/abc"}},
        ),
    ],
)
def test_media_go_inline_or_by_address(part, expected):
    assert contents({"role": "user", "content": [part]}) == [user(expected)]


# Tools and schemas


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: Annotated[int, Field(gt=0, le=9)]


class Dog(BaseModel):
    kind: Literal["dog"]


class Home(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    const: Annotated[Dog, Field(description="Next door.")]


def test_a_pydantic_schema_keeps_what_gemini_enforces_and_says_the_rest_in_words():
    schema = declared(Home.model_json_schema())
    cat, dog = {"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}
    assert schema["properties"] == {
        "pet": {"anyOf": [cat, dog], "title": "Pet"},
        "const": {"anyOf": [dog], "description": "Next door."},
    }
    assert schema["$defs"]["Cat"]["properties"] == {
        "kind": {"enum": ["cat"], "title": "Kind", "type": "string"},
        "lives": {"maximum": 9, "title": "Lives", "type": "integer", "description": '{"exclusiveMinimum":0}'},
    }


def test_a_zod_schema_in_draft_7_becomes_a_current_one_in_the_same_order():
    fields = {
        "z": {"type": "array", "items": [{"$ref": "#/definitions/yes"}]},
        "a": {"type": ["string", "null"]},
    }
    draft = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": fields}
    schema = declared(draft | {"definitions": {"yes": {"type": "boolean", "const": True}}})
    assert list(schema["properties"]) == ["z", "a"]
    assert schema == {
        "type": "object",
        "properties": fields | {"z": {"type": "array", "prefixItems": [{"$ref": "#/$defs/yes"}]}},
        "$defs": {"yes": {"type": "boolean", "description": '{"const":true}'}},
    }


@pytest.mark.parametrize(
    "schema", [None, {}, {"type": "object", "properties": {}, "additionalProperties": False}]
)
def test_a_tool_without_parameters_declares_none(schema):
    assert declared(schema) is None


@pytest.mark.parametrize(
    ("choice", "strict", "expected"),
    [
        ("auto", False, None),
        ("auto", True, {"mode": "VALIDATED"}),
        ("none", True, {"mode": "NONE"}),
        ("required", False, {"mode": "ANY"}),
        (WEATHER, False, {"mode": "ANY", "allowedFunctionNames": ["get_weather"]}),
    ],
)
def test_tool_choice(choice, strict, expected):
    tool = {"type": "function", "function": WEATHER["function"] | {"strict": strict}}
    body = sent(tools=[tool], tool_choice=choice).body
    assert body.get("toolConfig", {}).get("functionCallingConfig") == expected


def test_web_search_and_googles_own_tools_go_beside_functions():
    own = {"tools": [{"codeExecution": {}}]}
    request = sent(tools=[WEATHER], web_search_options={"search_context_size": "low"}, vendor_params=own)
    assert request.body["tools"][1:] == [{"googleSearch": {}}, {"codeExecution": {}}]
    assert request.body["toolConfig"] == {"includeServerSideToolInvocations": True}
    assert request.dropped == ["web_search_options.search_context_size"]


# Other fields


@pytest.mark.parametrize(
    ("model", "fields", "expected"),
    [
        (MODEL, {"reasoning_effort": "none"}, {"thinkingLevel": "MINIMAL"}),
        ("gemini-3.1-pro-preview", {"reasoning_effort": "minimal"}, {"thinkingLevel": "LOW"}),
        ("models/gemini-9-ultra", {"reasoning_effort": "max"}, {"thinkingLevel": "HIGH"}),
        ("gemini-2.5-flash", {"reasoning_effort": "max"}, {"thinkingBudget": 24576}),
        ("gemini-2.5-flash", {"reasoning_effort": "high", "max_tokens": 4000}, {"thinkingBudget": 3000}),
        ("gemini-2.5-pro", {"reasoning_effort": "none"}, {"thinkingBudget": 128}),
    ],
)
def test_reasoning_effort_follows_the_model(model, fields, expected):
    assert config(model, **fields)["thinkingConfig"] == {"includeThoughts": True, **expected}


def test_thinking_is_turned_off_where_it_can_be_and_dropped_where_there_is_none():
    assert config("gemini-2.5-flash", reasoning_effort="none") == {"thinkingConfig": {"thinkingBudget": 0}}
    request = sent("gemini-2.0-flash", reasoning_effort="low")
    assert (request.body.get("generationConfig"), request.dropped) == (None, ["reasoning_effort"])


def test_settings_override_how_a_model_thinks():
    adapter = adapter_for("gemini", models={"house-*": {"thinking": "effort", "efforts": ["high"]}})
    assert (
        config("house-1", vendor=adapter, reasoning_effort="low")["thinkingConfig"]["thinkingLevel"] == "HIGH"
    )


def test_limits_sampling_and_logprobs():
    fields = {"max_completion_tokens": 9, "stop": "END", "n": 2, "temperature": 0, "top_p": 0.5, "top_k": 4}
    more = {"seed": 7, "presence_penalty": 0.5, "logprobs": True, "top_logprobs": 3, "service_tier": "flex"}
    request = sent("gemini-2.0-flash", **fields, **more, response_format={"type": "json_object"})
    assert (request.dropped, request.body["serviceTier"]) == ([], "flex")
    assert request.body["generationConfig"] == {
        "maxOutputTokens": 9,
        "stopSequences": ["END"],
        "candidateCount": 2,
        "temperature": 0,
        "topP": 0.5,
        "topK": 4,
        "seed": 7,
        "presencePenalty": 0.5,
        "responseLogprobs": True,
        "logprobs": 3,
        "responseMimeType": "application/json",
    }


def test_hints_that_gemini_would_reject_are_dropped_by_name():
    hints = {
        "frequency_penalty": 1,
        "seed": 2**40,
        "user": "u",
        "parallel_tool_calls": False,
        "logit_bias": {},
    }
    request = sent(**hints)
    assert (request.body, request.dropped) == ({"contents": [user("Hi")]}, list(hints))


def test_images_and_speech_can_be_asked_for():
    assert config(modalities=["text", "image"]) == {"responseModalities": ["TEXT", "IMAGE"]}
    assert config(modalities=["text", "audio"], audio={"voice": "Kore", "format": "pcm16"}) == {
        "responseModalities": ["AUDIO"],
        "speechConfig": {"voiceConfig": {"prebuiltVoiceConfig": {"voiceName": "Kore"}}},
    }


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"modalities": ["audio"], "audio": {"format": "mp3"}}, "audio.format"),
        ({"functions": [WEATHER["function"]]}, "functions"),
        ({"messages": [{"role": "system", "content": [IMAGE]}, *HI]}, "system message"),
        (
            {"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_id": "file-1"}}]}]},
            "file_id",
        ),
        ({"messages": [{"role": "user", "content": [{"type": "smell"}]}]}, "smell"),
    ],
)
def test_what_would_change_the_answer_is_refused_with_field_and_vendor(fields, named):
    with pytest.raises(RequestError, match=f"gemini does not support .*{named}"):
        sent(**fields)


def test_vendor_params_merge_in_either_spelling_and_their_thinking_wins():
    schema = {"properties": {"snake_case": {}}}
    own = {"generation_config": {"thinking_config": {"thinking_budget": 5}, "response_json_schema": schema}}
    request = sent(temperature=1, reasoning_effort="low", vendor_params=own)
    merged = {"temperature": 1, "thinkingConfig": {"thinkingBudget": 5}, "responseJsonSchema": schema}
    assert (request.body["generationConfig"], request.dropped) == (merged, ["reasoning_effort"])


@pytest.mark.parametrize(
    "own",
    [
        {"model": "models/dearer"},
        {"generationConfig": {"routingConfig": {"manualMode": {"modelName": "dearer"}}}},
        {"generation_config": {"model_config": {"feature_selection_preference": "PRIORITIZE_QUALITY"}}},
    ],
)
def test_vendor_params_cannot_pick_another_model(own):
    with pytest.raises(RequestError, match="may not set"):
        sent(vendor="vertex", vendor_params=own)


# Addresses, models and embeddings


@pytest.mark.parametrize(
    ("model", "segment"),
    [
        ("models/gemini-x", "gemini-x"),
        ("../files?a=#", "..%2Ffiles%3Fa%3D%23"),
        ("x:countTokens", "x%3AcountTokens"),
    ],
)
def test_a_model_is_one_segment_of_the_path(model, segment):
    assert build("gemini", model).url == f"{BASE_URL}/v1beta/models/{segment}:streamGenerateContent?alt=sse"


@pytest.mark.parametrize(
    "pasted",
    [
        "/",
        "/v1",
        "/v1beta/v1beta",
        "/v1beta/models/",
        "/v1beta/openai/",
        "/v1beta/models/x:generateContent?alt=sse",
    ],
)
def test_a_pasted_address_works(pasted):
    adapter = adapter_for("gemini", f"{BASE_URL}/relay{pasted}")
    assert build(adapter, "m").url == f"{BASE_URL}/relay/v1beta/models/m:streamGenerateContent?alt=sse"


def test_the_model_list_is_paged_and_holds_what_the_gateway_can_serve():
    adapter = adapter_for("gemini")
    methods = {"chat": ["generateContent"], "embed": ["embedContent"], "video": ["predictLongRunning"]}
    models = [{"name": f"models/{name}", "supportedGenerationMethods": own} for name, own in methods.items()]
    page = adapter.read_models({"models": models, "nextPageToken": "a+b="})
    assert page.names == ["chat", "embed"]
    following = adapter.models_request(page.next_cursor)
    assert following.url == f"{BASE_URL}/v1beta/models?pageSize=1000&pageToken=a%2Bb%3D"
    assert following.method == "GET"


def test_embeddings_go_in_batches_of_100_with_the_same_options_for_each():
    texts = [str(number) for number in range(101)]
    asked = EmbeddingRequest("m", texts, 8, {"user": "u"}, {"task_type": "CLUSTERING"})
    full, rest = adapter_for("gemini").embedding_requests(asked, "models/e")
    assert (rest.url, rest.dropped) == (f"{BASE_URL}/v1beta/models/e:batchEmbedContents", ["user"])
    assert [entry["content"]["parts"][0]["text"] for entry in json.loads(full.body)["requests"]] == texts[
        :100
    ]
    options = {"model": "models/e", "outputDimensionality": 8, "taskType": "CLUSTERING"}
    assert json.loads(rest.body) == {"requests": [options | {"content": {"parts": [{"text": "100"}]}}]}


def test_embeddings_are_read_in_order():
    reply = {"embeddings": [{"values": [1.0]}, {"values": [2.0]}], "usageMetadata": {"promptTokenCount": 3}}
    embeddings = adapter_for("gemini").read_embeddings(reply)
    assert (embeddings.vectors, embeddings.prompt_tokens) == ([[1.0], [2.0]], 3)


def test_token_arrays_are_refused():
    with pytest.raises(RequestError, match="token arrays"):
        adapter_for("gemini").embedding_requests(EmbeddingRequest("m", [[1, 2]]), "e")
