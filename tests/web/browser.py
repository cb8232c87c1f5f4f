"""The Chromium on the PATH, driven by Playwright, and what a person does in the Control UI."""

import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

from tests.web.served import TOKEN

OFFLINE = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
BROWSER = [pytest.mark.browser, pytest.mark.asyncio(loop_scope="session")]
"""A test module's `pytestmark`. The tests share one browser, and so one event loop."""


@asynccontextmanager
async def chromium():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        raise FileNotFoundError("Install Chromium, and put it on the PATH.")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=OFFLINE)
        yield browser
        await browser.close()


async def enter(page, api, token=TOKEN, at=None):
    """Sign in, wait until events arrive, and go to an address such as `attention`."""
    async with page.expect_response("**/api/events*"):
        await page.goto(f"{api.url}/#token={token}")
    if at:
        await go(page, at)


async def go(page, address):
    await page.evaluate("(address) => (location.hash = `#/${address}`)", address)


def chat_of(name, channel="memory"):
    return f"chats?session=agent:main:{channel}:direct:{name}"


def box(page):
    return page.get_by_role("textbox", name="Message")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True).first


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


async def write(page, text):
    await box(page).fill(text)
    await page.keyboard.press("Enter")
    await expect(box(page)).to_have_value("")
