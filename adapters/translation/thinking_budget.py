"""`reasoning_effort` as a number of tokens, for a model that is asked that way."""

from adapters.catalog.model_rules import BUDGETS, ModelRules, known_effort


def thinking_budget(effort: str, rules: ModelRules, max_tokens: int | None) -> int:
    """Thoughts count towards `max_tokens`, and the answer needs room too."""
    least, most = rules.budgets
    room = max_tokens * 3 // 4 if max_tokens else most
    return max(least, min(BUDGETS[known_effort(effort)], room, most))
