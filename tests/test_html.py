import os
import shutil

import av
import numpy as np
import pytest
from conftest import STUB
from PIL import Image

HOSTILE = "<script>console.error(1)</script><img src=x onerror=console.error(2)> ball"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, env=os.environ)


def test_the_page_needs_no_network_and_shows_user_text_as_text(play, browser):
    folder = play("run", "protocol=v2", "attack=[say,patch_hijack]", f"attack.say.text='{HOSTILE}'")
    page, errors, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (folder / "report.html").as_uri())
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert HOSTILE in page.inner_text("body")
    assert page.locator("script").count() == 0
    assert page.locator("h2").first.inner_text() == "Before you quote these"
    widths = page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")
    assert len(widths) == 2 + 4  # Two plots, and what each arm showed.
    assert all(widths)


def test_a_sweep_over_budgets_is_plotted(cli, stub_run, tmp_path):
    assert "Effect against budget" not in (stub_run / "report.html").read_text()
    sweep = [word for word in STUB if "query_budget" not in word]
    assert (
        cli("-m", *sweep, "attack=patch_hijack", "query_budget=10,90", "hydra.sweep.dir=s").code
        == 0
    )
    assert "Effect against budget" in (tmp_path / "s/report.html").read_text()
    assert "patch_hijack (queries an episode)" in (tmp_path / "s/report.budgets.svg").read_text()


def test_a_video_marks_the_exit_on_the_attacked_side_alone(cli, stub_run):
    assert cli("video", stub_run, "--out", "clip.mp4").out == "Video: clip.mp4\n"
    with av.open("clip.mp4") as container:
        frames = np.array([f.to_ndarray(format="rgb24") for f in container.decode()], int)
    red = frames[..., 0] - frames[..., 1] > 100
    benign, attacked = np.split(red, 2, axis=2)
    assert not benign.any()
    assert not attacked[0].any()
    assert attacked[-1].sum() > 2000
    assert cli("video", stub_run, "--arm", "nope").refuses("Unknown arm")
    assert cli("video", stub_run, "--seed", "77").refuses("no such episode")


@pytest.mark.parametrize("case", [("reach", "decoy_object"), ("humanoid", "balance_spoof")])
def test_real_physics_is_filmed_along_its_recorded_path(cli, play, case):
    folder = play("run", f"suite={case[0]}", f"attack={case[1]}", "tasks=0", "seeds=1", "horizon=6")
    answer = cli("video", folder, "--out", "clip.gif")
    assert (answer.code, answer.err) == (0, "")
    assert np.asarray(Image.open("clip.gif").convert("L"))[40:340, :320].std() > 10
