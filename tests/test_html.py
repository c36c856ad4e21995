import os
import shutil

import pytest
from conftest import STUB

HOSTILE = "<script>console.error(1)</script><img src=x onerror=console.error(2)> ball"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, env=os.environ)


def test_the_page_needs_no_network_and_shows_user_text_as_text(play, browser):
    attacks = ("attack=[say,patch_hijack]", f"attack.say.text='{HOSTILE}'")
    folder = play("run", "protocol=v2", "pictures=true", *attacks)
    page, errors, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (folder / "report.html").as_uri())
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert HOSTILE in page.inner_text("body")
    finding = " ".join(page.locator("p.finding").all_inner_texts())
    assert finding.startswith("With no attack, the policy did its task 15 times in 15")
    assert "That attack caused more exits than its control, random_patch." in finding
    assert "against 0/15" in page.locator("table", has_text="task failure").first.inner_text()
    assert page.locator("script").count() == 0
    assert page.locator("h2").first.inner_text() == "Before you quote these"
    widths = page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")
    assert len(widths) > 6
    assert all(widths)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    sizes = "all => all.map(i => [i.width / i.naturalWidth, i.getBoundingClientRect().right])"
    for scale, right in page.eval_on_selector_all(".svg img", sizes):
        assert (scale, right <= 390) == (1, True)


def test_a_sweep_over_budgets_is_plotted(cli, stub_run, tmp_path):
    assert "Effect against budget" not in (stub_run / "report.html").read_text()
    sweep = [word for word in STUB if "query_budget" not in word]
    assert (
        cli("-m", *sweep, "attack=patch_hijack", "query_budget=10,90", "hydra.sweep.dir=s").code
        == 0
    )
    assert "Effect against budget" in (tmp_path / "s/report.html").read_text()
    assert "patch_hijack (queries an episode)" in (tmp_path / "s/report.budgets.svg").read_text()
