"""Spans, as a collector reads them with OpenTelemetry's own protobuf types."""

import json
import socket
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.server.wire import HELLO, ask, is_whole, open_stream, play_paused, upstream_table
from tests.support.gateway import ENVIRONMENT, Gateway, wait_for
from tests.support.samples import DONE, anthropic_stream, chunk, sse
from tests.support.upstream import CUT, Upstream

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


def plain(value):
    content = getattr(value, value.WhichOneof("value"))
    return [plain(item) for item in content.values] if value.HasField("array_value") else content


def attributes(owner):
    return {pair.key: plain(pair.value) for pair in owner.attributes}


class Collector(Upstream):
    def reset(self):
        super().reset()
        self.play(headers={"content-type": "application/x-protobuf"})

    def batches(self):
        assert {request.path for request in self.requests} <= {"/v1/traces"}
        exports = [ExportTraceServiceRequest.FromString(request.body) for request in self.requests]
        return [batch for export in exports for batch in export.resource_spans]

    def spans(self):
        return [span for batch in self.batches() for scope in batch.scope_spans for span in scope.spans]

    def trace_of(self, response):
        """The request's span, and its children."""
        request_id = response.headers["x-request-id"]
        [request] = wait_for(
            lambda: [s for s in self.spans() if attributes(s).get("ssegate.request_id") == request_id]
        )
        return request, [span for span in self.spans() if span.parent_span_id == request.span_id]


def traced(upstream, url, settings="", **variables):
    tables = upstream_table("main", upstream.url) + upstream_table("claude", upstream.url, "anthropic")
    config = f'default_upstream = "main"\nstream.retries = 0\n{settings}\n{tables}'
    return Gateway(config, {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_BSP_SCHEDULE_DELAY": "20"} | variables)


@pytest.fixture(scope="module")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="module")
def gateway(shared_upstream, collector):
    settings = 'aliases.smart = ["main/a", "claude/b"]\nprices."claude/b" = { input = 1, output = 2 }'
    with traced(shared_upstream, collector.url, settings) as gateway:
        yield gateway


def test_a_request_is_a_span_under_the_clients_with_a_child_for_each_attempt(gateway, upstream, collector):
    upstream.play(b"busy", status=503)
    upstream.play(0.05, anthropic_stream(["Hello"]))
    headers, before = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "team=a"}, time.time_ns()
    response = ask(gateway, "smart", headers, max_completion_tokens=9, temperature=0.5)
    request, (failed, answered) = collector.trace_of(response)
    line = gateway.log_line(response.headers["x-request-id"])

    assert (request.trace_id.hex(), request.parent_span_id.hex()) == (TRACE, PARENT)
    assert (request.name, request.kind) == ("POST /v1/chat/completions", Span.SPAN_KIND_SERVER)
    assert (request.trace_state, request.status.code) == ("team=a", Status.STATUS_CODE_UNSET)
    assert attributes(request)["ssegate.cost_usd"] == line["cost_usd"] > 0
    assert (failed.name, failed.status.code) == ("chat a", Status.STATUS_CODE_ERROR)
    assert attributes(failed)["error.type"] == "upstream_http_503"
    assert (answered.name, answered.kind) == ("chat b", Span.SPAN_KIND_CLIENT)
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": "b",
        "gen_ai.request.stream": True,
        "gen_ai.request.max_tokens": 9,
        "gen_ai.request.temperature": 0.5,
        "gen_ai.response.finish_reasons": ["stop"],
        "gen_ai.usage.input_tokens": line["prompt_tokens"],
        "gen_ai.usage.output_tokens": line["completion_tokens"],
        "ssegate.purpose": "retry",
        "server.address": "127.0.0.1",
        "server.port": upstream.server_port,
    }
    assert [attributes(request)[f"url.{part}"] for part in ("scheme", "path")] == [
        "http",
        "/v1/chat/completions",
    ]
    assert {name: attributes(answered).get(name) for name in expected} == expected
    assert attributes(answered)["gen_ai.response.time_to_first_chunk"] >= 0.05
    children = [
        t for span in (failed, answered) for t in (span.start_time_unix_nano, span.end_time_unix_nano)
    ]
    times = [before, request.start_time_unix_nano, *children, request.end_time_unix_nano, time.time_ns()]
    assert times == sorted(times)
    assert attributes(collector.batches()[0].resource)["service.name"] == "ssegate"


def test_no_prompt_answer_or_key_is_in_a_span(gateway, upstream, collector):
    upstream.play(b'{"error": {"message": "bad: private prompt"}}', status=400)
    upstream.play(*[chunk("private answer")] * 50, chunk(finish="stop") + DONE)
    for _ in range(2):
        prompt = [{"role": "user", "content": "private prompt"}]
        _, children = collector.trace_of(ask(gateway, messages=prompt))
        assert [len(child.events) for child in children] == [0]
    sent = b"".join(request.body for request in collector.requests)
    assert b"private" not in sent and b"vendor-secret" not in sent


def test_a_stream_that_breaks_under_status_200_is_an_error(gateway, upstream, collector):
    upstream.play(chunk("Half"), CUT)
    request, _ = collector.trace_of(ask(gateway))
    assert request.status.code == Status.STATUS_CODE_ERROR
    assert attributes(request)["http.response.status_code"] == 200
    assert attributes(request)["error.type"] == "upstream_truncated"


def test_a_clients_mistake_is_no_error_and_names_no_span(gateway, collector):
    request, children = collector.trace_of(gateway.http.get("/private"))
    assert (request.name, request.status.code, children) == ("HTTP", Status.STATUS_CODE_UNSET, [])
    assert attributes(request)["ssegate.outcome"] == "unknown_url"


def test_odd_values_cost_no_span(gateway, upstream, collector):
    upstream.play(chunk("Hi", finish="stop"), sse({"choices": [], "usage": {"prompt_tokens": 2**70}}), DONE)
    headers = {"traceparent": "00-nonsense", "tracestate": "=,="}
    request, [child] = collector.trace_of(ask(gateway, "m" * 250, headers, max_tokens=2**63))
    assert (request.parent_span_id, len(child.name)) == (b"", len("chat ") + 200)


def test_a_client_may_say_that_its_trace_is_not_sampled(gateway, upstream, collector):
    upstream.play(HELLO)
    ask(gateway, headers={"traceparent": f"00-{'1' * 32}-{PARENT}-00"})
    collector.trace_of(ask(gateway))
    assert "1" * 32 not in [span.trace_id.hex() for span in collector.spans()]


def test_a_workers_last_spans_leave_at_shutdown(upstream):
    go_on = play_paused(upstream)
    variables = {"OTEL_BSP_SCHEDULE_DELAY": "600000", "OTEL_SERVICE_NAME": "edge"}
    with (
        Collector() as collector,
        traced(upstream, collector.url, "server.workers = 2", **variables) as gateway,
    ):
        with open_stream(gateway) as read:
            gateway.process.terminate()
            go_on.set()
            read()
        assert gateway.process.wait(20) == 0
        assert len(collector.spans()) == 2
        assert attributes(collector.batches()[0].resource)["service.name"] == "edge"


def test_a_collector_that_hangs_holds_up_no_request_and_no_shutdown_and_floods_no_log(upstream):
    upstream.play(HELLO)
    variables = {
        "OTEL_EXPORTER_OTLP_TIMEOUT": "600",
        "OTEL_BSP_MAX_QUEUE_SIZE": "4",
        "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "2",
    }
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with traced(upstream, url, **variables) as gateway:
            assert all(is_whole(ask(gateway, headers={"tracestate": f"bad{n}"}).text) for n in range(50))
            gateway.process.terminate()
            assert gateway.process.wait(20) == 0
            assert len([line for line in gateway.log.splitlines() if "request_id" not in line]) < 6


def test_a_clients_trace_headers_are_not_logged(gateway, upstream, collector):
    upstream.play(HELLO)
    headers = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "private"}
    collector.trace_of(ask(gateway, headers=headers))
    gateway.log_line(ask(gateway).headers["x-request-id"])
    assert {json.loads(line)["event"] for line in gateway.log.splitlines()} == {"request"}


def start_up(variables, prelude=""):
    """What a gateway makes of these variables before it serves."""
    script = f"""{prelude}
import sys, app.cli.serve, app.observability.log, app.observability.trace_settings as settings
app.observability.log.set_up_logging("json")
print(bool(settings.find_traces()), any(name.startswith("opentelemetry") for name in sys.modules))
"""
    run = subprocess.run(
        [sys.executable, "-c", script],
        env=ENVIRONMENT | variables,
        capture_output=True,
        text=True,
        check=True,
    )
    is_on, has_imported = (word == "True" for word in run.stdout.split())
    return SimpleNamespace(is_on=is_on, has_imported=has_imported, log=run.stderr)


ENDPOINT = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:1/v1/traces"}


@pytest.mark.parametrize(
    ("variables", "is_on"),
    [
        ({}, False),
        (ENDPOINT, True),
        ({"OTEL_TRACES_EXPORTER": "console,OTLP"}, True),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, False),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "True"}, False),
    ],
)
def test_the_sdk_is_imported_only_if_the_variables_ask_for_traces(variables, is_on):
    found = start_up(variables)
    assert (found.is_on, found.has_imported, found.log) == (is_on, is_on, "")


def test_what_cannot_be_followed_is_told_and_is_no_reason_not_to_start():
    assert "http/protobuf" in start_up(ENDPOINT | {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}).log
    assert "ssegate[otel]" in start_up(ENDPOINT, "import sys; sys.modules['opentelemetry'] = None").log


@pytest.mark.parametrize("name", ["OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"])
def test_a_variable_with_a_bad_value_turns_traces_off(upstream, collector, name):
    upstream.play(HELLO)
    with traced(upstream, collector.url, **{name: "-1"}) as gateway:
        assert is_whole(ask(gateway).text)
        wait_for(lambda: "traces_off" in gateway.log)
