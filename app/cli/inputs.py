"""The saved streams that the doctor's commands read, and the options that say how."""

import click

from adapters.catalog.presets import PRESETS
from app.capture.format import UnreadableFileError
from app.cli.errors import UnusableInput
from app.doctor.apis import NAMED_APIS
from app.doctor.examination import Examination
from app.doctor.protocols import find_protocol
from app.doctor.source import MAX_BODY_BYTES, Source, read_source
from app.doctor.terminal import one_line
from app.doctor.verdict import Verdict, verdict_on
from app.settings.base import canonical, suggestion

MAX_FILE_BYTES = 4 * MAX_BODY_BYTES  # A capture is larger than the body in it.


def _known_vendor(_: click.Context, __: click.Parameter, vendor: str | None) -> str | None:
    known = {canonical(name): name for name in PRESETS}
    if vendor is not None and canonical(vendor) not in known:
        raise click.BadParameter(f"unknown vendor. {suggestion(vendor, PRESETS)}")
    return vendor and known[canonical(vendor)]


file_argument = click.argument("file")
vendor_option = click.option(
    "--vendor", callback=_known_vendor, metavar="NAME", help="Whose stream it is. A capture says so itself."
)
api_names = click.Choice(NAMED_APIS, case_sensitive=False)
output_option = click.option(
    "--output", type=api_names, help="The stream as a client of the gateway would get it on this API."
)


def content_of(file: str) -> bytes:
    try:
        with click.open_file(file, "rb") as stream:
            content: bytes = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise unusable_file(file, f"it cannot be read: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise unusable_file(file, f"it is larger than {MAX_FILE_BYTES} bytes")
    return content


def open_source(file: str) -> Source:
    try:
        return read_source(content_of(file))
    except UnreadableFileError as error:
        raise unusable_file(file, str(error)) from None


def vendor_of(file: str, source: Source, given: str | None) -> tuple[str, bool]:
    """The vendor to read it as, and whether that is known to be its own."""
    if vendor := given or source.capture.head.vendor:
        if vendor not in PRESETS:
            raise unusable_file(
                file, f"this ssegate does not know its vendor, {vendor[:60]!r}. Give --vendor"
            )
        return vendor, True
    try:
        return find_protocol(source.capture)
    except UnreadableFileError as error:
        raise unusable_file(file, str(error)) from None


def examine(file: str, source: Source, given: str | None) -> tuple[Examination, Verdict]:
    vendor, is_known = vendor_of(file, source, given)
    seen = Examination(source.capture, vendor)
    return seen, verdict_on(seen, vendor if is_known else None, source.knows_status)


def unusable_file(file: str, cause: str) -> UnusableInput:
    name = "standard input" if file == "-" else file
    return UnusableInput(one_line(f"{name}: {cause}."))
