from collections import Counter, defaultdict, namedtuple

from app.apis import APIS
from app.routing.health import Breaker
from app.routing.pool import A_FEW, conversation_of, members_in_order
from app.routing.route import Target

Upstream = namedtuple("Upstream", "name")
EAST, WEST, NORTH = (Target(Upstream(name), "m") for name in ("east", "west", "north"))
CONVERSATIONS = [b"%d" % number for number in range(2000)]


def choices(weights, conversations=CONVERSATIONS):
    return [members_in_order(weights, defaultdict(Breaker), each, 0)[0] for each in conversations]


def conversation(*messages, **fields):
    body = {"model": "m", "messages": [{"role": role, "content": text} for role, text in messages], **fields}
    return conversation_of(APIS["/v1/chat/completions"].accept(body, {}, "id")[0])


def test_conversations_are_spread_by_weight():
    assert 1420 < choices({EAST: 3, WEST: 1}).count(EAST) < 1580


def test_a_new_member_takes_conversations_but_moves_none_between_the_others():
    before, after = choices({EAST: 1, WEST: 1}), choices({WEST: 1, NORTH: 1, EAST: 1})
    assert {new for old, new in zip(before, after, strict=True) if new != old} == {NORTH}


def test_one_hot_prompt_does_not_load_one_member_alone():
    weights, breakers, chosen = {EAST: 1, WEST: 1}, defaultdict(Breaker), []
    for _ in range(100):
        chosen.append(members_in_order(weights, breakers, b"hot", 0)[0])
        breakers[chosen[-1]].admit(0)
    assert len(set(chosen[:A_FEW])) == 1
    assert max(Counter(chosen).values()) <= 1.25 * 50 + 1


def test_a_conversation_is_known_by_its_opening():
    opening = [("system", "Be brief."), ("user", "Hi")]
    assert conversation(*opening) == conversation(*opening, ("assistant", "Hello"), ("user", "More"))
    assert conversation(*opening) != conversation(("system", "Be brief."), ("user", "Ho"))


def test_a_cache_mark_that_moves_on_leaves_it_the_same_conversation():
    marked = [{"type": "text", "text": "Hi", "cache_control": {"type": "ephemeral"}}]
    assert conversation(("user", marked)) == conversation(("user", "Hi"))


def test_a_prompt_cache_key_names_the_conversation():
    one, other = (conversation(("user", text), prompt_cache_key="k") for text in ("Hi", "Ho"))
    assert one == other != conversation(("user", "Hi"), prompt_cache_key="l")
