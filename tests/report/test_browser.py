import numpy as np
import pandas as pd
import pytest
from browsers import browser  # noqa: F401
from report_examples import HOSTILE, KNOWLEDGE, every_kind, hostile_table

from simlearn import Feedback, Measure, MeasureLearner, write_report


@pytest.fixture
def opened(browser, tmp_path):  # noqa: F811
    """Open page.html. It must ask for nothing else, and the browser must have no complaint."""
    page, requests, complaints = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))

    def open_page():
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield open_page
    assert requests == [(tmp_path / "page.html").as_uri()] and not complaints
    page.close()


def assert_text_stays_text(page):
    assert page.locator("script, img").count() == 0 and page.evaluate("window.hacked") is None
    assert {HOSTILE[0], HOSTILE[2]} == set(page.locator(".card h3 span").all_inner_texts())
    titles = page.locator("th[scope=col]").evaluate_all("cells => cells.map(cell => cell.title)")
    assert sorted(titles) == sorted(HOSTILE)


def test_users_text_stays_text_in_every_section(opened, tmp_path):
    cases = hostile_table()
    feedback = Feedback.from_rankings(dict.fromkeys(cases.index[:4], cases.index[10:15]))
    knowledge = {"weights": {"order": [list(cases.columns)]}}
    learner = MeasureLearner(knowledge, generations=8, random_state=0).fit(cases, feedback)
    write_report(learner, tmp_path / "page.html", cases, feedback, folds=2, title=HOSTILE[1])
    page = opened()
    assert_text_stays_text(page)
    assert page.title() == page.inner_text("h1") == HOSTILE[1]
    assert page.locator("section").count() == 5
    assert page.inner_text("#contradictions td") in cases.index


def test_a_notebooks_measure_is_escaped_and_styles_only_itself(opened, tmp_path):
    fragment = Measure.default(hostile_table())._repr_html_()
    outside = '<table class="heat"><tr><td id="other">1</td></tr></table>'
    (tmp_path / "page.html").write_text(f"<meta charset=utf-8>{outside}{fragment}", "utf-8")
    page = opened()
    assert_text_stays_text(page)
    assert page.evaluate("getComputedStyle(document.getElementById('other')).fontSize") == "16px"


def test_seventy_attributes_are_all_drawn_and_fit_a_desk_and_a_phone(opened, tmp_path):
    numbers = pd.DataFrame(np.random.default_rng(0).random((120, 59))).add_prefix("long_name_" * 5)
    cases = every_kind().join(numbers).assign(part=[f"part {n}" for n in range(120)])
    write_report(Measure.default(cases, KNOWLEDGE), tmp_path / "page.html", cases, n_examples=1)
    page = opened()
    assert page.locator(".card").count() == 70 and page.locator(".card .line").count() == 67
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.click("#weights a:text-is('colour')")
    page.click(".card:target summary")
    assert page.inner_text(".card:target h3 span") == "colour"
    assert page.locator(".card:target details td").first.is_visible()
