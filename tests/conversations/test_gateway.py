"""Stored conversations, as a client sees them."""

from threading import Event

import pytest
from openai.types.responses import ResponseItemList

from tests.conversations.talking import RESPONSES, ask, fetch, reference, say, storing_gateway, texts, user
from tests.server.wire import HELLO, bearer, last_frame, refusal
from tests.support.gateway import wait_for
from tests.support.responses import WEATHER, function_call, message, reasoning, responses_stream, result_of
from tests.support.samples import anthropic_block, anthropic_message, chunk
from tests.support.upstream import CUT

NOT_FOUND = (400, "previous_response_not_found")
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}
USE = {"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": {"city": "Oslo"}}
CALLING = {
    "claude/m": anthropic_message(anthropic_block(0, THINKING), anthropic_block(1, USE), stop="tool_use"),
    "openai/gpt-5": responses_stream(reasoning("Hm.", secret="c2lnbmVk"), function_call()),
}


@pytest.mark.parametrize("model", CALLING)
def test_the_upstream_gets_what_the_whole_history_would_give(gateway, replica, upstream, model):
    upstream.play(CALLING[model])
    options = {"model": model, "tools": [WEATHER]}
    first = say(gateway, user("Hi"), instructions="Be brief.", **options)
    result = result_of(first["output"][-1])
    second = say(replica, result, after=first, **options)
    say(gateway, user("Hi"), *map(reference, first["output"]), result, **options)
    say(gateway, user("Hi"), *first["output"], result, **options)
    chained, referred, spelt_out = (request.body for request in upstream.requests[1:])
    assert chained == referred == spelt_out and b"c2lnbmVk" in chained and b"brief" not in chained
    assert (second["previous_response_id"], second["store"]) == (first["id"], True)


def test_a_conversation_branches(gateway, upstream):
    upstream.play(HELLO)
    root = say(gateway, input="root")
    left, right = (say(gateway, user(word), after=root) for word in ("left", "right"))
    for branch, word in (left, "left"), (right, "right"):
        say(gateway, input="end", after=branch)
        assert texts(upstream) == ["root", "Hello", word, "Hello", "end"]


def test_a_stream_does_not_end_before_its_response_is_stored(gateway, kept_in, upstream):
    upstream.play(HELLO)
    with kept_in.hung():
        unstored = last_frame(ask(gateway, user("Hi"), stream=True).text)["response"]
        assert (unstored["status"], unstored["store"]) == ("completed", False)
        assert refusal(ask(gateway, user("More"), after=unstored)) == (503, "store_unavailable")
    wait_for(lambda: last_frame(ask(gateway, user("Hi"), stream=True).text)["response"]["store"])


def test_what_failed_or_was_not_to_be_stored_is_not(gateway, upstream):
    upstream.play(chunk("Half"), CUT)
    upstream.play(HELLO)
    failed = last_frame(ask(gateway, user("Hi"), stream=True).text)["response"]
    assert (failed["status"], failed["store"]) == ("failed", False)
    for response in failed, say(gateway, user("Hi"), store=False):
        assert refusal(ask(gateway, user("More"), after=response)) == NOT_FOUND
        assert fetch(gateway, response).status_code == 404


def test_only_a_refusal_to_store_reaches_the_vendor(gateway, upstream):
    upstream.play(responses_stream(message("Hello")))
    say(gateway, user("Hi"), model="openai/m", store=True)
    say(gateway, user("Hi"), model="keeper/m", store=False)
    say(gateway, user("Hi"), model="keeper/m")
    assert [request.json["store"] for request in upstream.requests] == [False, False, True]


def test_a_default_does_not_overrule_a_refusal_to_store_on_chat(gateway, upstream):
    upstream.play(HELLO)
    for model, store in ("chatkeeper/m", False), ("chatkeeper/m", None), ("chat/m", False):
        say(gateway, user("Hi"), model=model, store=store)
    assert [request.json.get("store") for request in upstream.requests] == [False, True, None]


def test_another_client_finds_nothing(gateway, upstream):
    upstream.play(HELLO)
    mine = say(gateway, user("Hi"))
    [listed] = fetch(gateway, mine, "/input_items").json()["data"]
    assert refusal(ask(gateway, user("More"), after=mine, client="two")) == NOT_FOUND
    for item in mine["output"][0], listed:
        assert refusal(ask(gateway, reference(item), client="two")) == (400, "item_not_found")
    for verb, rest in ("GET", ""), ("GET", "/input_items"), ("DELETE", ""):
        assert refusal(fetch(gateway, mine, rest, "two", verb)) == (404, "answer_not_found")
    assert fetch(gateway, mine).json() == mine


def test_a_deleted_link_breaks_the_chain_and_takes_its_items(gateway, replica, upstream):
    upstream.play(HELLO)
    first = say(gateway, user("Hi"))
    second = say(gateway, user("More"), after=first)
    assert fetch(replica, first, verb="DELETE").json()["deleted"]
    assert refusal(ask(gateway, user("Go on"), after=second)) == NOT_FOUND
    assert refusal(ask(gateway, reference(first["output"][0]))) == (400, "item_not_found")
    assert (fetch(gateway, second).json(), len(upstream.requests)) == (second, 2)


def test_a_vendor_that_repeats_its_ids_cannot_mix_items_up(gateway, upstream):
    upstream.play(responses_stream(message("One", phase="final_answer")))
    upstream.play(responses_stream(message("Two")))
    upstream.play(responses_stream(message("Three", item_id=(own_id := f"msg_{'68af' * 12}"))))
    [one], _, [three] = (say(gateway, user("Hi"), model="openai/m")["output"] for _ in range(3))
    assert (one["phase"], three["id"]) == ("final_answer", own_id)
    say(gateway, reference(one), reference(three), model="openai/m")
    assert [item["content"] for item in upstream.requests[-1].json["input"]] == ["One", "Three"]


@pytest.mark.parametrize("digits", ["1c1cae28-e3a2-9687-8eb0-6f07b789a60e", "1c1cae28" * 4])
def test_the_key_of_an_item_does_not_follow_from_the_id_in_a_trace(gateway, upstream, digits):
    upstream.play(
        responses_stream(message("Hello", item_id=f"msg_{digits}")).replace(b"resp_1", digits.encode())
    )
    [item] = say(gateway, user("Hi"), model="openai/m")["output"]
    assert digits not in item["id"]


def test_the_input_items_are_the_whole_conversation_in_pages(gateway, upstream):
    upstream.play(HELLO)
    call = function_call()
    first = say(gateway, user("a"), {"role": "assistant", "content": "b"}, call, result_of(call))
    second = say(gateway, input="c", after=first)
    listed = ResponseItemList.model_validate(fetch(gateway, second, "/input_items").json()).data
    kinds = ["message", "message", "function_call_output", "function_call", "message", "message"]
    assert ([item.type for item in listed], listed[0].content[0].text) == (kinds, "c")
    pages = gateway.openai.with_options(api_key="one").responses.input_items
    assert [item.id for item in pages.list(second["id"], order="asc", limit=4)] == [i.id for i in listed][
        ::-1
    ]
    say(gateway, {"id": listed[-1].id}, {"id": listed[1].id}, {"id": listed[0].id})
    assert texts(upstream) == ["a", "Hello", "c"]
    for query in "limit=0", "limit=x", "order=up", "after=msg_1":
        error = fetch(gateway, second, f"/input_items?{query}").json()["error"]
        assert error["param"] == query.partition("=")[0]


def test_a_background_response_is_stored_under_its_one_id(gateway, replica, upstream):
    upstream.play(go_on := Event(), HELLO)
    begun = say(gateway, user("Hi"), background=True)
    assert fetch(gateway, begun).json()["status"] == "in_progress"
    assert refusal(ask(gateway, user("Too soon"), after=begun, background=True)) == NOT_FOUND
    go_on.set()
    wait_for(lambda: fetch(gateway, begun).json()["status"] == "completed")
    say(replica, user("More"), after=begun)
    assert texts(upstream) == ["Hi", "Hello", "More"]
    assert last_frame(fetch(gateway, begun, "?stream=true").text)["response"] == fetch(replica, begun).json()
    assert fetch(replica, begun, "?stream=true").json()["error"]["param"] == "stream"
    fetch(gateway, begun, verb="DELETE").raise_for_status()
    assert [fetch(gateway, begun, rest).status_code for rest in ("", "?stream=true")] == [404, 404]


def test_a_count_and_a_compaction_see_the_stored_history(gateway, upstream):
    upstream.play(HELLO)
    first = say(gateway, user("word " * 1000))
    assert say(gateway, user("More"), after=first, path="/input_tokens")["input_tokens"] > 1000
    say(gateway, after=first, path="/compact")
    assert texts(upstream)[:2] == ["word " * 1000, "Hello"]


def test_a_conversation_goes_on_from_its_compaction(gateway, upstream):
    upstream.play(HELLO)
    first = say(gateway, {"role": "system", "content": "Be brief."}, user("A long story"))
    say(gateway, user("More"), after=say(gateway, {"type": "compaction_trigger"}, after=first))
    rule, summary, more = texts(upstream)
    assert (rule, summary.endswith("\n\nHello"), more) == ("Be brief.", True, "More")


def test_an_error_names_the_place_in_the_clients_own_input(gateway, upstream):
    upstream.play(HELLO)
    first = say(gateway, user("Hi"))
    for fields, param in [
        ({"input": [user("Hi"), user(7)], "after": first}, "input[1].content"),
        ({"input": [user("Hi"), {"id": "rs_unknown"}]}, "input[1]"),
        ({"input": [{"id": 7}]}, "input[0].id"),
        ({"input": 7}, "input"),
        ({"input": "Hi", "previous_response_id": 7}, "previous_response_id"),
        ({"input": "Hi", "store": "no"}, "store"),
    ]:
        assert ask(gateway, **fields).json()["error"]["param"] == param
    say(gateway, user("Hi"), {"id": "rs_unknown"}, store=False)


def test_a_small_request_cannot_load_more_than_a_large_one_may_hold(gateway, upstream):
    upstream.play(chunk("x" * 400_000, finish="stop"))
    first = say(gateway, user("Hi"))
    third = say(gateway, user("Hi"), after=say(gateway, user("Hi"), after=first))
    assert refusal(ask(gateway, user("Hi"), after=third)) == (413, "request_too_large")
    assert refusal(ask(gateway, *[reference(first["output"][0])] * 1000)) == (413, "request_too_large")


def test_the_store_and_the_log_show_no_words_and_no_id(gateway, kept_in, upstream):
    upstream.play(chunk("A private answer", finish="stop"))
    first = say(gateway, user("A private question"), instructions="A private rule")
    asked = {"model": "chat/m", "input": "More", "previous_response_id": first["id"]}
    second = gateway.http.post(RESPONSES, json=asked, headers=bearer("one") | {"idempotency-key": "k"}).json()
    fetch(gateway, first, "/input_items").raise_for_status()
    line = gateway.log_line(fetch(gateway, first, "/nothing").headers["x-request-id"])
    assert line["path"].endswith("/nothing")
    files = [file for file in kept_in.folder.rglob("*") if file.is_file()]
    copy = b"".join([gateway.log.encode(), *(file.read_bytes() for file in files)])
    secrets = ["private", *(each["id"][-16:] for each in (first, second, first["output"][0]))]
    assert b"name:one" in copy and [secret for secret in secrets if secret.encode() in copy] == []


def test_without_a_store_one_worker_keeps_a_conversation_while_it_is_used(upstream):
    upstream.play(HELLO)
    upstream.play(HELLO)
    upstream.play(2.0, HELLO)  # Longer than `keep`.
    upstream.play(HELLO)
    with storing_gateway(upstream, keep=1.5, max_client_bytes=20_000) as gateway:
        idle, used = (say(gateway, user("Hi")) for _ in range(2))
        used = say(gateway, user("Slow"), after=used)
        assert refusal(ask(gateway, user("More"), after=idle)) == NOT_FOUND
        too_large = say(gateway, user("x" * 20_000), after=used)
        assert (texts(upstream)[:-1], too_large["store"]) == (["Hi", "Hello", "Slow", "Hello"], False)
        wait_for(lambda: "response_not_stored" in gateway.log)
