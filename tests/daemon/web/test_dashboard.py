import os
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.daemon.pipeline import TOPRECS
from tests.daemon.web.site import FILMS, MARKUP, Site
from tests.tools import missing_tool

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        missing_tool("no chromium on PATH; install it, or name it in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A page that must end with no script error, and no request to anywhere but loopback."""
    page, faults, requested = browser.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: requested.append(request.url))
    yield page
    page.context.close()
    assert not faults
    assert all(url.startswith("http://127.0.0.1:") for url in requested)


def test_a_users_list_shows_titles_and_reasons_and_follows_the_stream(page):
    with Site(demo=False) as site:
        page.goto(site.feed(FILMS).url)
        expect(page.locator("#size")).to_have_text("5 users · 5 items · 10 ratings")
        page.get_by_label("User id").fill("ann")
        page.get_by_role("button", name="Look up").click()
        first = page.locator("#list li").first
        expect(first).to_contain_text("Beta Moon")
        expect(first).to_contain_text("Because of Alpha Moon (100%)")
        expect(page.locator("#ratings .name")).to_have_text(["Alpha Moon"])
        expect(page.locator(".stars")).to_have_count(0)

        site.feed([{"user": "ann", "item": "b", "rating": 4, "timestamp": 200}])
        expect(page.locator("#ratings .name")).to_have_text(["Beta Moon", "Alpha Moon"])
        expect(first).not_to_have_attribute("data-item", "b")
        page.get_by_label("Category").fill("Rural")
        page.keyboard.press("Enter")
        expect(page.locator("#list .name")).to_have_text(["Delta Farm", "Echo Farm"])
    expect(page.locator("#state")).to_have_text("No answer from the daemon")


def test_an_item_is_found_by_title_and_shows_its_neighbours(page, site):
    page.goto(site.feed(FILMS).url)
    expect(page.locator("#histogram .bar")).to_have_count(40)
    expect(page.locator("#histogram .fitted")).to_have_count(1)
    page.get_by_label("Title or item id").fill("echo")
    page.keyboard.press("Enter")
    expect(page.locator("#items .name")).to_have_text(["Echo Farm"])
    page.locator("#items .name").click()
    expect(page.locator("#subject")).to_contain_text("Rural · 1 rating")
    expect(page.locator("#items .name")).to_have_text(["Delta Farm"])


@pytest.mark.parametrize("width", [1280, 360])
def test_markup_stays_text_and_long_text_fits_the_screen(page, site, width):
    long = {"type": "item", "item": "b", "title": "W" * 400, "categories": [MARKUP]}
    site.feed([*FILMS, long, {"user": "x", "item": "a", "event": "<b>" + "x" * 200}])
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{site.url}#user=ann&item=a")
    for panel in ("#list", "#items"):
        expect(page.locator(f"{panel} [data-item=c] .name")).to_have_text(MARKUP)
    expect(page.locator("#letter-list")).to_contain_text("<b>xxx")
    expect(page.locator("main img, main li b b")).to_have_count(0)
    assert page.evaluate("() => window.injected") is None
    assert page.evaluate("() => document.documentElement.scrollWidth") <= width


def test_a_token_is_asked_for_and_then_used(page):
    with Site(environment={"TOPRECS_API_TOKEN": "correct-horse"}) as site:
        page.goto(site.feed(FILMS).url)
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#sign-in")).to_contain_text("That is not the token.")
        page.get_by_label("Token").fill("correct-horse")
        page.keyboard.press("Enter")
        expect(page.locator("#items .name").first).to_have_text("Alpha Moon")
        assert "horse" not in page.url


def test_in_the_demo_a_visitor_rates_a_film_and_their_list_changes(page):
    command = [*TOPRECS, "demo", "--no-browser", "--set", "api.port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as demo:
        try:
            said = ""
            while "events" not in said:
                said += (line := demo.stderr.readline())
                assert line, said
            page.goto(re.search(r"Dashboard: (\S+)", said)[1])
            expect(page.locator("#source")).to_contain_text("Simulated")
            expect(page.locator("#list-heading")).to_contain_text("No ratings yet")
            expect(page.locator("#events_per_second strong")).not_to_have_text("0")
            expect(page.locator("#histogram .threshold")).to_have_count(1)

            film = page.locator("#items li").first
            title = film.locator(".name").inner_text()
            film.get_by_label("Rate 5").click()
            expect(page.locator("#list li").first).to_contain_text(f"Because of {title}")
            page.locator("#ratings").get_by_label("Delete the rating").click()
            expect(page.locator("#list-heading")).to_contain_text("No ratings yet")
            demo.terminate()
            assert demo.wait(30) == 0
        finally:
            demo.kill()
