"""The `--config` option, and what commands say of the settings."""

from pathlib import Path

import click

from app.cli.errors import UnusableInput
from app.settings.aliases import AliasSettings
from app.settings.base import SettingsError
from app.settings.load import load_settings
from app.settings.root import DEMO, Settings
from app.settings.upstream import UpstreamSettings
from app.upstream import demo

config_option = click.option(
    "--config",
    type=click.Path(path_type=Path, readable=False),
    envvar="SSEGATE_CONFIG",
    show_envvar=True,
    help="A TOML file of settings. SSEGATE_* variables go over it.",
)


def settings_from(config: Path | None) -> Settings:
    try:
        return load_settings(config)
    except SettingsError as error:
        raise UnusableInput(str(error)) from None


def describe_routes(settings: Settings) -> list[str]:
    """Keys stay hidden, and so does an address's query, which may hold one."""
    rows = [
        (name, f"{upstream.vendor} at {upstream.adapter().endpoint.base_url}, {_key_source(upstream)}")
        for name, upstream in settings.upstreams.items()
    ]
    if settings.has_demo:
        rows.append((DEMO, f"a script, not a model: {', '.join(f'{DEMO}/{name}' for name in demo.MODELS)}"))
    width = max(len(name) for name, _ in rows)
    lines = ["Upstreams:"]
    for name, text in rows:
        lines.append(f"  {name:<{width}}  {text}{' (default)' if name == settings.default_upstream else ''}")
    if settings.aliases:
        lines += [
            "Aliases:",
            *(f"  {name!r} -> {_targets(alias)}" for name, alias in settings.aliases.items()),
        ]
    return lines


def _targets(alias: AliasSettings) -> str:
    def listed(targets: list[str]) -> str:
        return ", ".join(map(repr, targets))

    parts = [
        alias.pool and f"a pool of {listed(alias.pool)}",
        alias.fallbacks and f"{'then ' if alias.pool else ''}{listed(alias.fallbacks)}",
        alias.overflow and f"for a long prompt {listed(alias.overflow)}",
        alias.hedge_after and f"hedged after {alias.hedge_after:g} s",
    ]
    return "; ".join(str(part) for part in parts if part)


def _key_source(upstream: UpstreamSettings) -> str:
    if upstream.use_client_key:
        return "the caller's own key"
    if not upstream.api_key:
        return "no key"
    return f"key from {upstream.api_key_env or upstream.api_key_file or 'the settings'}"
