"""`ssegate probe`."""

import re
from pathlib import Path

import click
import uvloop

from adapters.deltas import Delta, Reasoning
from adapters.errors import GatewayError, RequestError
from adapters.json_values import Json, load
from app.capture.format import lines_of
from app.cli import inputs, outputs, report
from app.cli.config import config_option, settings_from
from app.cli.errors import UnusableInput
from app.doctor.apis import NAMED_APIS
from app.doctor.examination import Examination
from app.doctor.output import spoken
from app.doctor.probe import Probe
from app.doctor.terminal import allow_any_character, inert, one_line
from app.doctor.verdict import verdict_on, verdict_without_reply
from app.upstream.caller import Caller

# Long enough to show buffering, and with characters of each width.
PROMPT = "Count from 1 to 20, and then say hello in French, in Chinese and with an emoji."
TOOL_PROMPT = "What is the weather in Paris? Use the tool."
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {"name": "get_weather", "description": "The weather in a city now.", "parameters": CITY}
NO_SETTINGS = "No file of settings was read: give one with --config FILE."
HEADER = re.compile(r"([A-Za-z0-9_-]+):([ -~]*)")


def _headers(_: click.Context, __: click.Parameter, lines: tuple[str, ...]) -> dict[str, str]:
    found = [HEADER.fullmatch(line) for line in lines]
    if not all(found):
        raise click.BadParameter("it is not `NAME: VALUE` in plain ASCII.")
    return {header[1].lower(): header[2].strip() for header in found if header}


@click.command(epilog=report.EXIT_STATUSES)
@click.argument("model")
@config_option
@click.option("--prompt", help="What to ask, in place of a short question of its own.")
@click.option("--request", metavar="FILE", help="A whole request to send, as JSON.")
@click.option("--tools", is_flag=True, help="Offer a tool, and ask a question that needs it.")
@click.option("--api", type=inputs.api_names, default="openai", help="The client API to ask on.")
@click.option(
    "--header", "headers", multiple=True, callback=_headers, metavar="'NAME: VALUE'", help="As a client's."
)
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="A limit on the answer.")
@click.option("--vendor-key", envvar="SSEGATE_VENDOR_KEY", show_envvar=True, help="For `use_client_key`.")
@outputs.output_file("--save", "Keep a capture of the reply in this file.")
@report.json_option
@report.html_option
def probe(
    model: str,
    config: Path | None,
    prompt: str | None,
    request: str | None,
    tools: bool,
    api: str,
    headers: dict[str, str],
    max_tokens: int | None,
    vendor_key: str | None,
    save: Path | None,
    as_json: bool,
    html: Path | None,
) -> None:
    """Send one request upstream, show the answer, and say how it came.

    MODEL is named as a client names it. Ctrl-C ends a stream that hangs, and still gives the verdict.
    """
    if prompt is not None and request:
        raise click.UsageError("--prompt and --request each say what to ask. Give one.")
    if tools and (request or api != "openai"):
        raise click.UsageError(
            "--tools writes a Chat Completions request, so it takes no --request or --api."
        )
    outputs.check_outputs({"--save": save, "--html": html}, {"--config": config, "--request": request})
    settings = settings_from(config)
    named = NAMED_APIS[api]
    body = _request(request) if request else named.question(prompt or (TOOL_PROMPT if tools else PROMPT))
    if tools:
        body["tools"] = [{"type": "function", "function": TOOL}]
    body = named.streamed(body, model, max_tokens)
    allow_any_character()
    run = Probe((lambda _: None) if as_json else _show)
    try:
        uvloop.run(
            run.run(
                settings, named.client_api, body, headers, Caller(vendor_key=vendor_key), named.url(model)
            )
        )
        if isinstance(run.error, RequestError):
            raise run.error
    except GatewayError as error:
        hint = f" {NO_SETTINGS}" if config is None and error.code == "model_not_found" else ""
        raise UnusableInput(one_line(error.message) + hint) from None
    vendor = run.vendor
    seen = Examination(run.capture, vendor) if run.capture else None
    if seen:
        verdict = verdict_on(seen, vendor)
    else:
        assert run.error
        verdict = verdict_without_reply(vendor, run.error)
    if seen and seen.normalizer.has_output and not as_json:
        click.echo("\n")
    report.show(verdict, as_json)
    if seen and save:
        outputs.write_file(save, b"".join(lines_of(seen.capture)))
    if seen and html:
        report.write_timeline(html, seen, verdict)
    if not seen and (save or html):
        click.echo("No reply came, so no file was written.", err=True)
    report.exit_with(verdict)


def _request(file: str) -> Json:
    try:
        body = load(inputs.content_of(file).decode("utf-8-sig"))
    except ValueError as error:
        raise inputs.unusable_file(file, f"it is not JSON in UTF-8: {error}") from None
    if not isinstance(body, dict):
        raise inputs.unusable_file(file, "it is not a JSON object")
    return body


def _show(delta: Delta) -> None:
    if text := spoken(delta):
        click.secho(inert(text), nl=False, dim=isinstance(delta, Reasoning) or None)
