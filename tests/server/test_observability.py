import json
import re

import pytest

from app.observability.model_labels import MAX_MODELS, ModelLabels
from tests.server.wire import (
    CHAT,
    HELLO,
    ask,
    open_stream,
    play_paused,
    samples,
    total,
    upstream_table,
)
from tests.support.gateway import Gateway, wait_for
from tests.support.samples import (
    DONE,
    WEATHER,
    anthropic_block,
    anthropic_message,
    anthropic_stream,
    chunk,
    sse,
)
from tests.support.upstream import CUT

FORGED = 'm\r\nx-forged: 1\n{"event":"forged"}\x1b[2J\u2028\x85\u202e'
USAGE = sse({"choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 7}})


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    url = shared_upstream.url
    tables = [upstream_table(name, url) for name in ("main", "counted", "cut")]
    with Gateway("".join([*tables, upstream_table("claude", url, "anthropic")])) as gateway:
        yield gateway


def test_an_answer_is_logged_and_counted(gateway, upstream):
    unseparated = chunk("Private")[:-1] + chunk(" answer")
    upstream.play(0.1, unseparated, chunk(finish="stop") + USAGE + DONE, headers={"x-request-id": "up_1"})
    request_id = ask(gateway, "counted/wanted").headers["x-request-id"]
    line = gateway.log_line(request_id)
    times = {name: line.pop(name) for name in ("duration", "first_output", "content_silence")}
    assert all(seconds >= 0.09 for seconds in times.values())
    assert 0 < line.pop("network_silence") <= times["duration"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", line.pop("time"))
    assert line == {
        "event": "request",
        "level": "info",
        "request_id": request_id,
        "route": CHAT,
        "model": "counted/wanted",
        "answered_model": "m",
        "upstream": "counted",
        "upstream_request_id": "up_1",
        "attempts": 1,
        "status": 200,
        "upstream_status": 200,
        "content_type": "text/event-stream",
        "finish_reason": "stop",
        "prompt_tokens": 11,
        "completion_tokens": 7,
        "last_event": "[DONE]",
        "repairs": {"missing_blank_line": 1},
    }

    def counted(name, **labels):
        return total(gateway, name, upstream="counted", **labels)

    gen_ai = {"gen_ai_request_model": "wanted", "gen_ai_operation_name": "chat"}
    assert counted("ssegate_requests_total", route=CHAT, outcome="ok") == 1
    assert counted("ssegate_attempts_total", outcome="ok") == 1
    assert counted("ssegate_repairs_total", repair="missing_blank_line") == 1
    assert [counted("ssegate_tokens_total", type=kind) for kind in ("input", "output")] == [11, 7]
    assert counted("gen_ai_client_token_usage_sum", gen_ai_token_type="output", **gen_ai) == 7
    assert counted("gen_ai_server_time_to_first_token_seconds_sum", **gen_ai) >= 0.09
    assert counted("gen_ai_server_request_duration_seconds_sum", **gen_ai) >= 0.09
    assert counted("ssegate_content_silence_seconds_sum") >= 0.09
    assert counted("ssegate_network_silence_seconds_count") == 1


def test_a_stream_that_fails_under_status_200_counts_as_failed(gateway, upstream):
    upstream.play(chunk("Half"), CUT)
    line = gateway.log_line(ask(gateway, "cut/m").headers["x-request-id"])
    assert (line["status"], line["error"], line["level"]) == (200, "upstream_truncated", "warning")
    assert total(gateway, "ssegate_requests_total", upstream="cut", outcome="upstream_truncated") == 1


def test_a_retry_keeps_the_usage_that_the_failed_attempt_reported(gateway, upstream):
    whole = anthropic_stream(["Hello"])
    upstream.play(whole[: whole.index(b"event: content_block_start")], CUT)
    upstream.play(whole)
    before = total(gateway, "ssegate_tokens_total", upstream="claude", type="input")
    line = gateway.log_line(ask(gateway, "claude/m").headers["x-request-id"])
    attempts = [
        (each["outcome"], each["prompt_tokens"], each["completion_tokens"]) for each in line["attempt_log"]
    ]
    assert attempts == [("upstream_truncated", 3, 1), ("ok", 3, 5)]
    assert (line["prompt_tokens"], line["completion_tokens"]) == (6, 6)
    assert total(gateway, "ssegate_tokens_total", upstream="claude", type="input") == before + 6


def test_the_usage_of_a_cut_answer_is_not_taken_for_its_final_count(gateway, upstream):
    whole = anthropic_stream(["Half"])
    upstream.play(whole[: whole.index(b"event: content_block_stop")], CUT)
    before = total(gateway, "gen_ai_client_token_usage_count")
    line = gateway.log_line(
        ask(gateway, "claude/m", tools=[WEATHER], tool_choice="required").headers["x-request-id"]
    )
    assert (line["error"], line["completion_tokens"], line["usage_partial"]) == (
        "upstream_truncated",
        1,
        True,
    )
    assert total(gateway, "gen_ai_client_token_usage_count") == before


def test_the_vendors_own_finish_word_is_logged(gateway, upstream):
    text = anthropic_block(0, {"type": "text", "text": ""}, {"type": "text_delta", "text": "Searching"})
    upstream.play(anthropic_message(text, stop="pause_turn"))
    line = gateway.log_line(ask(gateway, "claude/m").headers["x-request-id"])
    assert line["vendor_finish_reason"] == "pause_turn" != line["finish_reason"]


def test_an_unknown_url_is_logged_with_its_path_and_without_its_query(gateway):
    line = gateway.log_line(gateway.http.get("/v1/v1/models?key=secret").headers["x-request-id"])
    assert (line["error"], line["route"], line["path"]) == ("unknown_url", "other", "/v1/v1/models")


def test_open_streams_are_counted_while_they_are_open(gateway, upstream):
    play_paused(upstream)
    with open_stream(gateway, "main/m"):
        assert total(gateway, "ssegate_open_streams") == 1
    wait_for(lambda: total(gateway, "ssegate_open_streams") == 0)


def test_labels_stay_bounded_whatever_clients_and_upstreams_say(gateway, upstream):
    def send(numbers):
        for number in numbers:
            upstream.reset()
            upstream.play(HELLO)
            ask(gateway, f"main/model-{number}")
            if number % 10 == 0:
                upstream.reset()
                upstream.play(b'{"error": {"message": "No.", "code": "code-%d"}}' % number, status=400)
                ask(gateway, f"main/typo-{number}")
                ask(gateway, f"nowhere-{number}/m")
                gateway.http.get(f"/path-{number}")
        return samples(gateway)

    before, after = send(range(MAX_MODELS + 1)), send(range(200, 221))
    assert len(after) == len(before)
    models = {sample.labels.get("gen_ai_request_model", "other") for sample in after}
    assert len(models) == MAX_MODELS + 1
    assert not any(model.startswith("typo") for model in models)


def test_workers_share_one_bound_on_model_names(tmp_path):
    workers = [ModelLabels(tmp_path / "models") for _ in range(3)]
    labels = {workers[number % 3].label(f"model\n{number}", has_answered=True) for number in range(300)}
    assert len(labels) == MAX_MODELS + 1


def test_a_clients_text_forges_no_log_line_or_header(gateway, upstream):
    upstream.play(b"{}", status=400)
    response = ask(gateway, f"claude/{FORGED}", {"x-request-id": "chosen"}, **{FORGED: 1})
    assert "x-forged" not in response.headers
    assert response.headers["x-ssegate-dropped"].startswith("m%0D%0A")
    line = gateway.log_line(response.headers["x-request-id"])
    assert (line["model"], line["client_request_id"]) == (f"claude/{FORGED}", "chosen")
    assert "forged" not in [json.loads(line)["event"] for line in gateway.log.splitlines()]
    assert line["request_id"] != "chosen"


def test_the_text_log_is_one_printable_line_a_request(upstream):
    upstream.play(HELLO)
    with Gateway('server.log_format = "text"\n' + upstream_table("main", upstream.url)) as gateway:
        request_id = ask(gateway, FORGED).headers["x-request-id"]
        wait_for(lambda: request_id in gateway.log)
        [line] = [line for line in gateway.log.splitlines() if "forged" in line]
    assert line.isprintable()
    assert f"request_id='{request_id}'" in line
