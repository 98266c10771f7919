"""examples/chat.html, served from one origin and calling the gateway on another."""

from pathlib import Path
from threading import Event

import pytest
from playwright.sync_api import expect

from app.upstream import demo
from tests.browser.network import Network, address_of
from tests.doctor.streams import call_piece
from tests.support.gateway import Gateway
from tests.support.samples import DONE, chat_stream, chunk
from tests.support.upstream import CUT, Script, Upstream

PAGE = Path(__file__).parents[2] / "examples" / "chat.html"
KEY = "a-client-key-for-the-page"
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script><b>&amp;</b>'
PATIENCE = 30_000  # In milliseconds.


@pytest.fixture(scope="module")
def site():
    """Serves the page. As an API on the page's own origin, it plays what a gateway never would."""
    with Upstream() as server:
        yield server


@pytest.fixture(scope="module")
def gateway(shared_upstream, site):
    config = f"""
        server = {{ client_keys = ["{KEY}"], cors_origins = ["{site.url}"] }}
        stream = {{ retries = 0 }}
        upstreams.quiet = {{ vendor = "openai-compatible", base_url = "{shared_upstream.url}" }}
        [upstreams.chatty]
        vendor = "openai-compatible"
        base_url = "{shared_upstream.url}"
        stream = {{ keepalive_interval = 0.02, heartbeat_interval = 0.05 }}
    """
    with Gateway(config) as running:
        yield running


@pytest.fixture(scope="module")
def resuming(shared_upstream, site):
    config = f"""
        server = {{ client_keys = ["{KEY}"], cors_origins = ["{site.url}"] }}
        resume = {{ keep = 60 }}
        upstreams.quiet = {{ vendor = "openai-compatible", base_url = "{shared_upstream.url}" }}
    """
    with Gateway(config) as running:
        yield running


@pytest.fixture
def network(resuming):
    with Network(resuming.url) as relay:
        yield relay


@pytest.fixture
def ask(page, site, gateway):
    def ask(origin=site.url, api=gateway.url, model="quiet/m", key=KEY, reply=None):
        html = Script([PAGE.read_bytes()], headers={"content-type": "text/html"})
        site.respond = lambda request: html if request.method == "GET" else reply
        page.goto(f"{origin}/chat.html")
        for name, value in {"gateway": f"{api}/v1/", "model": model, "key": key, "prompt": "Hi 🌍"}.items():
            page.fill(f"[name={name}]", value)
        page.click("[name=send]")

    return ask


def ending(page):
    """The state that the page came to, what it says of it, and the answer."""
    status = page.wait_for_selector("#status:is(.finished, .incomplete, .failed)")
    return status.get_attribute("class"), status.text_content(), page.text_content("#answer")


def wait_for_answer(page, text):
    expect(page.locator("#answer")).to_have_text(text, timeout=PATIENCE)


def test_the_answer_shows_while_it_streams(page, ask, upstream):
    upstream.play(chunk("One"), seen := Event(), chat_stream([", two\n", "data: [DONE]\n\n", "three"]))
    ask()
    wait_for_answer(page, "One")
    assert page.get_attribute("#status", "class") == "streaming"
    seen.set()
    assert ending(page) == ("finished", "Finished.", "One, two\ndata: [DONE]\n\nthree")
    assert upstream.requests[0].json["messages"] == [{"role": "user", "content": "Hi 🌍"}]


def test_keepalives_and_heartbeats_show_nothing(page, ask, upstream):
    upstream.play(0.3, chunk("One"), 0.3, chat_stream([" two"]))
    ask(model="chatty/m")
    assert ending(page) == ("finished", "Finished.", "One two")


def test_markup_in_an_answer_or_an_error_stays_text(page, ask, upstream):
    upstream.play(chunk(MARKUP), b'data: {"error": {"message": "<i>no</i>"}}\n\n')
    ask()
    state, status, answer = ending(page)
    assert (state, answer) == ("failed", MARKUP)
    assert "<i>no</i>" in status
    assert page.locator("#answer *, #status *").count() == 0
    assert page.title() == "ssegate chat"


def test_a_character_cut_between_two_reads_arrives_whole(page, ask, site):
    frame = chunk("你好🌍")
    cut = frame.index("🌍".encode()) + 2
    steps = [chunk("Hi ") + frame[:cut], seen := Event(), frame[cut:] + chat_stream([])]
    ask(api=site.url, reply=Script(steps))
    wait_for_answer(page, "Hi")
    seen.set()
    assert ending(page) == ("finished", "Finished.", "Hi 你好🌍")


def test_a_cut_upstream_is_a_failure_that_keeps_the_text_so_far(page, ask, upstream):
    upstream.play(chunk("Half"), CUT)
    ask()
    state, status, answer = ending(page)
    assert (state, answer) == ("failed", "Half")
    assert "upstream_truncated" in status


def test_an_error_status_is_a_failure_with_its_cause(page, ask, upstream):
    upstream.play(b'{"error": {"message": "Slow down.", "code": "rate_limit_exceeded"}}', status=429)
    ask()
    state, status, answer = ending(page)
    assert (state, answer) == ("failed", "")
    assert "HTTP 429" in status and "Slow down." in status


def test_a_wrong_key_is_named(page, ask, upstream):
    ask(key="another")
    state, status, _ = ending(page)
    assert state == "failed"
    assert "invalid_api_key" in status


def test_an_error_page_from_a_proxy_is_a_failure(page, ask, site):
    ask(api=site.url, reply=Script([b"<h1>Oops</h1>"], 502, {"content-type": "text/html"}))
    assert ending(page) == ("failed", "Failed: HTTP 502. Bad Gateway", "")


@pytest.mark.parametrize(
    "last", [b"", chunk(finish="stop"), DONE[:-4], CUT], ids=["clean", "finish", "half of done", "broken"]
)
def test_a_stream_that_ends_without_done_is_a_failure(page, ask, site, last):
    ask(api=site.url, reply=Script([chunk("Half"), seen := Event(), last]))
    wait_for_answer(page, "Half")
    seen.set()
    state, _, answer = ending(page)
    assert (state, answer) == ("failed", "Half")


def test_an_origin_that_is_not_allowed_fails_and_reaches_no_upstream(page, ask, site, upstream):
    upstream.play(chat_stream(["Secret"]))
    ask(origin=site.url.replace("127.0.0.1", "localhost"))
    state, status, answer = ending(page)
    assert (state, answer, upstream.requests) == ("failed", "", [])
    assert f"http://localhost:{site.server_port} in server.cors_origins" in status


def test_an_answer_that_hit_its_limit_does_not_look_finished(page, ask, upstream):
    upstream.play(chunk("Half") + chunk(finish="length") + DONE)
    ask()
    assert ending(page) == ("incomplete", "The model stopped early: length.", "Half")


def test_stop_closes_the_upstream_and_the_next_answer_starts_clean(page, ask, upstream):
    upstream.play(chunk("Half"), Event())
    upstream.play(chat_stream(["Whole"]))
    ask()
    wait_for_answer(page, "Half")
    page.click("[name=stop]")
    assert ending(page) == ("incomplete", "Stopped.", "Half")
    assert upstream.requests[0].was_left.wait(20)
    page.click("[name=send]")
    assert ending(page) == ("finished", "Finished.", "Whole")


def test_the_failure_of_a_long_answer_is_on_the_screen(page, ask, upstream):
    upstream.play(chunk("A line.\n" * 300), CUT)
    ask()
    assert ending(page)[0] == "failed"
    expect(page.locator("#status")).to_be_in_viewport()


def test_tool_calls_are_shown_and_are_a_finished_answer(page, ask, upstream):
    opened = call_piece('{"city":', 0, "weather", "a") + call_piece('{"zone":', 1, "time", "b")
    upstream.play(opened + call_piece('"Oslo"}', 0) + call_piece("1}", 1) + chunk(finish="tool_calls") + DONE)
    ask()
    assert ending(page)[0] == "finished"
    assert page.locator("#calls div").all_inner_texts() == ['weather {"city":"Oslo"}', 'time {"zone":1}']


def test_reasoning_is_shown_apart_from_the_answer_and_only_if_there_is_some(page, ask, upstream):
    upstream.play(chunk(reasoning_content=MARKUP) + chat_stream(["Yes"]))
    upstream.play(chat_stream(["No"]))
    ask()
    assert ending(page) == ("finished", "Finished.", "Yes")
    assert page.inner_text("#reasoning") == MARKUP and page.is_visible("#reasoning")
    page.click("[name=send]")
    wait_for_answer(page, "No")
    assert not page.is_visible("summary")


def test_the_answer_is_picked_up_each_time_that_the_network_is_back(page, ask, upstream, network):
    upstream.play(chunk("One"), second := Event(), chunk(" two"), third := Event(), chat_stream([" three"]))
    ask(api=network.url)
    wait_for_answer(page, "One")
    network.is_up = False
    page.wait_for_selector("#status.waiting")
    second.set()
    network.is_up = True
    wait_for_answer(page, "One two")
    network.cut_before = b"three"  # The page then has this event's id, and only half of its data.
    third.set()
    page.wait_for_selector("#status.waiting")
    network.is_up = True
    assert ending(page) == ("finished", "Finished.", "One two three")
    assert len(upstream.requests) == 1


def test_the_answer_is_picked_up_after_each_reload_and_then_forgotten(page, ask, upstream, resuming):
    begun = chunk(reasoning_content="Hm.") + chunk("One") + chunk(" two")
    upstream.play(begun, go_on := Event(), chat_stream([" three"]))
    ask(api=resuming.url)
    for _ in range(2):
        wait_for_answer(page, "One two")
        page.reload()
    go_on.set()
    assert ending(page) == ("finished", "Finished.", "One two three")
    assert (page.inner_text("#reasoning"), page.input_value("[name=prompt]")) == ("Hm.", "Hi 🌍")
    assert (len(upstream.requests), page.evaluate("sessionStorage.length")) == (1, 0)


def test_a_failure_that_came_while_the_network_was_down_is_shown(page, ask, upstream, network):
    upstream.play(chunk("Half"), go_on := Event(), CUT)
    ask(api=network.url)
    wait_for_answer(page, "Half")
    network.is_up = False
    page.wait_for_selector("#status.waiting")
    go_on.set()
    network.is_up = True
    state, status, answer = ending(page)
    assert (state, answer, len(upstream.requests)) == ("failed", "Half", 1)
    assert "upstream_truncated" in status


def test_an_answer_that_the_gateway_no_longer_has_is_not_made_again(page, ask, upstream, network, gateway):
    upstream.play(chunk("Half"), Event())
    ask(api=network.url)
    wait_for_answer(page, "Half")
    network.gateway = address_of(gateway.url)
    network.is_up = False
    page.wait_for_selector("#status.waiting")
    network.is_up = True
    state, status, answer = ending(page)
    assert (state, answer, len(upstream.requests)) == ("failed", "Half", 1)
    assert "answer_not_found" in status


@pytest.mark.parametrize("state", ["incomplete", "failed"])
def test_the_wait_for_the_network_ends_at_stop_or_after_two_minutes(page, ask, upstream, network, state):
    upstream.play(chunk("Half"), Event())
    page.clock.install()
    ask(api=network.url)
    wait_for_answer(page, "Half")
    network.is_up = False
    page.wait_for_selector("#status.waiting")
    page.click("[name=stop]") if state == "incomplete" else page.clock.fast_forward("02:01")
    assert ending(page)[::2] == (state, "Half")


def test_without_resuming_a_lost_network_is_a_failure_and_nothing_is_stored(page, ask, upstream, gateway):
    upstream.play(chunk("Half"), Event())
    with Network(gateway.url) as network:
        ask(api=network.url)
        wait_for_answer(page, "Half")
        assert page.evaluate("sessionStorage.length") == 0
    assert ending(page) == ("failed", "Failed: The stream ended before [DONE].", "Half")


def test_the_demo_shows_a_continuation_with_the_settings_that_the_page_gives(page, ask, site):
    with Gateway(env={"SSEGATE_SERVER__CORS_ORIGINS": site.url, "SSEGATE_RESUME__KEEP": "300"}) as gateway:
        ask(api=gateway.url, model="demo/continued", key="")
        whole = demo.LABEL + demo.MODELS["continued"] + demo.CONTINUATION
        assert ending(page) == ("finished", "Finished.", whole)


def test_the_page_names_every_model_of_the_demo(page):
    page.goto(PAGE.as_uri())
    assert [name for name in demo.MODELS if f"demo/{name}" not in page.inner_text("#hint")] == []


@pytest.mark.parametrize("height", [480, 640])
def test_on_a_phone_the_status_does_not_cover_the_form(page, ask, upstream, height):
    page.set_viewport_size({"width": 360, "height": height})
    upstream.play(chunk("A line.\n" * 100), Event())
    ask()
    expect(page.locator("#answer")).to_contain_text("A line.", timeout=PATIENCE)
    expect(page.locator("#status")).to_be_in_viewport()
    for top in (0, 150):
        page.evaluate("(top) => scrollTo(0, top)", top)
        form, status = (page.locator(name).bounding_box() for name in ("form", "#status"))
        assert status["y"] >= form["y"] + form["height"]
    page.click("[name=stop]")
    assert ending(page)[1] == "Stopped."
    expect(page.locator("#status")).to_be_in_viewport()
