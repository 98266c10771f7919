"""Where a protocol's body has its hints: fields such as `temperature`, which do not change what is asked.

With a layout, the code that mends a hint need know no protocol.
"""

from collections.abc import Callable
from typing import Any

Path = tuple[str, ...]
EACH = "*"  # A step of a path that stands for each entry of a list.
REMOVED = object()


class Layout:
    """The paths of each hint of `mending.hints`, and of `tools` and Claude's `betas`."""

    def __init__(self, *at_top: str, **elsewhere: str) -> None:
        """Those `at_top` have their own names. The others have dotted paths, with spaces between several."""
        self._given = {name: name for name in at_top} | elsewhere
        self._paths = {
            name: [tuple(path.split(".")) for path in paths.split()] for name, paths in self._given.items()
        }
        self.all_paths = frozenset(path for paths in self._paths.values() for path in paths)
        self.roots = frozenset(path[0] for path in self.all_paths)

    def paths(self, name: str) -> list[Path]:
        return self._paths.get(name, [])

    def inside(self, section: str) -> "Layout":
        paths = self._given.items()
        return Layout(
            **{name: " ".join(f"{section}.{path}" for path in each.split()) for name, each in paths}
        )

    def __or__(self, other: "Layout") -> "Layout":
        names = self._given | other._given
        return Layout(**{name: f"{self._given.get(name, '')} {other._given.get(name, '')}" for name in names})


NO_HINTS = Layout()


def values_at(value: Any, path: Path) -> list[Any]:
    """Those that are not null."""
    if not path:
        return [] if value is None else [value]
    if path[0] == EACH and isinstance(value, list):
        return [found for entry in value for found in values_at(entry, path[1:])]
    return values_at(value.get(path[0]), path[1:]) if isinstance(value, dict) else []


def edited(value: Any, path: Path, edit: Callable[[Any], Any]) -> Any:
    """A copy with what `edit` makes of each value at the path, or `value` itself if that changes nothing.

    `edit` may give `REMOVED`. An object that is left empty goes too, since a vendor that refuses a field may
    not know its section either.
    """
    if not path:
        new = value if value is None else edit(value)
        return value if new == value else new
    step, rest = path[0], path[1:]
    if step == EACH and isinstance(value, list):
        entries = [edited(entry, rest, edit) for entry in value]
        if all(new is old for new, old in zip(entries, value, strict=True)):
            return value
        return [entry for entry in entries if entry is not REMOVED]
    if not isinstance(value, dict) or (inner := edited(value.get(step), rest, edit)) is value.get(step):
        return value
    if inner is REMOVED:
        return {name: kept for name, kept in value.items() if name != step} or REMOVED
    return value | {step: inner}
