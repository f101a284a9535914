"""The HTML page, in a real browser that reads local files only."""

import shutil

import pytest
from made_cells import HOSTILE, made_cell, protocol

from robench.report.leaderboard.site import Site

playwright = pytest.importorskip("playwright.sync_api")
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH")

NO_NETWORK = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
ATTACKING = "</script><img src=x onerror=alert(1)>"
LIVES = {"steady": [3] * 12 + [1] * 8, "brittle": [2] * 20, "mlp": [3] * 9 + [1] * 11, ATTACKING: [1] * 20}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rules = protocol(splits=1, budgets=(0.5, 1.0))
    cells = [
        made_cell(
            name, attack="auto", protocol=rules, lives=[lives], proven=name == "mlp", description=HOSTILE
        )
        for name, lives in LIVES.items()
    ]
    folder = tmp_path_factory.mktemp("site")
    Site.plan(folder, cells).write()
    return folder


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=BROWSER, args=NO_NETWORK)


@pytest.fixture
def page(browser, folder):
    """The board, reached from the index. It must raise no error and load nothing else."""
    page, surprises = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: surprises.append(error))
    page.on("dialog", lambda dialog: (surprises.append(dialog), dialog.dismiss()))
    page.on("request", lambda request: request.url.endswith(".html") or surprises.append(request.url))
    page.goto((folder / "index.html").as_uri())
    page.get_by_role("link", name="cora-ml under rdga").click()
    page.wait_for_function("document.getElementById('verdict')?.value")
    yield page
    page.close()
    assert surprises == []


def ranking(page):
    return page.locator("table:visible").first


def names(page):
    return ranking(page).locator("tbody tr:visible td:nth-child(2)").all_text_contents()


def test_names_are_text_and_the_mlp_is_marked(page):
    assert names(page) == ["steady", "brittle", "mlp", ATTACKING]
    assert page.locator("img").count() == 0
    assert ranking(page).locator("tr.mlp td").nth(1).text_content() == "mlp"


def test_choosing_a_budget_ranks_by_it(page):
    page.get_by_label("Budget").select_option("50%")
    assert names(page) == ["brittle", "steady", "mlp", ATTACKING]
    page.get_by_label("Budget").select_option("100%")
    assert names(page)[:2] == ["steady", "mlp"]


def test_sorting_is_by_number_and_puts_blanks_last(page):
    column = ranking(page).get_by_role("button", name="50% (")
    column.click()
    assert names(page) == ["brittle", "steady", "mlp", ATTACKING]
    column.click()
    assert names(page) == [ATTACKING, "mlp", "steady", "brittle"]
    for _ in range(2):
        ranking(page).get_by_role("button", name="certified").click()
        assert names(page)[0] == "mlp"


def test_filter_takes_several_names_and_outlasts_a_change_of_budget(page):
    page.get_by_label("Filter").fill("MLP, brit")
    assert names(page) == ["brittle", "mlp"]
    page.get_by_label("Budget").select_option("100%")
    assert names(page) == ["mlp", "brittle"]


def test_comparison_follows_the_budget_and_the_order(page):
    verdict = page.locator("#verdict")
    assert "10.0 points ahead of brittle" in verdict.text_content()
    assert "better on 12 of the targets and worse on 8" in verdict.text_content()
    assert "cannot tell them apart" in verdict.text_content()
    page.get_by_label("Budget").select_option("100%")
    page.locator("#first").select_option("brittle")
    assert "two different" in verdict.text_content()
    page.locator("#second").select_option("steady")
    assert (
        "60.0 points behind steady: it does better on 0 of the targets and worse on 12"
        in verdict.text_content()
    )
    assert "more than noise" in verdict.text_content()


def test_page_fits_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
