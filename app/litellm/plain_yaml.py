"""Reads YAML into the values that JSON has, and refuses a file whose anchors make it huge."""

from typing import Any

import yaml
from yaml.constructor import ConstructorError

MAX_SIZE = 5_000_000  # Characters. With anchors, a few lines can stand for any number.
PER_VALUE = 5  # So that empty values count too.
MAX_NUMBER_LENGTH = 100
TAG = "tag:yaml.org,2002:"
AS_TEXT = (TAG + "timestamp", TAG + "value")  # The second is a bare `=`.
PLAIN = {TAG + name for name in ("null", "bool", "int", "float", "str", "seq", "map", "merge")}


class PlainLoader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        if _prepare(node, {}) > MAX_SIZE:
            raise ConstructorError(problem=f"written out, its values have over {MAX_SIZE:,} characters")
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError):
            raise _refusal("a value is not of the type that its tag gives it", node) from None


def _prepare(node: yaml.Node, sizes: dict[yaml.Node, int]) -> int:
    """Makes text of names and dates. Returns the node's size with its anchors written out."""
    if node in sizes:
        return sizes[node]
    if node.tag in AS_TEXT or (node.tag == TAG + "int" and len(node.value) > MAX_NUMBER_LENGTH):
        node.tag = TAG + "str"
    if node.tag not in PLAIN:
        raise _refusal("it has a tag, where only text, numbers, lists and mappings can be used", node)
    if isinstance(node, yaml.MappingNode):
        size = sum(_prepare(member, sizes) for pair in node.value for member in pair)
        for name, _ in node.value:
            if name.tag != TAG + "merge":
                name.tag = TAG + "str"
    elif isinstance(node, yaml.SequenceNode):
        size = sum(_prepare(member, sizes) for member in node.value)
    else:
        size = len(node.value)
    sizes[node] = PER_VALUE + size
    return sizes[node]


def _refusal(problem: str, node: yaml.Node) -> ConstructorError:
    return ConstructorError(problem=problem, problem_mark=node.start_mark)
