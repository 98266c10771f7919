"""One of two llama.cpp servers dies in the middle of a greedy answer. ARGS=-s shows how the texts compare.

They need not be equal: given the start of its own answer, llama.cpp may choose another word later on.
"""

from itertools import takewhile

from tests.live.servers import MODEL, LlamaCpp
from tests.support.gateway import Gateway

QUESTION = [{"role": "user", "content": "Tell a long story about a lighthouse."}]
KILL_AFTER = range(3, 63, 3)  # Chunks.
TOKENS = 100


def test_the_other_server_finishes_the_answer():
    with LlamaCpp() as first, LlamaCpp() as second:
        config = f'stream.continuations = 1\naliases."*" = ["first/{MODEL}", "second/{MODEL}"]\n'
        for name, server in (("first", first), ("second", second)):
            config += f'upstreams.{name} = {{ vendor = "llama.cpp", base_url = "{server.url}/v1" }}\n'
        second.start()
        whole, equal = None, 0
        for place in (None, *KILL_AFTER):
            first.start()
            with Gateway(config) as gateway:  # A new one, which does not know of the earlier deaths.
                text, finish, line = ask(gateway, first, place)
            whole = whole or text
            assert finish in ("stop", "length") and "error" not in line
            if place:
                same = sum(takewhile(bool, map(str.__eq__, text, whole)))
                assert line["continuations"] == 1 and same >= place - 1
                # The lowered token limit rests on an estimate, so one text may run on past the other.
                equal += same == min(len(text), len(whole))
                print(f"{place}: {same} alike, then {whole[same:][:40]!r} or {text[same:][:40]!r}")
        print(f"{equal} of {len(KILL_AFTER)} answers have the words of the unbroken one")


def ask(gateway, victim, place):
    stream = gateway.openai.chat.completions.create(
        model="story", messages=QUESTION, temperature=0, max_tokens=TOKENS, stream=True, timeout=300
    )
    text, ids = "", set()
    for number, chunk in enumerate(stream):
        if number == place:
            victim.kill()
        text += chunk.choices[0].delta.content or ""
        ids.add(chunk.id)
    assert len(ids) == 1
    return text, chunk.choices[0].finish_reason, gateway.log_line(stream.response.headers["x-request-id"])
