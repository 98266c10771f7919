"""Imports point one way: a part of `app` uses only those that stand before it here."""

import ast
from pathlib import Path

APP = Path(__file__).parents[1] / "app"
LAYERS = [
    *("errors", "repairs", "results", "estimates", "offload", "encryption", "secrets", "settings"),
    *("framing", "tools", "normalizer", "upstream", "stages", "pipeline", "apis"),
    *("routing", "observability", "store", "accounting", "capture", "relay"),
    *("resume", "conversations", "keys", "history", "admin", "server", "doctor", "litellm", "cli"),
]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = ((prefix + alias.name).split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "app" and len(name) > 1)


def test_no_part_imports_one_that_stands_above_it():
    upwards = [
        f"{path.relative_to(APP)} imports {part}"
        for path in APP.rglob("*.py")
        if (own := path.relative_to(APP).parts[0].removesuffix(".py")) != "__init__"
        for part in imported_parts(path)
        if LAYERS.index(part) > LAYERS.index(own)
    ]
    assert upwards == []
