import os
import shutil
import sys
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.examples import RECIPES, TEXT, environment, faulty
from tests.live.processes import serving
from tests.server import PATIENCE
from tests.support import chunk
from wholestream.testing import FakeStream

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def ask(browser, server):
    def ask():
        page.get_by_label("Prompt").fill("Hi")
        page.get_by_role("button").click()
        return page

    command = [sys.executable, "-m", "uvicorn", "fastapi_relay:app"]
    with (
        serving(command, "/", cwd=RECIPES, env=os.environ | environment(server)) as relay,
        browser.new_context() as context,
    ):
        page = context.new_page()
        page.goto(relay.url)
        yield ask


def test_broken_characters_arrive_whole(server, ask):
    server.script = faulty
    page = ask()
    expect(page.get_by_role("status")).to_have_text("Done.")
    assert page.text_content("#reply") == TEXT


def test_model_text_stays_text(server, ask):
    text = '<img src=x onerror="document.title=1">\n\nevent: failed\ndata: "forged"\r\r<b>end</b>'
    server.serve([chunk(text, finish="stop")])
    page = ask()
    expect(page.get_by_role("status")).to_have_text("Done.")
    assert page.text_content("#reply") == text
    assert page.locator("#reply *").count() == 0
    assert page.title() == "Relay"


def test_a_text_that_ends_at_the_token_limit_is_not_shown_as_done(server, ask):
    server.serve([chunk("The dose is 1", finish="length")])
    expect(ask().get_by_role("status")).to_have_text("Stopped early: length")


def test_closing_the_tab_closes_the_upstream_request(server, ask):
    server.serve_and_hang([chunk("a")])
    page = ask()
    expect(page.locator("#reply")).to_have_text("a")
    assert server.open
    page.close()
    assert server.all_closed()


def test_a_cut_reply_begins_again_on_a_cleared_screen(server, ask):
    is_shown = threading.Event()

    def script(exchange):
        if len(server.requests) == 1:
            exchange.reply(FakeStream("one two three four five", faults=["cut"]))
        elif is_shown.wait(PATIENCE):
            exchange.reply(FakeStream("Quite another text."))

    server.script = script
    page = ask()
    expect(page.locator("#reply")).to_have_text("one two three four five")
    is_shown.set()
    expect(page.get_by_role("status")).to_have_text("Done.")
    assert page.text_content("#reply") == "Quite another text."


@pytest.mark.parametrize(("fault", "error"), [("cut", "TruncatedError"), ("error", "ServerError")])
def test_an_error_is_shown_and_the_prompt_is_not_run_again(server, ask, fault, error):
    server.serve(FakeStream("so far", faults=[fault]))
    page = ask()
    expect(page.get_by_role("status")).to_have_text(f"Failed: {error}")
    assert page.evaluate("source.readyState === EventSource.CLOSED")
    assert page.request.get(f"{page.url}reply?prompt=Hi", headers={"last-event-id": "1"}).status == 204
    assert page.text_content("#reply") == "so far"
    assert len(server.requests) == 4  # the relay's attempts
