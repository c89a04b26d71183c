"""What a person does on a page."""

import re

import pytest
from playwright.sync_api import expect

MODEL_PAGE = re.compile(r"/models/(\w+)")


def choose_file(picker, name, content):
    picker.set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})


def drop_file(page, name, content):
    page.locator(".drop").evaluate(
        """(zone, [name, text]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([text], name));
            zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [name, content.decode()],
    )


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def control(within, name):
    return within.get_by_label(name, exact=True)


def trained(page, api):
    button(page, "Train").click()
    page.wait_for_url(MODEL_PAGE)
    return api.get(f"/models/{MODEL_PAGE.search(page.url)[1]}")


def tab_to(page, locator):
    expect(locator).to_be_attached()
    for _ in range(60):
        page.keyboard.press("Tab")
        if locator.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"the Tab key does not reach {locator}")


def assert_fits_the_window(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
