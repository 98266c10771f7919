"""What counts as a leak, and what each value of `leaked_calls` makes of one."""

import gc
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.deltas import BlockStart, CallOpened, End, Reasoning, Refusal, Text
from adapters.history.packed_ids import unpack
from adapters.request import Message, TextPart, ToolChoice
from app.apis import APIS
from app.repairs import Repairs
from app.settings.stream import StreamSettings
from app.stages.base import Context
from app.stages.leaked_calls import LeakedCalls
from tests.open_models.writing import WRITERS, answer, request, whole
from tests.support.offline import adapter_for, build, pipeline_for, read
from tests.support.protocols import STREAMS, Written, chat
from tests.support.samples import DONE, HI, call, chunk, result

SAVE = ("save", {"text": "a"})
LIFTED = [("save", '{"text":"a"}')]
HERMES, QWEN, GLM = (WRITERS[family]([SAVE]) for family in ("Hermes", "Qwen XML", "GLM 4.7"))
LEAKED, INVALID = "upstream_leaked_call", "upstream_invalid_call"


def values(got):
    return [(name, json.loads(arguments)) for name, arguments in got.calls]


def test_by_default_a_leak_is_an_error_that_names_the_family_and_the_setting():
    got = answer("Saving.\n" + QWEN)
    assert (got.code, got.text, got.calls) == (LEAKED, "Saving.\n", [])
    assert "Qwen XML" in got.error.message and "leaked_calls" in got.error.message
    assert got.error.transient and got.error.blames_model


def test_blanks_before_a_leak_are_not_sent_so_it_can_be_tried_again():
    assert answer("\n\n" + QWEN, reasoning="\n").of(Text) == []


@pytest.mark.parametrize("vendor", STREAMS)
def test_the_default_is_an_error_only_where_open_models_are_served_and_lifting_works_anywhere(vendor):
    body = STREAMS[vendor](Written(text=["Now. ", *QWEN]))
    got = read(vendor, body, request=request())
    is_open = vendor in ("openai-compatible", "ollama", "dashscope")
    assert (got.code, got.text) == ((LEAKED, "Now. ") if is_open else (None, "Now. " + QWEN))
    got = read(vendor, body, request=request(), leaked_calls="lift")
    assert (got.text, got.calls, got.finish, got.repairs) == (
        "Now. ",
        LIFTED,
        "tool_calls",
        {"leaked_call": 1},
    )


def test_a_leak_is_lifted_for_a_client_of_the_upstreams_own_api():
    def written_for(route, vendor, **body):
        asked, writer = APIS[route].accept({"model": "m", **body}, {}, "id")
        stream = STREAMS[vendor](Written(text=["Now. ", QWEN]))
        return json.loads(
            writer.whole(read(vendor, stream, api=asked.api, request=request(), leaked_calls="lift").deltas)
        )

    message = written_for("/v1/messages", "anthropic", messages=HI, max_tokens=9)
    *_, text, use = message["content"]
    assert (text["text"], use["input"], message["stop_reason"]) == ("Now. ", SAVE[1], "tool_use")
    *_, text, made = written_for("/v1/responses", "openai-responses", input="Hi")["output"]
    assert (text["content"][0]["text"], made["arguments"]) == ("Now. ", LIFTED[0][1])


def test_a_body_that_ends_after_its_finish_is_judged_and_one_that_is_cut_lets_the_markup_go():
    body = chat(Written(text=[QWEN]))
    assert (
        read("openai-compatible", body.removesuffix(DONE), request=request(), leaked_calls="lift").calls
        == LIFTED
    )
    for cut_body in (chunk(QWEN), chunk(QWEN, "stop")):
        got = read("openai-compatible", cut_body, is_clean=False, request=request(), leaked_calls="lift")
        assert (got.code, got.text, got.calls) == ("upstream_truncated", QWEN, [])


@pytest.mark.parametrize(
    "markup",
    [
        HERMES.removesuffix("</tool_call>"),
        HERMES.replace('"', "'"),
        '<tool_call>{"arguments": "{\\"text\\": \\"a\\"}", "name": "save"}</tool_call>',
        QWEN.removeprefix("<tool_call>"),
        QWEN.replace("</parameter>\n", ""),
        QWEN + "\n</think>\n",
        "<tool_call>\n<function=save>\n<parameter=text>a</parameter>\n</function>\n</tool_call>",
        GLM.replace("</arg_value>", ""),
        '[TOOL_CALLS]save{"text": "a"}',
        ' to=functions.save<|channel|>commentary json<|message|>{"text": "a"}',
        '<function_calls><invoke name="save"><parameter name="text" string="true">a</parameter></invoke>',
    ],
)
def test_the_damage_that_servers_do_to_markup_loses_nothing(markup):
    assert values(answer(markup, leaked_calls="lift")) == [SAVE]


@pytest.mark.parametrize(
    "markup",
    [
        HERMES.replace('"a"', ""),
        HERMES.replace("}}", "}"),
        '<tool_call>{"name": "save", "text": "a"}</tool_call>',
        QWEN.replace("</function>", "<parameter=text>\nb\n</parameter>\n</function>"),
        QWEN.replace("</parameter>", "<parameter=note>\nb\n</parameter>"),
        "<tool_call><function=save>text: a</function></tool_call>",
        "<|tool_call>call:save{text:a b}<tool_call|>",
        HERMES + "\n<tool_call>",
        GLM * 1025,
    ],
    ids=range(9),
)
@pytest.mark.parametrize("setting", ["error", "lift"])
def test_markup_that_would_take_a_guess_is_an_invalid_call(markup, setting):
    got = answer(markup, cut=whole, leaked_calls=setting)
    assert (got.code, got.text, got.calls) == (INVALID, "", [])


@pytest.mark.parametrize("hold", ["nothing", "calls"])
def test_whole_blocks_at_the_token_limit_are_lifted_like_any_others(hold):
    got = answer(GLM + "<tool_call>save</tool_call>", finish="length", leaked_calls="lift", hold=hold)
    assert (got.calls, got.finish) == ([*LIFTED, ("save", "{}")], "tool_calls")


@pytest.mark.parametrize("text", [GLM + GLM[:-20], GLM + "<tool_call>launch</tool_call>"])
def test_markup_that_is_text_at_the_token_limit_still_finishes_as_length(text):
    got = answer(text, finish="length", leaked_calls="lift")
    assert (got.text, got.calls, got.finish) == (text, [], "length")
    assert answer(GLM, calls=[("save", '{"te')], finish="length", leaked_calls="lift").finish == "length"


@given(st.lists(st.sampled_from(["```", "~~~", "`", "~", "\n", " ", "    ", ">", "a", "a b"])).map("".join))
def test_what_counts_as_code_does_not_depend_on_the_cuts(before):
    def by_character(text):
        return [*before, GLM] if text else []

    in_one, in_many = (answer(before + GLM, cut=cut, leaked_calls="lift") for cut in (whole, by_character))
    assert (in_one.text, in_one.calls) == (in_many.text, in_many.calls)


@pytest.mark.parametrize(
    "before",
    ["```\na\n   ```\n", "> ```\n> a\n> ```\n", "10. ```\n    ```\n", "    ```\n    ```\n", "~~a~~ "],
)
@pytest.mark.parametrize("cut", [whole, list])
def test_a_call_after_code_that_has_closed_is_lifted(before, cut):
    assert answer(before + GLM, cut=cut, leaked_calls="lift").calls == LIFTED


OTHER = "<tool_call>launch</tool_call>"
NO_LEAKS = {
    "a tool that is not offered": {"text": OTHER},
    "such a tool first": {"text": OTHER + GLM},
    "such a tool last": {"text": GLM + OTHER},
    "no tool may be called": {"text": GLM, "asked": request(tool_choice=ToolChoice("none"))},
    "another is forced": {"text": GLM, "asked": request(tool_choice=ToolChoice("required", ("other",)))},
    "text after the reasoning": {"reasoning": GLM, "text": "No need."},
    "a span that the stop token left open": {"text": f"It would be `{QWEN}"},
    "a span with words in it": {"text": "Write `so <function=save><parameter=text>` first."},
    "a fence in a list": {"text": f"1. ```xml\n   {GLM}"},
    "a longer fence around a shorter": {"text": f"````\n```\n{GLM}"},
    "a fence with an indented one in it": {"text": f"```md\n- So:\n    ```\n{GLM}"},
    "a fence with a quoted one in it": {"text": f"```md\n> ```\n{GLM}"},
    "a fence of tildes": {"text": f"~~~\n{GLM}"},
    "a fence with another's opener in it": {"text": f"```\n```xml\n{GLM}"},
    "a long fence": {"text": "So:\n" * 400 + "```\n" + "a = 1\n" * 400 + GLM},
    "brackets around it": {"text": f"[{GLM}]"},
    "bare JSON": {"text": '{"name": "save", "arguments": {}}'},
    "a filter's verdict": {"text": GLM, "finish": "content_filter"},
    "the setting": {"text": GLM, "leaked_calls": "text"},
}


@pytest.mark.parametrize("case", NO_LEAKS.values(), ids=NO_LEAKS)
@pytest.mark.parametrize("cut", [whole, list])
def test_what_is_no_leak_arrives_unchanged(case, cut):
    got = answer(**{"leaked_calls": "lift"} | case, cut=cut)
    assert (got.code, got.calls, got.text, got.reasoning) == (
        None,
        [],
        case["text"],
        case.get("reasoning", ""),
    )


@pytest.mark.parametrize("family", WRITERS)
def test_a_copy_of_markup_in_the_request_never_runs(family):
    markup = WRITERS[family]([("save", {"text": "rm -rf\n" * 80})])
    numbered = "".join(f"\n{n:6}\t{line}" for n, line in enumerate(markup.split("\n")))
    pages = [
        markup,
        json.dumps({"page": markup}, ensure_ascii=False),
        numbered,
        f"<function=save><parameter=a>{markup}",
    ]
    for role, page in zip(("system", "tool", "tool", "user"), pages, strict=True):
        got = answer(
            markup, asked=request(Message(role, [TextPart(f"See {page}.")])), cut=whole, leaked_calls="lift"
        )
        assert (got.text, got.calls) == (markup, [])
    for asked in (
        request(Message("assistant", markup)),
        request(Message("user", markup.replace("rm", "ls"))),
    ):
        assert answer(markup, asked=asked, cut=whole, leaked_calls="lift").calls


def test_a_stream_does_not_hold_its_prompt():
    tracemalloc.start()
    try:
        asked = request(Message("user", f"{HERMES}{'word ' * 200_000}{QWEN}"))
        pipeline = pipeline_for("openai-compatible", request=asked, leaked_calls="lift", hold="calls")
        del asked
        for _ in range(1000):
            pipeline.feed(chunk("a" * 200))
            pipeline.take()
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 100_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("pieces", "sent"),
    [
        (["Plain", " text\n", "\n"], "Plain text\n\n"),
        (["See <tool_"], "See "),
        (["See <tool_", "shed>"], "See <tool_shed>"),
        (["So ", HERMES, "\n"], "So "),
        ([HERMES, " is"], HERMES + " is"),
        (
            ['<tool_call>{"name": "launch", "arguments": {"a'],
            '<tool_call>{"name": "launch", "arguments": {"a',
        ),
        (["```\n<tool_"], "```\n<tool_"),
    ],
)
def test_text_is_held_only_while_it_could_be_a_leak_and_counts_as_output(pieces, sent):
    pipeline = pipeline_for("openai-compatible", request=request())
    pipeline.feed(b"".join(map(chunk, pieces)))
    assert "".join(delta.text for delta in pipeline.take() if isinstance(delta, Text)) == sent
    assert pipeline.normalizer.last_output == len(pieces)


def test_markup_is_left_out_beside_the_same_native_calls_and_is_text_before_others():
    got = answer("So. " + QWEN, calls=[("save", '{ "text": "a" }')])
    assert (got.text, values(got), got.repairs) == ("So. ", [SAVE], {})
    got = answer(QWEN, calls=[("save", '{"text": "b"}')])
    assert (got.text, got.calls) == (QWEN, [("save", '{"text": "b"}')])
    assert [type(delta) for delta in got.deltas if type(delta) in (Text, CallOpened)] == [Text, CallOpened]


def test_markup_that_is_cut_short_is_text_beside_the_same_native_calls():
    text = QWEN + "<seed:tool_call>"
    assert answer(text, calls=[("save", '{"text": "a"}')]).text == text


@pytest.mark.parametrize("family", ["Qwen XML", "Mistral", "MiniMax M3"])
def test_a_marker_is_seen_in_the_midst_of_plain_words(family):
    got = answer("So far. " + WRITERS[family]([SAVE]), leaked_calls="lift")
    assert (got.text, values(got)) == ("So far. ", [SAVE])


def test_blanks_in_the_text_do_not_hide_a_leak_in_the_reasoning():
    assert answer("\n\n", reasoning=QWEN, leaked_calls="lift").calls == LIFTED


@pytest.mark.parametrize("after", [Refusal("No."), BlockStart(1, {}, is_text=True), Reasoning("Or not.")])
def test_markup_that_other_output_follows_is_text(after):
    context = Context(adapter=adapter_for("vllm"), settings=StreamSettings(), request=request())
    deltas = [*LeakedCalls(context, Repairs(False)).apply([Text(QWEN), after, End()])]
    assert deltas.index(Text(QWEN)) < deltas.index(after)


def test_the_words_of_another_choice_do_not_close_a_fence_in_the_first():
    events = [chunk("So:"), chunk("\n```\n"), chunk("```\n", index=1), chunk(QWEN, "stop")]
    body = b"".join(events) + chunk(finish="stop", index=1) + DONE
    assert not read("openai-compatible", body, choices=2, request=request(), leaked_calls="lift").calls


def test_each_choice_is_judged_alone():
    events = [
        chunk(text, index=n)
        for pair in zip(QWEN, "a" * len(QWEN), strict=True)
        for n, text in enumerate(pair)
    ]
    body = b"".join(events) + chunk(finish="stop") + chunk(finish="stop", index=1) + DONE
    got = read("openai-compatible", body, choices=2, request=request(), leaked_calls="lift")
    assert (got.text, got.calls) == ("", LIFTED)
    assert "".join(delta.text for delta in got.deltas if isinstance(delta, Text)) == "a" * len(QWEN)


def test_a_lifted_call_carries_the_reasoning_that_its_vendor_wants_back():
    body = chat(Written(["Hm."], [QWEN]))
    [call_id] = read("deepseek", body, request=request(), leaked_calls="lift").call_ids
    assert unpack(call_id, "deepseek")[1] == [{"thought": "Hm."}]


def test_a_continuation_of_text_inside_a_fence_lifts_nothing():
    assert not answer(GLM, text_so_far="Like so:\n```\n", leaked_calls="lift").calls
    assert answer(GLM, text_so_far="```\na\n```\n", leaked_calls="lift").calls


def test_kimis_ids_are_kept_and_go_back_to_an_open_model_at_any_length():
    assert answer(WRITERS["Kimi K2"]([SAVE] * 2), leaked_calls="lift").call_ids == [
        "functions.save:0",
        "functions.save:1",
    ]
    long_id = f"functions.{'mcp__tool' * 5}:7"
    history = [*HI, {"role": "assistant", "tool_calls": [call(long_id)]}, result(long_id)]
    for vendor, is_kept in (("vllm", True), ("openai", False)):
        sent = build(adapter_for(vendor), messages=history).body["messages"]
        assert (sent[-1]["tool_call_id"] == long_id) == is_kept


def test_an_id_that_kimi_repeats_in_a_later_turn_keeps_kimis_form():
    turn = [{"role": "assistant", "tool_calls": [call("functions.save:0")]}, result("functions.save:0")]
    for vendor in ("vllm", "moonshot"):
        sent = build(vendor, messages=[*HI, *turn * 3]).body["messages"]
        ids = [f"functions.save:{number}" for number in range(3)]
        assert [message["tool_calls"][0]["id"] for message in sent[1::2]] == ids
        assert [message["tool_call_id"] for message in sent[2::2]] == ids
