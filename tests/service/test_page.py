"""The page in a real browser, against the real server."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from browsers import browser  # noqa: F401
from served_shop import HOSTILE, rankings, shop, write_shop
from servers import PATIENCE, Server

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.xdist_group("service-page")
TOKEN = "all-of-it-0123456789"
QUERY_TOKEN = "only-asking-0123456789"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    *_, options = write_shop(folder)
    with Server(*options, "--token", TOKEN, "--query-token", QUERY_TOKEN, folder=folder) as server:
        server.client.headers["Authorization"] = f"Bearer {TOKEN}"
        yield server


@pytest.fixture
def visit(browser):  # noqa: F811
    """Opens the page. It must load nothing from elsewhere, and run nothing of the users'."""
    expect.set_options(timeout=1000 * PATIENCE)
    pages = []
    faults = []

    def open_page(server, screen, token=None):
        page = browser.new_page()
        page.set_default_timeout(1000 * PATIENCE)
        page.on("request", lambda sent: sent.url.startswith(server.url) or faults.append(sent.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "status of 4" in said.text or faults.append(said.text))
        page.goto(f"{server.url}#{screen}")
        if token:
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        assert page.locator("img").count() == 0 and page.evaluate("window.hacked") is None
        page.close()
    assert not faults


def press(page, name):
    """Click a button, and wait until its work is done."""
    page.get_by_role("button", name=name, exact=True).first.click()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def order(page):
    expect(page.locator("#order li").first).to_be_visible()
    return page.locator("#order .handle span").all_inner_texts()


def answers_of(server, judge):
    with zipfile.ZipFile(io.BytesIO(server.client.get("/export").content)) as files:
        rows = pd.read_csv(files.open("feedback.csv"), dtype={"case": str})
    lists = rows[rows["judge"] == judge].groupby("list")
    return [dict(zip(own["case"], own["utility"], strict=True)) for _, own in lists]


def test_try_shows_the_best_cases_and_why(server, visit):
    page = visit(server, "try", QUERY_TOKEN)
    page.get_by_label("colour").fill(HOSTILE)
    page.get_by_label("mass (kg)").fill("heavy")
    press(page, "Find")
    assert "mass: 'heavy' is not a number" in page.inner_text("#problem")
    page.get_by_label("mass (kg)").fill("2500 g")
    press(page, "Find")
    found = server.ask("POST /retrieve", {"query": {"colour": HOSTILE, "mass": 2.5}, "k": 5})
    assert page.locator("#found h3 span").all_inner_texts() == [r["case"] for r in found["results"]]
    assert "2.5 kg" in page.inner_text("#found") and HOSTILE in page.inner_text("#found")
    assert not page.is_visible("text=Review")


def test_two_people_teach_at_once(server, visit):
    ada, bo = (visit(server, "teach", QUERY_TOKEN) for _ in range(2))
    for page, name in ((ada, "Ada"), (bo, HOSTILE)):
        page.locator("#who").get_by_label("Your name").fill(name)
        press(page, "Start")
    assert ada.inner_text("#asked") != bo.inner_text("#asked")

    a, b, c, d, e = order(ada)
    for key in ("ArrowDown", "ArrowDown", "="):
        ada.keyboard.press(key)
    with ada.expect_response("**/questions"):
        ada.keyboard.press("Enter")
    v, w, x, y, z = order(bo)
    bo.locator("#order li").last.drag_to(bo.locator("#asked"), steps=8)
    press(bo, "Save order")
    assert answers_of(server, "Ada") == [{b: 0, c: -1, a: -1, d: -2, e: -3}]
    assert answers_of(server, HOSTILE) == [{z: 0, v: -1, w: -2, x: -3, y: -4}]
    assert "2 answers so far, 1 of them yours" in bo.inner_text("#progress")

    skipped = order(ada)
    press(ada, "Skip")
    press(ada, "Undo")
    assert order(ada) == skipped
    press(ada, "Undo")
    assert order(ada) == [b, c, a, d, e] and answers_of(server, "Ada") == []

    request = ada.inner_text("#asked")
    press(ada, "None fits")
    assert ada.inner_text("#asked") == request and not set(order(ada)) & {a, b, c, d, e}
    ada.get_by_label("Task").select_option("pair")
    press(ada, "Different")
    rejected, pair = answers_of(server, "Ada")
    assert set(rejected) == {a, b, c, d, e} and list(pair.values()) == [0]


def test_the_expert_learns_corrects_and_restores(server, visit):
    server.ask("POST /feedback/batch", {"feedback": rankings(shop(), 32, seed=0)})
    page = visit(server, "review", TOKEN)
    expect(page.locator("#measure .card")).to_have_count(5)
    press(page, "Learn from the answers")
    expect(page.locator("#proposal")).to_contain_text("It is better, by more than chance")
    assert server.ask("GET /measures")["live"] == 1
    press(page, "Put it live")

    colour = page.locator("#measure .card", has=page.locator("h3 span:text-is('colour')"))
    colour.locator("tr:has(th[scope=row][title=red]) td.correctable").first.click()
    case = page.locator("[name=place] option:checked").inner_text().partition(", when red")[0]
    page.get_by_label("The score").fill("0.9")
    page.get_by_label("A guess").check()
    press(page, "Show what would change")
    assert page.locator("#proposal .pair .heat").count() == 2
    assert "estimates" not in str(server.ask("GET /measures/2")["knowledge"])
    press(page, "Put it live")
    estimate = {"query": "red", "case": case, "similarity": 0.9, "confidence": 0.5}
    assert server.ask("GET /measures/3")["knowledge"]["attributes"]["colour"]["estimates"] == [
        estimate
    ]

    page.locator("#measure svg").first.click()
    assert "price" in page.inner_text("#correction-title")
    press(page, "Cancel")
    page.locator("#history li").last.get_by_role("button").click()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    press(page, "Put it live")
    assert server.ask("POST /retrieve", {"query": {"price": 1}})["measure"] == 1


def test_seventy_attributes_fit_a_desk_and_a_phone(visit, tmp_path):
    numbers = np.random.default_rng(0).random((30, 70))
    pd.DataFrame(numbers).add_prefix("a_rather_long_name_").to_csv(tmp_path / "c.csv", index=False)
    with Server("--store", "s.db", "--cases", "c.csv", folder=tmp_path) as server:
        page = visit(server, "try")

        def assert_fits(selector, count):
            expect(page.locator(selector)).to_have_count(count)
            for width in (1280, 360):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width

        expect(page.locator(".inputs input")).to_have_count(70)
        press(page, "Use an example")
        assert_fits("#found li", 5)
        press(page, "Teach with this request")
        page.locator("#who").get_by_label("Your name").fill("Ada")
        press(page, "Start")
        assert_fits("#side-by-side tbody tr", 70)
        page.click("text=Review")
        assert_fits("#measure .corrections", 70)
