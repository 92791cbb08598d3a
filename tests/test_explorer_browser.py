"""The explorer in a real JupyterLab, on loopback."""

import shutil

import pytest
from playwright.sync_api import expect

from benchmarks.explorer import SHOWS, SOLVED, notebook_in_lab, run_cell

CELL = """import numpy as np, pdetext_lib as pt
display(pt.plot(np.array([[[0, 1, 2, 3, 4]] * 2, [[0, np.nan, np.inf, 1e300, 4]] * 2]), "$x$ <b>diverged</b>"))
pt.explore()"""
PIXELS = "document.querySelector('.pdetext-canvas .hm image').getAttribute('href')"


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_type_slide_and_run_again():
    with notebook_in_lab(CELL) as page:
        expect.set_options(timeout=120_000)
        box, canvas = page.locator(".widget-textarea textarea"), page.locator(".pdetext-canvas")
        run_cell(page)
        page.wait_for_function(SOLVED)
        expect(page.locator(".annotation-text", has_text="$x$ <b>diverged</b>")).to_be_visible()
        expect(page.locator(".hm image")).to_have_count(4)

        before, text = page.evaluate(PIXELS), "Heat equation, periodic, diffusivity 0.009"
        box.fill(text[:-5])
        box.press_sequentially(text[-5:], delay=30)
        page.wait_for_function(SHOWS, arg=text)
        expect(page.locator("mark.pdetext-number")).to_have_text("0.009")
        typed = page.evaluate(PIXELS)
        assert typed != before

        page.locator(".noUi-base").click()
        expect(canvas).to_contain_text("Prediction, t = 0.5")
        assert page.evaluate(PIXELS) != typed

        box.fill("Heat equation, periodic, diffusivity 0.9")
        expect(page.locator(".pdetext-error")).to_contain_text("outside the trained range")
        expect(canvas).to_have_attribute("data-status", "stale")

        box.fill(r"Heat equation, <i>periodic</i>, diffusivity $\beta = 0.004$")
        expect(page.locator(".pdetext-report")).to_contain_text(r"<i>periodic</i>, diffusivity $\beta = 0.004$")
        expect(page.locator(".pdetext-report i, .pdetext-report mjx-container")).to_have_count(0)

        run_cell(page)
        expect(page.locator(".jp-InputPrompt")).to_have_text("[2]:")
        page.wait_for_function(SOLVED)
        box.fill(text)
        page.wait_for_function(SHOWS, arg=text)
        expect(canvas.locator(".hm image").first).to_be_visible()
        page.locator(".widget-play button").first.click()
        expect(canvas).not_to_contain_text("Prediction, t = 1")
