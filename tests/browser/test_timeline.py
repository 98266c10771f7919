import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from app.capture.format import Cause, Ending
from tests.doctor.streams import call_piece, captured
from tests.support.gateway import COMMAND, ENVIRONMENT
from tests.support.samples import DONE, anthropic_block, anthropic_message, chunk, sse, typed

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
END = chunk(finish="stop") + DONE
MARKUP = "</script><!-- <img src=x onerror=\"document.title='ran'\"> $script <b>bold</b>"
# Where each run of pixels of a colour begins, at a height.
RUNS = """([name, y]) => {
    const canvas = document.querySelector("canvas"), pen = canvas.getContext("2d");
    const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`);
    const row = new Uint32Array(pen.getImageData(0, y, canvas.width, 1).data.buffer);
    const wanted = parseInt("ff" + hex.match(/\\w\\w/g).reverse().join(""), 16);
    return [...row.keys()].filter((x) => row[x] === wanted && row[x - 1] !== wanted);
}"""
MARKS, READS, EVENTS, OUTPUT = 14, 92, 172, 252  # A height in each.


@pytest.fixture
def show(page, tmp_path):
    def open_timeline(content, vendor="openai"):
        path, requests = tmp_path / "timeline.html", []
        command = [COMMAND, "inspect", "-", "--vendor", vendor, "--html", path]
        subprocess.run(command, input=content, env=ENVIRONMENT, stdout=subprocess.DEVNULL)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert requests == [path.as_uri()]

    return open_timeline


def runs(page, color, height):
    return page.evaluate(RUNS, [color, height])


def press(page, name):
    page.get_by_role("button", name=name).click()


def detail(page):
    return page.locator("#detail").inner_text()


def shown(page):
    return page.locator("#detail pre").text_content()


def keys(page, *names):
    """The page is ready for them as it opens."""
    for name in names:
        page.keyboard.press(name)


def test_a_split_character_is_marked_and_its_bytes_are_shown(page, show):
    body = chunk("你") + END
    cut = body.index("你".encode()) + 1
    show(captured([(1, body[:cut]), (2, body[cut:])]))
    assert len(runs(page, "split", MARKS)) == 1
    press(page, "Split character")
    assert page.locator("mark").all_inner_texts() == [r"\xe4"]
    page.locator("canvas").press("ArrowRight")
    assert page.locator("mark").all_inner_texts() == [r"\xbd\xa0"]
    assert "Read 2 of 2" in detail(page)


def test_a_stall_behind_pings_has_reads_but_no_output(page, show):
    pings = [(at, sse({"type": "ping"}, "ping")) for at in range(2, 10)]
    show(captured([(1, chunk("a")), *pings, (10, chunk("b") + END)]))
    assert len(runs(page, "read", READS)) == 10
    assert len(runs(page, "quiet", EVENTS)) == 8
    assert len(runs(page, "output", OUTPUT)) == 2
    assert runs(page, "silence", OUTPUT)


def test_a_burst_is_one_tall_bar(page, show):
    show(captured([(1, chunk("a")), (2, chunk("b") * 40), (3, END)]))
    [tall] = runs(page, "output", OUTPUT - 55)
    assert runs(page, "output", OUTPUT)[1:] == [tall]
    assert "buffering proxy" in page.locator("table").inner_text()
    assert page.get_by_role("button", name="Burst").is_visible()


def test_stream_text_stays_text(page, show):
    body = chunk(MARKUP) + sse({"error": {"message": MARKUP}})
    show(captured([(1, body)], headers={"content-type": MARKUP}))
    keys(page, "Home", "ArrowDown", "ArrowDown")
    assert shown(page) == MARKUP
    page.get_by_text("All output").click()
    expect(page.locator("#all-output pre")).to_have_text(MARKUP)
    assert page.locator("table").inner_text().count(MARKUP) == 2
    assert page.locator("img, b").count() == 0 and page.title() != "ran"


def test_a_raw_body_is_laid_out_by_bytes_and_shows_where_it_stopped(page, show):
    show(chunk("a") + b"stray words\n")
    assert page.get_by_role("button", name="By time").is_disabled()
    press(page, "Where it stopped")
    assert f"reading stopped at byte {len(chunk('a'))}" in detail(page)
    assert runs(page, "stop", MARKS)


def test_an_empty_body_still_has_a_page(page, show):
    show(b"")
    assert page.locator("h1").inner_text().startswith("Broken")


def test_at_50000_events_one_can_be_reached_and_the_page_stays_small(page, show):
    reads = [(number / 100, chunk(f"word{number}")) for number in range(50_000)]
    show(captured(reads, Ending("cut", 500)))
    assert page.locator("*").count() < 200
    box = page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + 84 + (box["width"] - 94) / 2, box["y"] + OUTPUT)
    for _ in range(4):
        page.mouse.wheel(0, -900)
    page.wait_for_function("() => view.to - view.from < 0.1")
    assert 3 <= len(runs(page, "output", OUTPUT)) <= 10
    page.mouse.down()
    page.mouse.up()
    assert abs(int(shown(page).removeprefix("word")) - 25_000) < 50


HANG = Ending("stopped", 7.9, Cause("upstream_network_timeout", "no bytes came"))


@pytest.mark.parametrize(
    ("content", "heading"),
    [
        ((EXAMPLES / "troubled.jsonl").read_bytes(), "Failed at 12.000 s · upstream_truncated"),
        (captured([(0.353, chunk("a"))], HANG), "Failed at 7.900 s · upstream_network_timeout"),
        (captured([], HANG), "Failed at 7.900 s · upstream_network_timeout"),
        (
            captured([(1, chunk("a")), (2, b"stray words\n"), (3, END)]),
            "Failed at 2.000 s · upstream_malformed",
        ),
    ],
    ids=["cut", "hang", "hang without a body", "malformed"],
)
def test_a_broken_stream_opens_on_its_failure_and_gives_its_time(page, show, content, heading):
    show(content)
    assert detail(page).startswith(heading)
    assert heading.split(" · ")[0].lower() in page.inner_text("#timing")
    keys(page, "Home", "w")
    assert detail(page).startswith(heading)


def test_where_it_stopped_shows_the_fault_of_a_long_raw_body(page, show):
    show(chunk("a") * 200 + b"stray words\n" + chunk("b") * 200)
    press(page, "Where it stopped")
    assert "\\n\\n▶stray words" in shown(page)
    fault = 200 * len(chunk("a"))
    assert page.evaluate("() => [view.from, view.to]") == [fault - 300, fault + 300]


@pytest.mark.parametrize("axis", ["By time", "By bytes"])
def test_up_and_down_keep_to_the_same_bytes(page, show, axis):
    late = chunk("late")
    show(captured([(1, chunk("a")), (1, chunk("b") + chunk("c") + late[:20]), (9, late[20:] + END)]))
    press(page, axis)
    for pressed, heading in [
        (["ArrowRight", "ArrowDown"], "Event 2 of"),
        (["ArrowRight", "ArrowDown"], "Output 3 of"),
        (["ArrowUp"], "Event 3 of"),
        (["ArrowUp"], "Read 2 of"),
        (["ArrowDown"], "Event 3 of"),
        (["ArrowRight", "ArrowUp"], "Read 3 of"),
        (["ArrowDown"], "Event 4 of"),
    ]:
        keys(page, *pressed)
        assert detail(page).startswith(heading)


def test_output_that_does_not_fit_is_marked_and_can_be_read(page, show):
    page.add_init_script("""window.drawn = [];
        const { fillText } = CanvasRenderingContext2D.prototype;
        CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
            drawn.push(text);
            fillText.call(this, text, ...place);
        };""")
    show(captured([(1, chunk("Incomprehensibilities")), (1.5, chunk(" abound")), (10, END)]))
    assert any(text.startswith("Inc") and text.endswith("…") for text in page.evaluate("drawn"))
    assert "1 event does not fit" in page.inner_text("#unlabelled")
    keys(page, "+", "+", "+")
    assert "Incomprehensibilities" in page.evaluate("drawn") and not page.inner_text("#unlabelled")
    page.get_by_text("All output").click()
    expect(page.locator("#all-output pre")).to_have_text("Incomprehensibilities abound")


@pytest.mark.parametrize("lane", [0, 1, 2], ids=["read", "event", "output"])
def test_a_long_event_can_be_read_whole(page, show, lane):
    text = "你" * 5000 + "the middle" + "好" * 5000
    show(captured([(1, chunk(text)), (2, END)]))
    keys(page, *["ArrowDown"] * lane)
    assert "the middle" not in shown(page) and page.locator("mark").count() == 0
    press(page, "Show all of it")
    assert text in shown(page) and not page.is_visible("#show-all")


def test_an_answer_without_text_is_not_headed_as_whole(page, show):
    show((EXAMPLES / "empty.sse").read_bytes())
    assert page.inner_text("h1").endswith("stopped early (`length`) and has no text")


def test_keys_jump_and_zoom(page, show):
    show(captured([*((second, chunk("a")) for second in range(1, 100)), (100, END)]))
    for key, number in [("End", 100), ("PageUp", 90), ("Home", 1), ("PageDown", 11)]:
        keys(page, key)
        assert detail(page).startswith(f"Read {number} of")
    for key, span in [("+", 50), ("=", 25), ("Control+-", 25), ("-", 50), ("0", 100)]:
        keys(page, key)
        start, end = page.evaluate("() => [view.from, view.to]")
        assert end - start == pytest.approx(span) and start < 11 < end


def test_a_disabled_button_looks_so(page, show):
    show(END)
    expect(page.get_by_role("button", name="By time")).to_have_css("cursor", "not-allowed")
    expect(page.get_by_role("button", name="By time")).not_to_have_css("opacity", "1")


def test_on_a_phone_the_detail_is_in_sight(page, show):
    page.set_viewport_size({"width": 360, "height": 640})
    show((EXAMPLES / "troubled.jsonl").read_bytes())
    expect(page.locator("#detail")).to_be_in_viewport(ratio=0.99)
    expect(page.get_by_text("▶")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def all_output(page):
    page.get_by_text("All output").click()
    expect(page.locator("#all-output pre").first).to_be_visible()
    return dict(
        zip(*(page.locator(f"#all-output {tag}").all_text_contents() for tag in ("h3", "pre")), strict=True)
    )


def test_all_output_keeps_choices_reasoning_and_calls_apart(page, show):
    show(
        chunk("Uno", index=1)
        + chunk(reasoning_content="Hm")
        + chunk("One")
        + chunk(" dos", index=1)
        + call_piece("{}", 0, "count", "a")
        + chunk(finish="stop", index=1)
        + END
    )
    assert all_output(page) == {
        "Choice 0 · Reasoning": "Hm",
        "Choice 0 · Text": "One",
        "Choice 0 · Tool call 1": "count {}",
        "Choice 1 · Text": "Uno dos",
    }


@pytest.mark.parametrize("at", [0, 2])
def test_zoom_parts_the_events_of_one_read(page, show, at):
    show(captured([(at, chunk("b") * 40), (3, END)]))
    assert len(runs(page, "output", OUTPUT)) == 1
    keys(page, "ArrowDown", *"+" * 11)
    assert len(runs(page, "output", OUTPUT)) > 15
    assert f"at {at}.000 s" in detail(page)


def test_the_button_for_a_burst_shows_each_of_its_events(page, show):
    show(captured([(2, chunk("b") * 40), (3, END)]))
    press(page, "Burst")
    assert len(runs(page, "output", OUTPUT)) == 40
    assert detail(page).startswith("Output 1 of 40")


def test_a_vendors_own_tool_is_not_blank(page, show):
    use = {"type": "server_tool_use", "id": "s", "name": "web_search"}
    query = {"type": "input_json_delta", "partial_json": '{"query": "tides"}'}
    show(anthropic_message(anthropic_block(0, use, query)), "anthropic")
    keys(page, "ArrowDown", "ArrowDown", "Home")
    assert "web_search" in shown(page)
    assert page.evaluate("lanes[OUTPUT].items.every(lanes[OUTPUT].label)")
    assert '"query":"tides"' in all_output(page)["The vendor's own tools"]


def test_the_keys_work_wherever_the_focus_is(page, show):
    show(captured([(1, chunk("a")), (2, chunk("b")), (3, END)]))
    for number, place in enumerate(("h1", "summary"), 2):
        page.click(place)
        keys(page, "ArrowRight")
        assert detail(page).startswith(f"Read {number} of")


def test_a_cut_names_the_last_whole_event(page, show):
    show(typed("message_start", message={}) + typed("ping") + b'data: {"type": "cont', "anthropic")
    assert "the last whole event is number 2, ping" in detail(page)
