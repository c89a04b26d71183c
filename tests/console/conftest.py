import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.calls import Api

PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def browser(missing):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        missing("Chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def open_console(browser):
    """Opens a page. A script error, a breach of the policy or an outside request fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(PATIENCE_MS)
    faults = []

    def on_message(message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    def open_page(server, path="/"):
        own = server.url, "blob:"
        page = context.new_page()
        page.on("console", on_message)
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.on("response", lambda reply: reply.status < 500 or faults.append(reply.url))
        page.goto(server.url + path)
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def api(sqlite_server):
    return Api(sqlite_server)
