"""`reasoning_effort` as a number of tokens, for a model that is asked that way."""

from adapters.catalog.model_rules import BUDGETS, known_effort
from adapters.translation.params import Params


def take_budget(params: Params, max_tokens: int | None, at_least: int = 0) -> int:
    """Thoughts count towards `max_tokens`, and the answer needs room too."""
    least, most = params.rules.budgets
    wanted = BUDGETS[known_effort(params.take("reasoning_effort"))]
    room = max_tokens * 3 // 4 if max_tokens else most
    if params.budget and not (max_tokens and params.budget >= max_tokens):
        wanted = room = params.budget  # The client has chosen the answer's share itself.
    budget = max(least, at_least, min(wanted, room, most))
    if params.budget not in (None, budget):
        params.adjust("thinking")
    return budget
