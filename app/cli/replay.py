"""`ssegate replay`."""

import math
import socket

import click

from app.cli import inputs
from app.cli.errors import UnusableInput
from app.doctor.apis import NAMED_APIS
from app.doctor.normalized import normalized
from app.doctor.replay import Faults, serve


@click.command()
@inputs.file_argument
@inputs.vendor_option
@inputs.output_option
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8090, show_default=True, help="0 takes a free one."
)
@click.option("--bytewise", is_flag=True, help="Send one byte at a time.")
@click.option("--cut-at", type=click.IntRange(0), metavar="N", help="Break the connection after N bytes.")
@click.option(
    "--stall",
    type=click.FloatRange(0),
    default=0,
    metavar="SECONDS",
    help="Fall silent halfway through the body, or before the cut of --cut-at.",
)
def replay(
    file: str,
    vendor: str | None,
    output: str | None,
    port: int,
    bytewise: bool,
    cut_at: int | None,
    stall: float,
) -> None:
    """Serve a saved stream on loopback, to test a client against it.

    Every request, to any path, gets the stream with its own cuts and timing.
    """
    if not math.isfinite(stall):
        raise click.BadParameter("it is not a number of seconds.", param_hint="--stall")
    source = inputs.open_source(file)
    capture = source.capture
    if output:
        capture = normalized(capture, inputs.vendor_of(file, source, vendor)[0], NAMED_APIS[output])
    if cut_at and cut_at > len(capture.body):
        raise click.BadParameter(f"the body has only {len(capture.body)} bytes.", param_hint="--cut-at")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UnusableInput(f"cannot listen on port {port}: {error.strerror}. Give another --port.") from None
    click.echo(
        f"Replaying {len(capture.body):,} bytes, listening on http://127.0.0.1:{listener.getsockname()[1]}"
    )
    serve(capture, Faults(bytewise, cut_at, stall), listener)
