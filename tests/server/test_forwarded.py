"""The routes that are not translated, through a real gateway."""

import email
import email.policy
import json
from threading import Event
from types import SimpleNamespace

import httpx
import pytest

from app.apis.forwarded.form import MAX_TEXT_BYTES
from tests.server.wire import bearer, connect, refusal, upstream_table
from tests.simulation import world
from tests.simulation.client import Client
from tests.support.gateway import Gateway
from tests.support.upstream import CUT, FOR_EVER

MEDIA = bytes(range(256)) * 8 + b'\r\n--x\r\nContent-Disposition: form-data; name="model"\r\n\r\nother\r\n'
AUDIO, JSON = {"content-type": "audio/mpeg"}, {"content-type": "application/json"}
TOKENS = {"input_tokens": 1_000_000, "output_tokens": 100_000}
DONE = b"data: [DONE]\n\n"


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    url = shared_upstream.url
    config = f"""
        default_upstream = "a"
        stream.retries = 0
        [clients]
        any.keys = ["key-of-any"]
        bound = {{ keys = ["key-of-bound"], models = ["a/m"] }}
        [aliases]
        pair = ["claude/m", "a/first", "b/second"]
        [prices]
        "a/m" = {{ input = 2, output = 10 }}
        "a/flat".per_request = 0.25
        {upstream_table("a", url)}
        {upstream_table("b", url)}
        {upstream_table("claude", url, "anthropic")}
        {upstream_table("named", url, more='headers.http-referer = "https://app.example"')}
        {upstream_table("held", url, more='stream.hold = "answer"')}
        [upstreams.azure]
        vendor = "azure"
        base_url = "{url}"
        api_version = "2024-10-21"
        api_key = "vendor-secret"
    """
    with Gateway(config) as gateway:
        gateway.http.headers.update(bearer("key-of-any"))
        yield gateway


def post(gateway, path, model="a/m", key="key-of-any", **fields):
    fields |= {"model": model} if model else {}
    return gateway.http.post(f"/v1/{path}", json=fields, headers=bearer(key))


def dumps(value):
    return json.dumps(value).encode()


def frame(**fields):
    return b"data: %b\r\n\r\n" % dumps(fields)


def piece(text, finish=None, index=0):
    return frame(choices=[{"index": index, "text": text, "finish_reason": finish}])


def events_in(response):
    assert response.headers["content-type"].startswith("text/event-stream"), response.text
    lines = [line[6:] for line in response.text.split("\n") if line.startswith("data: ")]
    return [line if line == "[DONE]" else json.loads(line) for line in lines]


def logged(gateway, response):
    return gateway.log_line(response.headers["x-request-id"])


def parts_in(request):
    head = f"content-type: {request.headers['content-type']}\r\n\r\n".encode()
    return [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_payload(decode=True),
        )
        for part in email.message_from_bytes(head + request.body, policy=email.policy.HTTP).iter_parts()
    ]


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("completions", {"choices": [{"text": "é", "finish_reason": "stop"}]}),
        ("audio/transcriptions", {"text": "é"}),
        ("images/generations", {"data": [{"b64_json": "AAAA" * 100_000}]}),
        ("moderations", {"results": [{"flagged": False}]}),
        ("rerank", [{"index": 0, "score": 0.5}]),
    ],
)
def test_only_the_model_is_changed(gateway, upstream, path, reply):
    upstream.play(b" \n" * 1000, dumps(reply)[:9], dumps(reply)[9:])
    response = post(gateway, path, house_style={"a": None})
    assert response.json() == reply and response.headers["x-ssegate-upstream"] == "a"
    [sent] = upstream.requests
    assert (sent.path, sent.json) == (f"/a/{path}", {"model": "m", "house_style": {"a": None}})


def test_a_form_reaches_each_target_that_speaks_the_api_with_its_own_model(gateway, upstream):
    upstream.play(b"busy", status=503)
    upstream.play(b"[Music] <3\n", headers={"content-type": "text/vtt"})
    fields = {"model": "pair", "response_format": "vtt", "granularities[]": ["word", "segment"]}
    files = [("file", ("café.wav", MEDIA * 200, "audio/wav")), ("model", ("smuggled", b"dear"))]
    response = gateway.http.post("/audio/translations", data=fields, files=files)
    assert (response.text, response.headers["content-type"]) == ("[Music] <3\n", "text/vtt")
    rest = [
        ("response_format", None, b"vtt"),
        *(("granularities[]", None, value) for value in (b"word", b"segment")),
        ("file", "café.wav", MEDIA * 200),
    ]
    assert list(map(parts_in, upstream.requests)) == [
        [("model", None, m), *rest] for m in (b"first", b"second")
    ]
    assert b"Content-Type: audio/wav" in upstream.requests[0].body


PART = b'--x\r\nContent-Disposition: form-data; name="model"\r\n\r\na/m\r\n'


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (PART, (400, "invalid_form")),
        (b"", (400, "invalid_form")),
        (PART * 2 + b"--x--", (400, "invalid_request")),
        (PART * 1001 + b"--x--", (413, "request_too_large")),
        (PART + b"a" * MAX_TEXT_BYTES + b"\r\n--x--", (413, "request_too_large")),
    ],
    ids=["cut", "empty", "two models", "many parts", "long text"],
)
def test_a_bad_form_is_refused(gateway, upstream, content, expected):
    headers = {"content-type": "multipart/form-data; boundary=x"}
    assert refusal(gateway.http.post("/v1/images/edits", content=content, headers=headers)) == expected
    assert not upstream.requests


@pytest.mark.parametrize(
    ("path", "fields", "expected"),
    [
        ("rerank", {"model": "claude/m"}, (400, "unsupported_route")),
        ("rerank", {"model": None}, (400, "invalid_request")),
        ("moderations", {"model": None, "key": "key-of-bound"}, (403, "model_not_allowed")),
        ("rerank", {"model": "a/other", "key": "key-of-bound"}, (403, "model_not_allowed")),
        ("rerank", {"fallbacks": ["other"], "key": "key-of-bound"}, (403, "model_not_allowed")),
        ("images/edits", {"images": [{"image_url": "gs://private/a"}]}, (403, "address_not_allowed")),
        ("completions", {"Model": "other"}, (400, "invalid_request")),
        ("completions", {"stream_options": {"Include_Usage": False}}, (400, "invalid_request")),
        ("rerank", {"key": "wrong"}, (401, "invalid_api_key")),
    ],
)
def test_what_a_client_may_not_ask_does_not_go_upstream(gateway, upstream, path, fields, expected):
    assert refusal(post(gateway, path, **fields)) == expected and not upstream.requests


def test_without_a_model_the_default_upstream_chooses(gateway, upstream):
    upstream.play(b'{"results": []}')
    assert post(gateway, "moderations", None, input="a").status_code == 200
    assert [(sent.path, sent.json) for sent in upstream.requests] == [("/a/moderations", {"input": "a"})]


def test_without_a_model_nothing_gets_past_aliases_only():
    config = {
        "aliases_only": True,
        "aliases": {"m": {"fallbacks": ["a/m"]}},
        "upstreams": {"a": world.upstream("a")},
    }
    with world.World(world.gateway_for(config)) as running:
        running.finish(
            client := running.start(
                Client(SimpleNamespace(request=lambda body: ("/v1/moderations", body)), {})
            )
        )
    assert client.status == 400 and not running.requests


def test_azure_gets_the_deployment_in_its_path(gateway, upstream):
    upstream.play(MEDIA, headers=AUDIO)
    assert post(gateway, "audio/speech", "azure/tts").content == MEDIA
    assert upstream.requests[0].path == "/openai/deployments/tts/audio/speech?api-version=2024-10-21"


@pytest.mark.parametrize("path", ["files", "v1/files/file-1/content", "v1/batches", "v1/fine_tuning/jobs"])
def test_objects_of_the_vendors_account_are_not_served(gateway, path):
    response = gateway.http.get(f"/{path}")
    assert response.status_code == 404 and "shared" in response.text


@pytest.mark.parametrize("path", ["completions", "audio/speech", "audio/transcriptions", "rerank"])
@pytest.mark.parametrize(
    "steps",
    [
        [b"<!DOCTYPE html><title>Sign in</title>"],
        [b'{"error": {"message": "not now"}}'],
        [b'{"detail": "not now"}'],
        [b"Internal error, sorry"],
        [b'{"results": [{"index"'],
        [b'{"text": "a", "choices": [{"text": "a"}]}', CUT],
        [],
        [b'{"id": "1", "created": 1, "data": null}'],
    ],
    ids=["page", "error", "detail", "words", "half", "cut", "empty", "no result"],
)
def test_what_is_no_whole_answer_is_an_error_also_under_200(gateway, upstream, path, steps):
    upstream.play(*steps)
    response = post(gateway, path)
    assert response.status_code >= 500 and response.json()["error"]["code"] != "internal_error"


def test_a_transcript_of_silence_is_empty_and_a_cut_one_is_an_error(gateway, upstream):
    upstream.play()
    upstream.play(b"Some of the words", CUT)
    assert post(gateway, "audio/transcriptions", response_format="text").text == ""
    assert refusal(post(gateway, "audio/transcriptions", response_format="text")) == (
        502,
        "upstream_truncated",
    )


@pytest.mark.parametrize("opening", [b"<\x00", b"{\x01", b" " * 5000])
def test_audio_comes_as_it_is_made_whatever_its_first_samples(gateway, upstream, opening):
    upstream.play(opening, 0.02, MEDIA, go_on := Event(), MEDIA, headers=AUDIO)
    with gateway.http.stream("POST", "/v1/audio/speech", json={"model": "a/m"}) as response:
        first = next(pieces := response.iter_bytes())
        go_on.set()
        assert first + b"".join(pieces) == opening + MEDIA * 2
    assert response.headers["content-type"] == "audio/mpeg"


def test_cut_audio_breaks_the_connection_and_is_not_tried_again(gateway, upstream):
    upstream.play(MEDIA, go_on := Event(), CUT, headers=AUDIO)
    with gateway.http.stream("POST", "/v1/audio/speech", json={"model": "pair"}) as response:
        go_on.set()
        with pytest.raises(httpx.TransportError):
            response.read()
    assert logged(gateway, response)["error"] == "upstream_truncated" and len(upstream.requests) == 1
    assert "ASGI" not in gateway.log


def test_cut_audio_resets_the_connection_of_a_client_that_has_no_chunks(gateway, upstream):
    upstream.play(MEDIA, go_on := Event(), CUT, headers=AUDIO)
    content = dumps({"model": "a/m"})
    head = f"POST /v1/audio/speech HTTP/1.0\r\ncontent-length: {len(content)}"
    with connect(gateway) as connection:
        connection.sendall(f"{head}\r\nauthorization: Bearer key-of-any\r\n\r\n".encode() + content)
        assert connection.recv(15) == b"HTTP/1.1 200 OK"
        go_on.set()
        with pytest.raises(ConnectionResetError):
            connection.makefile("rb").read()


def test_held_audio_that_is_cut_gets_a_status(gateway, upstream):
    upstream.play(MEDIA, 0.02, CUT, headers=AUDIO)
    assert refusal(post(gateway, "audio/speech", "held/m")) == (502, "upstream_truncated")


def test_a_client_that_leaves_closes_the_upstream(gateway, upstream):
    upstream.play(MEDIA, FOR_EVER, headers=AUDIO)
    with gateway.http.stream("POST", "/v1/audio/speech", json={"model": "a/m"}) as response:
        pass
    assert upstream.requests[0].was_left.wait(20) and logged(gateway, response)["error"] == "client_closed"


@pytest.mark.parametrize(
    ("steps", "fields", "last"),
    [
        ([piece("a", "stop")], {}, "[DONE]"),
        ([piece("a"), DONE], {}, "[DONE]"),
        ([piece("a"), piece("", "length"), CUT], {}, "[DONE]"),
        ([piece("a"), piece("", "stop"), FOR_EVER], {}, "[DONE]"),
        ([dumps({"choices": [{"text": "a", "finish_reason": "stop"}]})], {}, "[DONE]"),
        ([piece("a")], {}, "upstream_truncated"),
        ([piece("a", "stop") + b'data: {"choices": [{"te'], {}, "upstream_truncated"),
        ([piece("a", "stop"), CUT], {}, "upstream_truncated"),
        ([piece("a", "stop")], {"n": 2}, "upstream_truncated"),
        ([piece("a", "stop")], {"prompt": ["one", "two"]}, "upstream_truncated"),
        ([piece("a", "stop")], {"prompt": [1, 2]}, "[DONE]"),
        ([piece("a"), piece("", "abort"), DONE], {}, "abort"),
        ([piece("a") + frame(error={"message": "no", "code": "theirs"})], {}, "theirs"),
        ([piece("a") + b"data: {broken\n\n"], {}, "upstream_malformed"),
        ([piece("a") + frame(choices=[7])], {}, "upstream_malformed"),
    ],
)
def test_a_stream_of_completions_ends_as_chat_does(gateway, upstream, steps, fields, last):
    upstream.play(*steps)
    first, *_, end = events_in(post(gateway, "completions", stream=True, **fields))
    assert first["choices"][0]["text"] == "a"
    assert (end if end == "[DONE]" else end["error"]["code"]) == last


def test_a_stream_that_breaks_before_any_text_goes_to_the_next_target(gateway, upstream):
    upstream.play(piece(""), 0.02, CUT)
    upstream.play(piece("a", "stop"), DONE)
    assert len(events_in(post(gateway, "completions", "pair", stream=True))) == 2


@pytest.mark.parametrize("is_asked", [False, True])
def test_usage_is_always_asked_for_and_only_passed_to_a_client_that_asked(gateway, upstream, is_asked):
    upstream.play(piece("a", "stop"), frame(choices=[], usage={"prompt_tokens": 500_000}), DONE)
    response = post(gateway, "completions", stream=True, stream_options={"include_usage": is_asked})
    assert upstream.requests[0].json["stream_options"] == {"include_usage": True}
    assert ("usage" in response.text) == is_asked and logged(gateway, response)["prompt_tokens"] == 500_000


def test_a_character_that_was_cut_in_two_is_joined(gateway, upstream):
    upstream.play(piece("a\ud83d"), piece("\ude00\u2028\udc00", "stop"), DONE)
    response = post(gateway, "completions", stream=True)
    assert [event["choices"][0]["text"] for event in events_in(response)[:2]] == ["a", "😀\u2028\ufffd"]
    assert "\u2028" not in response.text


def test_the_vendors_key_is_blotted_out_of_all_but_the_models_output(gateway, upstream):
    reply = {"choices": [{"text": "vendor-secret", "finish_reason": "stop"}], "debug": ["vendor-secret"]}
    upstream.play(dumps(reply))
    whole, [event, _] = post(gateway, "completions"), events_in(post(gateway, "completions", stream=True))
    assert whole.json() == event == reply | {"debug": ["[redacted]"]}


def test_a_link_to_the_site_that_the_operator_names_in_a_header_stays_whole(gateway, upstream):
    reply = {"data": [{"url": "https://app.example/images/1.png"}]}
    upstream.play(dumps(reply))
    assert post(gateway, "images/generations", "named/m").json() == reply


STREAMS = [
    ("audio/speech", {"stream_format": "sse"}, "speech.audio.done", {"audio": "AA"}),
    ("audio/transcriptions", {"stream": True}, "transcript.text.done", {"delta": "a"}),
    ("images/generations", {"stream": True}, "image_generation.completed", {"b64_json": "AA"}),
]


@pytest.mark.parametrize(("path", "fields", "last", "output"), STREAMS)
def test_a_stream_ends_with_its_routes_last_event_or_with_an_error(
    gateway, upstream, path, fields, last, output
):
    first = b"event: part\n" + frame(type="part", **output)
    upstream.play(first, frame(type=last, usage=TOKENS), FOR_EVER)
    upstream.play(first, DONE)
    whole, cut = post(gateway, path, **fields), post(gateway, path, **fields)
    assert [event["type"] for event in events_in(whole)] == ["part", last]
    assert whole.text.startswith("event: part\ndata: ") and logged(gateway, whole)["cost_usd"] == 3
    assert events_in(cut)[-1]["error"]["code"] == "upstream_truncated"


@pytest.mark.parametrize(
    ("stream", "reply", "headers"),
    [
        (STREAMS[0], MEDIA, AUDIO),
        (STREAMS[1], b'{\n  "text": "a"\n}', JSON),
        (STREAMS[2], b'{"created": 1, "data": [{"b64_json": "AA"}]}', JSON),
    ],
    ids=["speech", "transcript", "image"],
)
def test_the_whole_answer_of_a_model_that_cannot_stream_becomes_events(
    gateway, upstream, stream, reply, headers
):
    upstream.play(reply, headers=headers)
    assert events_in(post(gateway, stream[0], **stream[1]))[-1]["type"] == stream[2]


def test_a_stream_of_two_images_is_not_whole_with_one(gateway, upstream):
    upstream.play(frame(type="image_generation.completed", b64_json="AA"))
    events = events_in(post(gateway, "images/generations", stream=True, n=2))
    assert events[-1]["error"]["code"] == "upstream_truncated"


def test_a_reply_without_usage_costs_the_price_for_each_request(gateway, upstream):
    upstream.play(b'{"text": "a", "usage": {"type": "duration", "seconds": 3}}')
    assert logged(gateway, post(gateway, "audio/transcriptions", "a/flat"))["cost_usd"] == 0.25
