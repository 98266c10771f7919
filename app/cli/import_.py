"""`ssegate import`."""

from pathlib import Path

import click

from app.cli.errors import UnusableInput
from app.litellm.conversion import Conversion
from app.settings.base import SettingsError


@click.group("import")
def import_() -> None:
    """Print the settings that do what another gateway's configuration does."""


@import_.command()
@click.argument("file", type=click.Path(path_type=Path, readable=False))
def litellm(file: Path) -> None:
    """Read LiteLLM's config.yaml. What does not move is named on standard error."""
    try:
        conversion = Conversion(file)
    except SettingsError as error:
        raise UnusableInput(str(error)) from None
    click.echo(conversion.text.encode(errors="replace"), nl=False)  # TOML is UTF-8 in any locale.
    for note in conversion.notes:
        click.echo(f"Not moved: {note}", err=True)
