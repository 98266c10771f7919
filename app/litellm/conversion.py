"""The whole file: each `model_name` becomes an alias, and each address with its key an upstream."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import tomli_w

from adapters.json_values import Json
from app.litellm.deployments import ADVICE as MODEL_ADVICE
from app.litellm.deployments import Deployment, UnmovableError, fault_in, read_deployment, stream_settings
from app.litellm.source import Table, read_config, variable_in
from app.settings.aliases import filled, name_pattern
from app.settings.base import SettingsError, canonical
from app.settings.clients import ClientSettings
from app.settings.spelling import dotted

PORT = 4000  # LiteLLM's.
# The gateway does these anyway.
ALWAYS_SO = {
    "drop_params": True,
    "modify_params": True,
    "json_logs": True,
    "turn_off_message_logging": True,
    "redact_user_api_key_info": True,
    "routing_strategy": "simple-shuffle",
}
ADVICE = {
    **MODEL_ADVICE,
    **dict.fromkeys(
        ("callbacks", "success_callback", "failure_callback", "alerting"),
        "There is a log line for each request, and Prometheus metrics and OpenTelemetry traces.",
    ),
    **dict.fromkeys(
        ("database_url", "redis_host", "redis_url"),
        "Budgets, shared limits and issued keys need a `[store]`.",
    ),
    **dict.fromkeys(("allowed_fails", "allowed_fails_policy"), MODEL_ADVICE["cooldown_time"]),
    **dict.fromkeys(("cache", "cache_params"), "There is no cache of answers."),
    **dict.fromkeys(("max_budget", "budget_duration"), "Set `budget_usd` on a client."),
    "routing_strategy": "A pool shares conversations by weight, and passes over a busy or failing member.",
    "environment_variables": "Export them where the gateway runs.",
    "user_header_name": 'Set `user_from = "header:NAME"` on a client.',
    **dict.fromkeys(("custom_auth", "enable_jwt_auth"), "Only the keys of `[clients]` are let in."),
    "guardrails": "There are no guardrails: requests and answers pass unchecked.",
}


@dataclass
class Group:
    """The entries of one `model_name`, each under its target."""

    members: list[tuple[str, Deployment]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def targets(self) -> list[str]:
        ranked = sorted(self.members, key=lambda member: member[1].order)
        return [target for target, deployment in ranked if deployment.weight]

    @property
    def defaults(self) -> Json:
        """Those that all its entries agree on."""
        first, *others = (deployment.defaults for _, deployment in self.members)
        return {name: value for name, value in first.items() if all(own.get(name) == value for own in others)}


class Conversion:
    """Raises `SettingsError` for a file that is not a LiteLLM configuration."""

    def __init__(self, path: Path) -> None:
        self.notes: list[str] = []  # One for each thing that did not move.
        self._blocks: list[str] = []
        self._upstreams: dict[str, Json] = {}
        self._prices: dict[str, Json] = {}
        self._priced_as: dict[str, str] = {}  # The settings refuse a second spelling of a name.
        self._groups: dict[str, Group] = defaultdict(Group)
        self._variables: set[str] = set()

        config = read_config(path)
        sections = [
            config.table(name) for name in ("general_settings", "litellm_settings", "router_settings")
        ]
        self._read_models(config)
        self._write({"aliases_only": True, "server": {"port": PORT}})
        self._write_client(sections[0])
        self._write_stream(sections)
        for name, upstream in self._upstreams.items():
            self._variables.update(value for setting, value in upstream.items() if setting.endswith("_env"))
            self._write({"upstreams": {name: upstream}})
        self._write_aliases(sections[1:])
        self._write({"prices": self._prices} if self._prices else {})
        for table in (*sections, config):
            table.left = {name: value for name, value in table.left.items() if ALWAYS_SO.get(name) != value}
            self._write({}, *table.unmoved(ADVICE))

    @property
    def text(self) -> str:
        head = "# Imported from LiteLLM. It listens on loopback until you set `server.host`.\n"
        if self._variables:
            head += f"# It needs these variables: {', '.join(sorted(self._variables))}\n"
        return "\n".join([head, *self._blocks])

    def _write(self, settings: Json, *notes: str) -> None:
        notes = tuple(dict.fromkeys(notes))
        self.notes += notes
        if block := "".join(f"# Not moved: {note}\n" for note in notes) + tomli_w.dumps(settings):
            self._blocks.append(block)

    def _read_models(self, config: Table) -> None:
        shared = (Table(entry, "credential_list") for entry in config.entries("credential_list"))
        credentials = {
            str(entry.take("credential_name")): entry.table("credential_values").left for entry in shared
        }
        entries: dict[str, list[Table]] = defaultdict(list)
        for number, fields in enumerate(config.entries("model_list"), 1):
            entry = Table(fields, "model_list", str(number))
            if not isinstance(name := entry.take("model_name"), str | int | float):
                raise SettingsError(f"model_list: entry {number} has no `model_name`.")
            entry.place = ("model_list", str(name))
            entries[str(name)].append(entry)
        spellings: dict[str, str] = {}
        for name, own in entries.items():
            group = self._groups[name]
            for entry in own:
                try:
                    if variable_in(name):
                        raise UnmovableError("A variable gives its name. Write the name in the file.")
                    if spellings.setdefault(canonical(name), name) != name:
                        raise UnmovableError("Its name differs from another only in case, or in `-` and `_`.")
                    self._add(group, entry, read_deployment(entry, credentials, len(own) > 1, group.notes))
                except UnmovableError as error:
                    group.notes.append(f"{dotted(entry.place)}: {error}")

    def _add(self, group: Group, entry: Table, deployment: Deployment) -> None:
        names = (deployment.label + f"-{number}" * (number > 1) for number in count(1))
        name = next(
            name for name in names if self._upstreams.get(name, deployment.upstream) == deployment.upstream
        )
        self._upstreams[name] = deployment.upstream
        group.members.append((target := f"{name}/{deployment.model}", deployment))
        if not deployment.price:
            return
        priced = self._priced_as.setdefault(canonical(target), target)
        if self._prices.setdefault(priced, deployment.price) != deployment.price:
            group.notes.append(
                entry.note("input_cost_per_token", "Another entry gives this model another price.")
            )

    def _write_client(self, general: Table) -> None:
        if not (key := general.take("master_key")):
            return
        variable = variable_in(key)
        if not variable and (fault := fault_in(ClientSettings, {"keys": [str(key)]})):
            raise SettingsError(general.note("master_key", fault))  # Without it, anyone would be let in.
        self._variables.update(filter(None, [variable]))
        self._write({"clients": {"master": {"keys_env": variable} if variable else {"keys": [str(key)]}}})

    def _write_stream(self, sections: list[Table]) -> None:
        stream: Json = {}
        for table in sections:
            try:
                stream |= stream_settings(table)
            except UnmovableError as error:
                self._write({}, f"{dotted(table.place)}: {error}")
        self._write({"stream": stream} if stream else {})

    def _write_aliases(self, sections: list[Table]) -> None:
        fallbacks, overflow = _chains(sections, "fallbacks"), _chains(sections, "context_window_fallbacks")
        synonyms: Json = {}
        for table in sections:
            fallbacks["*"] += map(_model_named, table.entries("default_fallbacks"))
            synonyms |= table.table("model_group_alias").left
        aliases = {}
        for name, group in self._groups.items():
            if group.targets:
                aliases[name] = alias = _alias(name, group)
                later = alias.pop("fallbacks", []) + self._reached(name, "fallbacks", fallbacks, group)
                lists = {
                    "fallbacks": [target for target in later if target not in alias.get("pool", ())],
                    "overflow": self._reached(name, "context_window_fallbacks", overflow, group),
                }
                alias |= {
                    setting: list(dict.fromkeys(targets)) for setting, targets in lists.items() if targets
                }
            elif group.members:
                group.notes.append(f"{dotted(('model_list', name))}: All its entries have the weight 0.")
            self._write({"aliases": {name: aliases[name]}} if name in aliases else {}, *group.notes)
        taken = set(map(canonical, self._groups))
        for name, meant in synonyms.items():
            meant = _model_named(meant)
            if meant in aliases and canonical(name) not in taken:
                taken.add(canonical(name))
                self._write({"aliases": {name: aliases[meant]}})
            else:
                self._write(
                    {},
                    f"{dotted(('model_group_alias', name))}: Its name is taken, or its model did not move.",
                )
        for setting, chains in (("fallbacks", fallbacks), ("context_window_fallbacks", overflow)):
            strays = (name for name in chains if name != "*" and name not in self._groups)
            self._write(
                {}, *(f"{dotted((setting, name))}: No `model_name` is exactly that." for name in strays)
            )

    def _reached(self, name: str, setting: str, chains: dict[str, list[str]], asker: Group) -> list[str]:
        """The targets of a name's fallbacks. LiteLLM goes on to their own, and allows circles."""
        seen, targets = {name}, []
        waiting = list(chains.get(name) or chains.get("*", []))
        while waiting:
            if (other := waiting.pop(0)) in seen:
                continue
            seen.add(other)
            waiting[:0] = chains.get(other, ())
            group, stars = self._group_named(other)
            place = dotted((setting, name, other))
            if not (group and group.targets):
                asker.notes.append(f"{place}: No model that moved has this name.")
                continue
            targets += [filled(target, stars) for target in group.targets]
            if group.defaults != asker.defaults:
                asker.notes.append(f"{place}: It gets the `defaults` of the alias asked for, not its own.")
        return targets

    def _group_named(self, name: str) -> tuple[Group | None, tuple[str, ...]]:
        if name in self._groups:
            return self._groups[name], ()
        for pattern in sorted((known for known in self._groups if "*" in known), key=len, reverse=True):
            if found := name_pattern(pattern).fullmatch(name):
                return self._groups[pattern], found.groups()
        return None, ()


def _alias(name: str, group: Group) -> Json:
    """The entries of the first `order` share the load, and the others follow them."""
    first = min(deployment.order for _, deployment in group.members if deployment.weight)
    weights: dict[str, float] = defaultdict(int)
    for target, deployment in group.members:
        if deployment.order == first:
            weights[target] = min(weights[target] + deployment.weight, 10**9)
    alias: Json = {"pool": list(weights), "fallbacks": group.targets}
    if len(set(weights.values())) > 1:
        alias["weights"] = list(weights.values())
    deployments = [deployment for _, deployment in group.members]
    if all(one.is_embedding for one in deployments) and len({one.model for one in deployments}) > 1:
        alias["same_model"] = True
    if defaults := group.defaults:
        alias["defaults"] = defaults
    for differing in sorted({setting for one in deployments for setting in one.defaults} - defaults.keys()):
        place = dotted(
            ("model_list", name, "litellm_params", differing.replace("vendor_params", "extra_body"))
        )
        group.notes.append(f"{place}: Its entries differ in this, and an alias has one set of `defaults`.")
    return alias


def _chains(sections: list[Table], setting: str) -> dict[str, list[str]]:
    """From each name to the names that stand in for it. A bare name stands in for any."""
    chains: dict[str, list[str]] = defaultdict(list)
    for table in sections:
        for entry in table.entries(setting):
            is_chain = isinstance(entry, dict) and not isinstance(entry.get("model"), str)
            for name, others in entry.items() if is_chain else [("*", entry)]:
                chains[name] += map(_model_named, others if isinstance(others, list) else [others])
    return chains


def _model_named(value: object) -> str:
    """A mapping names its `model` beside other parameters, which may be secret."""
    name = value.get("model") if isinstance(value, dict) else value
    return str(name) if isinstance(name, str | int | float) else "(no name)"
