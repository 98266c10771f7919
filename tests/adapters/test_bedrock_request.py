import base64
import json
import re
from functools import cache

import pytest
from botocore.loaders import Loader
from botocore.model import ServiceModel

from adapters.base import EmbeddingRequest
from adapters.bedrock.tools import ANSWER_TOOL
from adapters.errors import RequestError
from adapters.history.packed_ids import pack
from tests.support.offline import BASE_URL, adapter_for, build
from tests.support.samples import CITY, CONVERSATION, HI, PNG, WEATHER, call, result

CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
NEW_CLAUDE = "global.anthropic.claude-opus-4-8"
BOUND_CLAUDE = "global.anthropic.claude-opus-5-5"
NOVA = "us.amazon.nova-2-lite-v1:0"
LLAMA = "meta.llama3-3-70b-instruct-v1:0"
MISTRAL = "mistral.mistral-large-2407-v1:0"
PROFILE = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc"
OWN = "additionalModelRequestFields"
EPHEMERAL = {"cache_control": {"type": "ephemeral"}}
POINT = {"cachePoint": {"type": "default"}}
SIGNED = {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}}
KINDS = {"string": str, "boolean": bool, "integer": int, "float": int | float}


@cache
def request_shape():
    service = ServiceModel(Loader().load_service_model("bedrock-runtime", "service-2"))
    return service.operation_model("ConverseStream").input_shape


def assert_fits(value, shape):
    """botocore's own validator leaves patterns, enums and upper bounds to the service."""
    limits, kind = shape.metadata, shape.type_name
    if kind == "structure":
        if not shape.is_document_type:
            assert set(shape.required_members) <= value.keys() <= shape.members.keys()
            assert not shape.is_tagged_union or len(value) == 1
            for name, inner in value.items():
                assert_fits(inner, shape.members[name])
        return
    if kind == "list":
        assert isinstance(value, list)
        for inner in value:
            assert_fits(inner, shape.member)
    elif kind == "blob":
        base64.b64decode(value, validate=True)
    else:
        assert isinstance(value, KINDS[kind])
        assert value in limits.get("enum", [value])
        assert "pattern" not in limits or re.fullmatch(limits["pattern"], value)
    size = len(value) if isinstance(value, str | list) else value
    assert limits.get("min", size) <= size <= limits.get("max", size)


def send(model=CLAUDE, adapter="bedrock", **fields):
    """Every request of these tests is held to the service model."""
    sent = build(adapter, model, **fields)
    assert_fits(sent.body | {"modelId": model}, request_shape())
    return sent


def contents(sent):
    return [message["content"] for message in sent.body["messages"]]


def use(call_id, city="Oslo"):
    return {"toolUse": {"toolUseId": call_id, "name": "get_weather", "input": {"city": city}}}


def answer(call_id, text="Sunny"):
    return {"toolResult": {"toolUseId": call_id, "content": [{"text": text}]}}


def loop(*call_ids, text=None):
    asked = {"role": "assistant", "content": text, "tool_calls": [call(call_id) for call_id in call_ids]}
    return {"messages": [*HI, asked, *map(result, call_ids)], "tools": [WEATHER]}


def said(*parts, role="user"):
    return {"messages": [{"role": role, "content": list(parts)}]}


def file(name, mime_type="application/pdf", **extra):
    return {"type": "file", "file": {"filename": name, "file_data": f"data:{mime_type};base64,SGk="}, **extra}


@pytest.mark.parametrize("wrong", [{"top_k": 1}, {"inferenceConfig": {"temperature": 2}}, {"system": [{}]}])
def test_the_service_model_refuses_a_wrong_body(wrong):
    with pytest.raises(AssertionError):
        send(vendor_params=wrong)


def test_a_conversation_is_translated():
    sent = send(**CONVERSATION, max_tokens=50, temperature=0.5, top_k=5, stop=["x", ""], service_tier="flex")
    assert sent.url == f"{BASE_URL}/model/{CLAUDE.replace(':', '%3A')}/converse-stream"
    assert contents(sent) == [
        [{"text": "Which is warmer?"}, {"image": {"format": "png", "source": {"bytes": PNG}}}],
        [{"text": "I will look."}, use("a"), use("b", "Rome")],
        [answer("a", "2 °C"), answer("b", "19 °C")],
    ]
    body = sent.body
    assert (body["system"], body[OWN], sent.dropped) == ([{"text": "Be brief."}], {"top_k": 5}, [])
    assert body["inferenceConfig"] == {"maxTokens": 50, "temperature": 0.5, "stopSequences": ["x"]}
    assert body["serviceTier"] == {"type": "flex"}
    spec = {"name": "get_weather", "description": "Now.", "inputSchema": {"json": CITY}}
    assert body["toolConfig"] == {"tools": [{"toolSpec": spec}]}
    schema = body["outputConfig"]["textFormat"]["structure"]["jsonSchema"]["schema"]
    assert json.loads(schema) == CITY | {"additionalProperties": False}


@pytest.mark.parametrize("model", [NEW_CLAUDE, BOUND_CLAUDE, NOVA, LLAMA, MISTRAL, PROFILE])
def test_a_conversation_fits_for_every_family(model):
    sent = send(model, **CONVERSATION, reasoning_effort="high", temperature=1.5, seed=1)
    assert [message["role"] for message in sent.body["messages"]] == ["user", "assistant", "user"]
    assert {"temperature", "seed"} <= set(sent.dropped)
    assert "temperature" not in sent.body.get("inferenceConfig", {})


def test_a_model_cannot_choose_the_path():
    assert build("bedrock", "../a?b").url == f"{BASE_URL}/model/..%2Fa%3Fb/converse-stream"


def test_signed_thinking_opens_its_turn_and_goes_only_to_a_model_that_takes_it():
    redacted = {"reasoningContent": {"redactedContent": "AAAA"}}
    history = loop(pack("a", "bedrock", [SIGNED]), pack("b", "bedrock", [redacted]), text="Look.")
    sent = send(**history, reasoning_effort="low")
    assert contents(sent)[1] == [SIGNED, {"text": "Look."}, use("a"), redacted, use("b")]
    assert sent.body[OWN] == {"thinking": {"type": "enabled", "budget_tokens": 2048}}
    bare = [{"text": "Look."}, use("a"), use("b")]
    assert (
        contents(send(LLAMA, **history))[1] == contents(send(**history, reasoning_effort="none"))[1] == bare
    )


def test_a_loop_that_lost_its_thinking_goes_on_without():
    sent = send(**loop(pack("a", "gemini", [{"signature": "x"}])), reasoning_effort="low")
    assert (contents(sent)[1], OWN in sent.body, sent.dropped) == ([use("a")], False, ["reasoning_effort"])


@pytest.mark.parametrize(("model", "pattern"), [(CLAUDE, r"[\w-]{1,64}"), (MISTRAL, r"[a-zA-Z0-9]{9}")])
def test_ids_are_rewritten_in_pairs(model, pattern):
    _, calls, results = contents(send(model, **loop("functions.f:0", "x" * 70, "tooluse_a", "tooluse_b")))
    ids = [block["toolUse"]["toolUseId"] for block in calls]
    assert len(set(ids)) == 4 and all(re.fullmatch(pattern, call_id) for call_id in ids)
    assert results == list(map(answer, ids))


def test_an_untidy_history_is_made_fit():
    messages = [
        {"role": "system", "content": " "},
        {"role": "assistant", "content": "", "tool_calls": [call("a", '{"ci', "made.up")]},
        result("a", ""),
        {"role": "developer", "content": "Be kind."},
        {"role": "assistant", "content": "It is "},
    ]
    sent = send(
        messages=messages, tools=[{"type": "function", "function": {"name": "now", "description": ""}}]
    )
    assert "system" not in sent.body
    assert contents(sent) == [
        [{"text": "(empty)"}],
        [{"toolUse": {"toolUseId": "a", "name": "made_up", "input": {"invalid_arguments": '{"ci'}}}],
        [answer("a", "(empty)"), {"text": "<system>\nBe kind.\n</system>"}],
        [{"text": "It is"}],
    ]
    spec = {"name": "now", "inputSchema": {"json": {"type": "object", "properties": {}}}}
    assert sent.body["toolConfig"]["tools"] == [{"toolSpec": spec}]


@pytest.mark.parametrize("fields", [{"tools": []}, {"tool_choice": "none"}])
def test_with_no_tool_on_offer_earlier_calls_are_told_in_words(fields):
    sent = send(**loop(pack("a", "bedrock", [SIGNED])) | fields)
    assert "toolConfig" not in sent.body
    assert contents(sent)[1:] == [
        [{"text": '<tool_call id="a" name="get_weather">{"city":"Oslo"}</tool_call>'}],
        [{"text": '<tool_result id="a">'}, {"text": "Sunny"}, {"text": "</tool_result>"}],
    ]


def test_results_get_a_turn_of_their_own_where_the_model_needs_it():
    sent = send(LLAMA, messages=loop("a")["messages"] + HI, tools=[WEATHER])
    assert contents(sent)[2:] == [[answer("a")], [{"text": "(empty)"}], [{"text": "Hi"}]]


FORCED = {"type": "function", "function": {"name": "get_weather"}}


@pytest.mark.parametrize(
    ("given", "choice"),
    [("auto", None), ("required", {"any": {}}), (FORCED, {"tool": {"name": "get_weather"}})],
)
def test_tool_choice_is_translated(given, choice):
    assert send(NOVA, tools=[WEATHER], tool_choice=given).body["toolConfig"].get("toolChoice") == choice


def test_only_claude_can_be_held_to_one_call():
    fields = {"tools": [WEATHER], "tool_choice": FORCED, "parallel_tool_calls": False}
    body = send(**fields).body
    assert body[OWN]["tool_choice"] == {
        "type": "tool",
        "name": "get_weather",
        "disable_parallel_tool_use": True,
    }
    assert "toolChoice" not in body["toolConfig"]
    assert send(NOVA, **fields).dropped == ["parallel_tool_calls"]


def test_a_strict_tool_is_closed_where_bedrock_takes_it_and_is_left_as_it_is_elsewhere():
    schema = {"type": "object", "properties": {"a": {"$ref": "#/$defs/A"}}, "$defs": {"A": {"maximum": 3}}}
    tools = [{"type": "function", "function": {"name": "f", "parameters": schema, "strict": True}}]
    strict = send(tools=tools).body["toolConfig"]["tools"][0]["toolSpec"]
    assert strict["strict"] and strict["inputSchema"]["json"]["$defs"] == {
        "A": {"description": '{"maximum":3}'}
    }
    loose = send(NEW_CLAUDE, tools=tools)
    assert loose.body["toolConfig"]["tools"] == [{"toolSpec": {"name": "f", "inputSchema": {"json": schema}}}]
    assert loose.dropped == ["tools.strict"]


@pytest.mark.parametrize(
    ("fields", "names", "choice"),
    [
        ({}, [ANSWER_TOOL], {"tool": {"name": ANSWER_TOOL}}),
        ({"tools": [WEATHER], "tool_choice": "none"}, [ANSWER_TOOL], {"tool": {"name": ANSWER_TOOL}}),
        ({"tools": [WEATHER]}, ["get_weather", ANSWER_TOOL], {"any": {}}),
        ({"tools": [WEATHER], "tool_choice": "required"}, ["get_weather"], {"any": {}}),
    ],
)
def test_a_schema_goes_in_a_tool_where_bedrock_refuses_a_format(fields, names, choice):
    body = send(NEW_CLAUDE, response_format=CONVERSATION["response_format"], **fields).body
    specs = [tool["toolSpec"] for tool in body["toolConfig"]["tools"]]
    assert ([spec["name"] for spec in specs], body["toolConfig"]["toolChoice"]) == (names, choice)
    assert specs[-1]["inputSchema"]["json"] == CITY and "outputConfig" not in body


@pytest.mark.parametrize(
    ("model", "fields", "own", "effort", "dropped"),
    [
        (NEW_CLAUDE, {}, {"thinking": {"type": "adaptive", "display": "summarized"}}, "high", ["top_p"]),
        (NOVA, {}, {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "high"}}, None, ["top_p"]),
        (
            NOVA,
            {"max_tokens": 9},
            {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "medium"}},
            None,
            [],
        ),
        (NOVA, {"reasoning_effort": "none"}, None, None, []),
        ("openai.gpt-oss-120b-1:0", {}, {"reasoning_effort": "high"}, None, []),
        (LLAMA, {}, None, None, ["reasoning_effort"]),
    ],
)
def test_reasoning_effort_goes_in_each_familys_field(model, fields, own, effort, dropped):
    sent = send(model, **{"reasoning_effort": "high", "top_p": 0.5} | fields)
    assert (sent.body.get(OWN), sent.body.get("outputConfig", {}).get("effort")) == (own, effort)
    assert sent.dropped == dropped


def test_settings_can_say_that_a_profile_takes_an_effort():
    adapter = adapter_for("bedrock", models={"arn:*": {"thinking": "effort"}})
    assert send(PROFILE, adapter, reasoning_effort="minimal").body["outputConfig"] == {"effort": "low"}


def test_vendor_params_add_to_the_tools_and_the_betas():
    grounding = {"systemTool": {"name": "nova_grounding"}}
    own = {"toolConfig": {"tools": [grounding]}, OWN: {"anthropic_beta": ["more"]}}
    body = send(BOUND_CLAUDE, tools=[WEATHER], vendor_params=own).body
    assert body["toolConfig"]["tools"][1:] == [grounding]
    assert body[OWN]["anthropic_beta"] == ["thinking-binding-controls-2026-08-01", "more"]


def test_thinking_in_vendor_params_rules_out_sampling_too():
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 2000}}
    sent = send(temperature=0.5, vendor_params={OWN: thinking})
    assert (sent.body[OWN], sent.dropped) == (thinking, ["temperature"])


def test_cache_control_becomes_cache_points_where_the_model_has_them():
    hour = {"type": "text", "text": "Long.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    asked = {"role": "assistant", "tool_calls": [call("a")], **EPHEMERAL}
    messages = [{"role": "system", "content": [hour]}, *HI, asked, result("a") | EPHEMERAL, *HI]
    fields = {"messages": messages, "tools": [WEATHER | EPHEMERAL], **EPHEMERAL}
    sent = send(**fields)
    assert sent.body["system"][1] == {"cachePoint": {"type": "default", "ttl": "1h"}}
    assert contents(sent)[1:] == [[use("a"), POINT], [answer("a"), POINT, {"text": "Hi"}, POINT]]
    assert (sent.body["toolConfig"]["tools"][1], sent.dropped) == (POINT, [])
    nova, llama = send(NOVA, **fields), send(LLAMA, **fields)
    assert (nova.body["system"][1], len(nova.body["toolConfig"]["tools"])) == (POINT, 1)
    assert "cachePoint" not in str(llama.body)
    assert nova.dropped == llama.dropped == ["cache_control"]


def test_documents_get_names_that_bedrock_takes_and_a_text_beside_them():
    cited = file("笔记.md", "text/markdown", citations={"enabled": True})
    [[*documents, text]] = contents(
        send(**said(file("q1_v2.final.pdf"), file("q1 v2 final.csv", "text/csv"), cited))
    )
    assert [block["document"] for block in documents] == [
        {"format": "pdf", "name": "q1 v2 final", "source": {"bytes": "SGk="}},
        {"format": "csv", "name": "q1 v2 final (2)", "source": {"bytes": "SGk="}},
        {"format": "txt", "name": "document", "source": {"text": "Hi"}, "citations": {"enabled": True}},
    ]
    assert text == {"text": "(empty)"}


def test_audio_is_translated():
    sent = send(NOVA, **said({"type": "input_audio", "input_audio": {"data": "SGk=", "format": "wav"}}))
    assert contents(sent) == [[{"audio": {"format": "wav", "source": {"bytes": "SGk="}}}]]


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"n": 2}, "`n`"),
        (said({"type": "image_url", "image_url": "https://example.com/a.png"}), "image_url"),
        (said({"type": "image_url", "image_url": "https://example.com/a.png"}), "image_url"),
        (said({"type": "image_url", "image_url": "data:image/bmp;base64,SGk="}), "image/bmp"),
        (said({"type": "file", "file": {"file_id": "f"}}), "`file`"),
        (said(file("a.zip", "application/zip")), "application/zip"),
        (said(file("a.pdf"), role="system"), "`system` role"),
    ],
)
def test_what_would_change_the_answer_is_refused(fields, named):
    with pytest.raises(RequestError, match=f"bedrock does not support.*{named}"):
        send(**fields)


def test_the_model_list_is_the_foundation_models_and_then_the_pages_of_profiles():
    adapter = adapter_for("bedrock", None, region="eu-west-1")
    own = {"inferenceProfileId": "abc", "inferenceProfileArn": PROFILE, "type": "APPLICATION"}
    pages = {
        "foundation-models?byInferenceType=ON_DEMAND": {"modelSummaries": [{"modelId": LLAMA}]},
        "inference-profiles?maxResults=1000": {
            "inferenceProfileSummaries": [{"inferenceProfileId": NOVA, "type": "SYSTEM_DEFINED"}],
            "nextToken": "a+b=",
        },
        "inference-profiles?maxResults=1000&nextToken=a%2Bb%3D": {"inferenceProfileSummaries": [own]},
    }
    names, cursor = [], None
    for path, payload in pages.items():
        assert adapter.models_request(cursor).url == f"https://bedrock.eu-west-1.amazonaws.com/{path}"
        page = adapter.read_models(payload)
        names, cursor = names + page.names, page.next_cursor
    assert (names, cursor) == ([LLAMA, NOVA, PROFILE], None)


def embedding_bodies(model, texts, dimensions=256):
    requests = adapter_for("bedrock").embedding_requests(EmbeddingRequest(model, texts, dimensions), model)
    assert {request.url for request in requests} == {f"{BASE_URL}/model/{model}/invoke"}
    return [json.loads(request.body) for request in requests]


def test_each_maker_gets_its_own_embedding_body():
    titan = embedding_bodies("amazon.titan-embed-text-v2", ["a", "b"])
    assert titan == [{"inputText": "a", "dimensions": 256}, {"inputText": "b", "dimensions": 256}]
    _, cohere = embedding_bodies("us.cohere.embed-v4", ["a"] * 97)
    assert cohere == {"texts": ["a"], "input_type": "search_document", "output_dimension": 256}
    [nova] = embedding_bodies("amazon.nova-2-multimodal-embeddings-v1", ["a"])
    assert (nova["taskType"], nova["singleEmbeddingParams"]["text"]["value"]) == ("SINGLE_EMBEDDING", "a")
    with pytest.raises(RequestError, match="dimensions"):
        embedding_bodies("cohere.embed-english-v3", ["a"])


@pytest.mark.parametrize(
    ("payload", "tokens"),
    [
        ({"embedding": [0.5], "inputTextTokenCount": 2}, 2),
        ({"embeddings": [[0.5]]}, None),
        ({"embeddings": {"float": [[0.5]]}}, None),
        ({"embeddings": [{"embeddingType": "TEXT", "embedding": [0.5]}]}, None),
    ],
)
def test_each_makers_vectors_are_read(payload, tokens):
    embeddings = adapter_for("bedrock").read_embeddings(payload)
    assert (embeddings.vectors, embeddings.prompt_tokens) == ([[0.5]], tokens)


def test_an_s3_address_goes_in_an_image_but_never_in_a_calls_state():
    image = {"image": {"format": "png", "source": {"s3Location": {"uri": "s3://bucket/a.png"}}}}
    assert contents(send(**said({"type": "image_url", "image_url": "s3://bucket/a.png"})))[0][-1] == image
    assert contents(send(**loop(pack("a", "bedrock", [SIGNED, image]))))[1] == [SIGNED, use("a")]
