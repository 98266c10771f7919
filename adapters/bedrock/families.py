"""Converse is one API in front of many makers' models, and each takes only a part of it."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from adapters.history.calls import IdRule

ANY_ID = IdRule(r"[a-zA-Z0-9_.:-]{1,64}", prefix="tooluse_")


@dataclass(frozen=True)
class Family:
    maker: str = "other"  # No maker's models can read another's signatures.
    ids: IdRule = ANY_ID
    # Whose field `reasoning_effort` goes in.
    effort: Literal["converse", "claude", "nova", "gpt", "gpt-oss"] = "converse"
    replays_reasoning: bool = False  # The others refuse a history that has any.
    caches: Literal["nothing", "messages", "everything"] = "nothing"
    strict_tools: bool = False
    answers_by_tool: bool = False  # Bedrock may refuse a `textFormat` for it, so a tool is the safer way.
    results_stand_alone: bool = False  # A turn with tool results may hold nothing else.
    is_hidden: bool = False  # Its ARN does not say which model it stands for.

    @property
    def is_claude(self) -> bool:
        return self.effort == "claude"


CLAUDE = Family("anthropic", IdRule(r"[a-zA-Z0-9_-]{1,64}", "tooluse_"), "claude", True, "everything")
HIDDEN = replace(CLAUDE, effort="converse", is_hidden=True)

# Searched for in the id, which may have a region before it or be an ARN. The first match counts.
FAMILIES = {
    r"claude-\w+-4-[56]": replace(CLAUDE, strict_tools=True),
    r"claude-(3-(?!7|5-haiku)|v|instant)": replace(CLAUDE, answers_by_tool=True, caches="nothing"),
    r"claude": replace(CLAUDE, answers_by_tool=True),
    r"amazon\.nova": Family("amazon", effort="nova", caches="messages"),
    r"openai\.gpt-oss": Family(effort="gpt-oss"),
    r"openai\.": Family("openai", effort="gpt", replays_reasoning=True),
    r"xai\.": Family("xai", effort="gpt"),
    r"mistral\.": Family("mistral", IdRule(r"[a-zA-Z0-9]{9}", "", 9), results_stand_alone=True),
    r"meta\.|cohere\.": Family(results_stand_alone=True),
    # The client is trusted to know what these models take.
    r"application-inference-profile/|provisioned-model/|prompt-router/": HIDDEN,
}


@lru_cache(maxsize=256)
def family_of(model: str) -> Family:
    return next((family for name, family in FAMILIES.items() if re.search(name, model)), Family())
