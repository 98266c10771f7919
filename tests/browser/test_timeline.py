import subprocess

import pytest

from app.capture.format import Ending
from tests.doctor.streams import captured
from tests.support.gateway import COMMAND, ENVIRONMENT
from tests.support.samples import DONE, chunk, sse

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
    def open_timeline(content):
        path, requests = tmp_path / "timeline.html", []
        command = [COMMAND, "inspect", "-", "--vendor", "openai", "--html", path]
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
    page.locator("canvas").press("ArrowDown")
    page.locator("canvas").press("ArrowDown")
    assert page.locator("pre").inner_text() == MARKUP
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
    assert abs(int(page.locator("pre").inner_text().removeprefix("word")) - 25_000) < 50
