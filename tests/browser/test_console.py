"""An operator's jobs in the console, with hostile text in names, tags and models.

With PICTURES=FOLDER it also saves each view there: wide and narrow, light and dark, empty and full.
"""

import asyncio
import csv
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from app.settings.store import StoreSettings
from app.store import open_store
from bench import crowd
from tests.browser.network import Network
from tests.server.wire import HELLO, ask, bearer, is_whole, upstream_table
from tests.support.admin import ADMIN_KEY, admin, in_history, issue, listed, with_admin
from tests.support.gateway import wait_for
from tests.support.samples import chunk
from tests.support.upstream import CUT

HOSTILE = '=1+1"><img src=x onerror="document.title=1"><script>alert(1)</script>{{7*7}}' + "W" * 40
PICTURES = os.environ.get("PICTURES")
VIEWS = [
    "",
    "?span=24h",
    "spend",
    "spend?by=key",
    "spend?by=user",
    "spend?by=tag",
    "spend?by=model",
    "requests",
    "requests?key=nobody",
    "requests/0",
    "keys",
    "keys?search=nobody",
    "keys/new",
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    tables = """
        [stream]
        retries = 0
        [clients.team]
        budget_usd = 10
        [aliases]
        both = ["a/m", "b/m"]
        eager = ["b/busy", "a/busy"]
        [prices]
        "a/*" = { input = 1000, output = 1000 }
        "b/*" = { input = 1000, output = 1000 }
    """
    with with_admin(tables + "".join(upstream_table(name, shared_upstream.url) for name in "ab")) as running:
        yield running


@pytest.fixture(scope="module")
def empty():
    with with_admin() as running:
        yield running


@pytest.fixture(scope="module")
def full(tmp_path_factory, shared_upstream):
    async def fill():
        store = open_store(StoreSettings(path=path))
        await crowd.fill(store, crowd.Crowd(keys=600, requests=12_000))
        await store.close()

    path = tmp_path_factory.mktemp("full") / "ssegate.db"
    with ThreadPoolExecutor() as other:  # Playwright has an event loop running in this thread.
        other.submit(asyncio.run, fill()).result()
    tables = "".join(
        f"[clients.{team}]\nbudget_usd = {700 * round(use + 1)}\n" for team, use in crowd.TEAMS.items()
    )
    for vendor in ("anthropic", "openai", "gemini", "bedrock"):
        tables += upstream_table(vendor, shared_upstream.url, vendor)
    with with_admin(tables, f'[store]\npath = "{path}"\nhistory = 100000') as running:
        yield running


@pytest.fixture
def page(page):
    """Nothing may break the page's policy, or open a dialog."""
    faults = []
    page.on(
        "console", lambda message: "Content Security Policy" in message.text and faults.append(message.text)
    )
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield page
    assert not faults


def sign_in(page, url, view=""):
    page.goto(f"{url}/admin/{view}")
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    page.wait_for_load_state()


def tab_to(page, target):
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError("the keyboard does not reach it")


def check_it_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    assert page.locator("main img:not([src^='/admin/static/']), main script").count() == 0


def save_pictures(page, name):
    """Each size must fit, whether or not it is saved."""
    for size, width in {"wide": 1280, "narrow": 360}.items():
        page.set_viewport_size({"width": width, "height": 800})
        check_it_fits(page)
        for scheme in ("light", "dark") if PICTURES else ():
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(PICTURES, f"{name}-{size}-{scheme}.png"), full_page=True)


def test_signing_in_leads_to_the_address_that_was_asked_for_and_signing_out_ends_it(page, gateway):
    page.goto(f"{gateway.url}/admin/?span=7d")
    page.get_by_label("Admin key").fill("wröng")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That is not the admin key.")
    save_pictures(page, "sign-in-refused")
    page.get_by_label("Admin key").fill(f" {ADMIN_KEY} ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="7 d")).to_have_attribute("aria-current", "true")
    assert page.evaluate("document.cookie + JSON.stringify([localStorage, sessionStorage])") == "[{},{}]"
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Admin key")).to_be_visible()
    assert page.request.get(f"{gateway.url}/admin/api/keys").status == 401


def test_a_key_is_issued_changed_and_revoked_by_keyboard(page, gateway, upstream):
    upstream.play(HELLO)
    page.context.grant_permissions(["clipboard-read"])
    sign_in(page, gateway.url, "keys/new")
    page.get_by_label("Name").fill(name := f"k{HOSTILE}")
    page.get_by_label("Budget").fill("2.5")
    page.get_by_label("Expires").fill("2099-03-14")
    page.get_by_label("Models").fill("both, a/*")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"The key for {name}")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    secret = page.evaluate("navigator.clipboard.readText()").strip()
    assert is_whole(ask(gateway, "both", bearer(secret)).text)
    page.keyboard.press("Tab")
    for own_words in ("OpenAI(", "ANTHROPIC_AUTH_TOKEN", "codex", "GEMINI_API_KEY", "curl"):
        lines = page.locator(".lines:visible pre").inner_text()
        assert all(part in lines for part in (own_words, secret, gateway.url, "both"))
        page.keyboard.press("ArrowRight")
    page.get_by_label("Gemini CLI").check()
    save_pictures(page, "issued")

    page.get_by_role("link", name="Done").click()
    page.go_back()
    assert secret not in page.content()
    page.goto(f"{gateway.url}/admin/keys")
    page.get_by_role("searchbox").fill("K=1+1")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    tab_to(page, page.get_by_role("link", name=name))
    with page.expect_navigation():
        page.keyboard.press("Enter")
    [key] = listed(gateway, "keys", search=name)
    admin(gateway, "PATCH", f"keys/{key['id']}", {"tokens_per_minute": 9000})  # Someone else, meanwhile.
    page.get_by_label("Budget").fill("")
    page.get_by_label("Requests a minute").fill("7")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Saved")
    wanted = {
        "budget_usd": None,
        "requests_per_minute": 7,
        "tokens_per_minute": 9000,
        "models": ["both", "a/*"],
    }
    assert (
        listed(gateway, "keys", search=name)[0].items()
        >= (wanted | {"expires_at": "2099-03-14T00:00:00Z"}).items()
    )

    tab_to(page, page.get_by_role("button", name="Revoke…"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Keep it")).to_be_focused()
    save_pictures(page, "revoking")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Revoked", exact=True)).to_be_visible()
    save_pictures(page, "revoked")
    assert "revoked" in ask(gateway, "both", bearer(secret)).text


def test_the_lines_to_paste_name_a_model_that_the_key_may_use_and_no_command(page, gateway):
    sign_in(page, gateway.url, "keys/new")
    page.get_by_label("Name").fill("bound")
    page.get_by_label("Models").fill("a/'$(id)', b/gpt-*")
    page.keyboard.press("Enter")
    expect(page.locator(".lines:visible pre")).to_contain_text('model="b/gpt-MODEL"')


def test_a_refused_form_says_why_and_keeps_what_was_typed(page, gateway):
    issue(gateway, "taken")
    sign_in(page, gateway.url, "keys/new")
    page.get_by_label("Name").fill("taken")
    page.get_by_label("Budget").fill("3")
    page.get_by_role("button", name="Issue the key").click()
    expect(page.get_by_role("alert")).to_contain_text("A key named 'taken' is in use")
    expect(page.get_by_label("Name")).to_be_focused()
    expect(page.get_by_label("Budget")).to_have_value("3")
    save_pictures(page, "refused-form")


def test_a_broken_request_is_found_by_its_id_and_explained_attempt_by_attempt(page, gateway, upstream):
    upstream.play(0.1, b"{}", status=503)
    upstream.play(0.05, chunk("Half"), 0.2, CUT)
    headers = bearer(issue(gateway, f"r{HOSTILE}")["key"]) | {"x-ssegate-tag": HOSTILE}
    line = in_history(gateway, ask(gateway, "both", headers))
    sign_in(page, gateway.url, "requests?failed=true")
    expect(page.get_by_role("row").nth(1)).to_contain_text("Stream cut")
    page.get_by_label("Request id").fill(f"{line['request_id']} ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Stream cut")
    expect(page.locator(".story")).to_contain_text(
        ["because b ended its stream", "What to do: Send it again."]
    )
    lanes = page.locator(".timeline ol li")
    expect(lanes).to_contain_text(["First attempta/m", "Fallbackb/m"])
    expect(lanes).to_contain_text(["Overloaded", "Stream cut"])
    first, second = (lanes.nth(at).locator(".waiting").bounding_box() for at in range(2))
    assert (
        first["x"] + first["width"]
        <= second["x"] + 5
        < lanes.nth(1).locator(".accent").bounding_box()["x"] + 5
    )
    expect(page.get_by_text(HOSTILE, exact=True)).to_be_visible()
    save_pictures(page, "hostile-request")


def test_spend_is_read_in_the_chart_and_downloaded_as_text(page, gateway, upstream):
    upstream.play(HELLO)
    headers = bearer(issue(gateway, HOSTILE, budget_usd=1)["key"]) | {"x-ssegate-tag": HOSTILE}
    in_history(gateway, ask(gateway, f"a/{HOSTILE}", headers))
    wait_for(lambda: HOSTILE in [row["key"] for row in listed(gateway, "usage", by="key")])
    sign_in(page, gateway.url, "spend")
    expect(page.get_by_role("row").nth(1)).to_contain_text("of $10 a month")
    for by in ("Key", "Tag", "Model"):
        page.get_by_role("link", name=by, exact=True).click()
        expect(page.get_by_role("row").filter(has_text=HOSTILE).first).to_be_visible()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        assert {f"'{HOSTILE}", f"a/{HOSTILE}"} & {row[by.lower()] for row in rows}
    tab_to(page, page.locator(".plot"))
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tip:visible time")).to_contain_text(" 2")
    for view in ("", "spend?by=key", "spend?by=model", "requests", "keys"):
        page.goto(f"{gateway.url}/admin/{view}")
        save_pictures(page, f"hostile-{name_of(view)}")


def test_an_open_page_follows_the_gateway_and_says_when_it_cannot(page, gateway, upstream):
    def soon(selector, words):
        def has_words():
            page.clock.run_for(5000)
            return words in page.locator(selector).inner_text()

        wait_for(has_words)

    page.clock.install()
    with Network(gateway.url) as network:
        sign_in(page, network.url)
        upstream.play(b"{}", status=429, headers={"retry-after": "200"})
        ask(gateway, "eager", bearer(issue(gateway, "eager")["key"]))
        soon("h1", "/busy is resting")
        expect(page.get_by_role("row").filter(has_text="busy").first).to_contain_text(
            "Vendor's rate limit, until"
        )
        network.is_up = False
        soon("#offline", "The gateway does not answer")
        save_pictures(page, "offline")
        network.is_up = True
        soon("#pulse", "Live")
        expect(page.locator("#offline")).to_be_hidden()
        page.context.clear_cookies()
        page.clock.run_for(10_000)
        page.clock.resume()
        expect(page.get_by_label("Admin key")).to_be_visible()


def test_a_page_on_a_neighbouring_port_can_neither_act_nor_frame_it(page, gateway, upstream):
    sign_in(page, gateway.url)
    upstream.play(
        f'<iframe src="{gateway.url}/admin/keys"></iframe>'.encode(), headers={"content-type": "text/html"}
    )
    neighbour = page.context.new_page()
    neighbour.goto(upstream.url)
    neighbour.evaluate(
        "([url, body]) => "
        "fetch(url, {method: 'POST', mode: 'no-cors', credentials: 'include', body}).catch(() => 0)",
        [f"{gateway.url}/admin/api/keys", '{"client": "team", "name": "unasked"}'],
    )
    assert not listed(gateway, "keys", search="unasked")
    assert "Issue a key" not in neighbour.frames[1].content()


def name_of(view):
    return "-".join(filter(None, view.replace("?", "/").replace("=", "/").split("/"))) or "health"


@pytest.mark.parametrize("state", ["empty", "full"])
def test_every_view_fits_its_screen_and_loads_nothing_from_elsewhere(page, request, state):
    gateway, views, asked = request.getfixturevalue(state), {name_of(view): view for view in VIEWS}, []
    page.on("request", lambda each: asked.append(each.url))
    page.goto(f"{gateway.url}/admin/")
    save_pictures(page, "sign-in")
    if state == "full":
        lines = admin(gateway, "GET", "requests", tried="bedrock").json()["data"]
        views["request"] = f"requests/{lines[0]['request_id']}"
        views["key"] = f"keys/{crowd.key_numbered(1).id}"
    sign_in(page, gateway.url)
    for name, view in views.items():
        page.goto(f"{gateway.url}/admin/{view}")
        expect(page.get_by_text("Adding it up")).to_be_hidden()
        expect(page.get_by_role("heading", level=1)).to_have_count(1)
        assert "That did not work" not in page.title()
        save_pictures(page, f"{state}-{name}")
    assert all(url.startswith(f"{gateway.url}/admin/") for url in asked)


def test_the_views_say_so_while_the_store_is_down(page, empty):
    sign_in(page, empty.url)
    away = (file := empty.folder / "ssegate.db").rename(empty.folder / "away.db")
    try:
        for view in ("", "keys"):
            page.goto(f"{empty.url}/admin/{view}")
            expect(page.get_by_role("heading", level=1)).to_have_text("The store does not answer")
            save_pictures(page, f"down-{name_of(view)}")
    finally:
        away.rename(file)
