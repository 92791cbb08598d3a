"""The explorer in a real JupyterLab, on loopback, in a 1280x720 window. The tests share one kernel, in this order."""

import re
import shutil
from pathlib import Path

import pytest
from firefox import firefox_at
from playwright.sync_api import expect, sync_playwright

from benchmarks.explorer import SHOWS, SOLVED, command, enter, notebook_in_lab, opened

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")

EXPLORER = f"""import sys; sys.path.append({str(Path(__file__).parent)!r})
import pdetext_lib as pt, stand_in; model = stand_in.StandIn(); pt.explore(model)"""
BUSY = """import os, time
while not os.path.exists("go"): time.sleep(0.05)"""
FIGURES = """import numpy as np; from pdetext_lib.viz.maps import explore_maps
display(pt.plot(np.array([[[0, 1, 2, 3, 4]] * 2, [[0, np.nan, np.inf, 1e300, 4]] * 2]), "$x$ <b>diverged</b>"))
explore_maps(pt.generate("paper", "heat", 4, resolution=8, frames=2, progress=False))"""
HEAT = "Heat equation, periodic, diffusivity 0.008"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def address(folder):
    with notebook_in_lab([EXPLORER, BUSY, FIGURES], folder) as address:
        yield address


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        expect.set_options(timeout=120_000)
        yield playwright


@pytest.fixture(scope="module")
def page(playwright, address):
    page = opened(playwright.chromium.launch(executable_path=shutil.which("chromium")), address)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    command(page, "notebook:run-all-cells")
    page.locator(".pdetext-explorer").scroll_into_view_if_needed()
    return page


@pytest.fixture
def idle(page, folder):
    (folder / "go").touch()
    page.get_by_text("| Idle").wait_for()
    return page


def pixels(page):
    return page.locator("[data-key='Read 1 2'] .hm image").get_attribute("href")


def drag(page, number, distance):
    page.locator(".pdetext-number", has_text=number).hover()
    box = page.locator(".pdetext-number", has_text=number).bounding_box()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + distance, box["y"], steps=3)
    page.mouse.up()


def fits_the_window(page):
    explorer, notebook = (page.locator(name).bounding_box() for name in (".pdetext-explorer", ".jp-Notebook"))
    return explorer["height"] <= notebook["height"] and page.locator(".pdetext-explorer").evaluate(
        "box => box.scrollWidth <= box.clientWidth"
    )


def test_run_all_draws_while_later_cells_run_and_a_busy_kernel_marks_the_picture(page, folder):
    page.wait_for_function(SOLVED)
    assert fits_the_window(page)
    page.locator(".pdetext-explorer textarea").fill(HEAT)
    expect(page.get_by_text("If a cell is running, wait for it")).to_be_visible()
    expect(page.locator(".pdetext-line")).to_have_css("filter", "grayscale(1)")
    (folder / "go").touch()
    page.wait_for_function(SHOWS, arg=HEAT)
    expect(page.locator(".pdetext-notice")).to_be_hidden()


def test_type_drag_sweep_copy_and_slide(idle):
    page, box = idle, idle.locator(".pdetext-explorer textarea")
    enter(page, HEAT[:-1] + "1")
    before = pixels(page)
    box.press("Backspace")
    box.press("8")
    page.wait_for_function(SHOWS, arg=HEAT)
    assert pixels(page) != before

    drag(page, "0.008", 60)
    page.wait_for_function(SHOWS, arg=HEAT.replace("0.008", "0.016"))
    page.locator(".pdetext-number").click()
    expect(page.locator(".pdetext-strip .hm image")).to_have_count(5)
    expect(page.locator(".pdetext-strip b")).to_have_text(["0.004", "0.008", "0.016", "0.032", "0.064"])
    assert fits_the_window(page)
    page.locator(".pdetext-strip figure").nth(1).click()
    page.wait_for_function(SHOWS, arg=HEAT)
    page.locator(".pdetext-number").click()
    expect(page.locator(".pdetext-strip")).to_have_count(0)

    page.locator(".noUi-base").click()
    expect(page.get_by_text("Prediction, t = 0.5")).to_be_visible()
    page.get_by_text("Copy Python").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert re.search(rf"text = '{HEAT}'.*time=0\.5", page.evaluate("navigator.clipboard.readText()"), re.S)
    page.get_by_text("Copied").click()


def test_a_typo_greys_its_own_row_and_typed_html_stays_text(idle):
    page, text = idle, r'Heat equation, <i class="a">periodic</i>, diffusivity $\beta = 0.004$'
    enter(page, text)
    expect(page.locator(".pdetext-text")).to_contain_text(text)
    expect(page.locator(".pdetext-report i, .pdetext-report mjx-container")).to_have_count(0)
    page.get_by_text("Pin this text").click()
    expect(page.locator("[data-row=Pinned] .hm image")).to_have_count(4)
    assert fits_the_window(page)
    page.locator(".pdetext-explorer textarea").fill("qwerty")
    expect(page.locator("[data-row=Read] .pdetext-line")).to_have_css("filter", "grayscale(1)")
    expect(page.locator("[data-row=Pinned] .pdetext-line")).to_have_css("filter", "none")
    page.get_by_text("Unpin").click()
    enter(page, HEAT)


def test_a_diverged_plot_and_the_map_are_drawn_and_a_refused_sentence_leaves_the_map(idle):
    page = idle
    page.locator(".jp-Cell").last.scroll_into_view_if_needed()
    expect(page.locator(".annotation-text", has_text="$x$ <b>diverged</b>")).to_be_visible()
    expect(page.locator(".scatterlayer .point")).to_have_count(4)
    page.get_by_placeholder("Type a sentence").fill("heat " * 400)
    page.keyboard.press("Enter")
    expect(page.get_by_text("no place on the map")).to_be_visible()
    expect(page.locator(".scatterlayer .point")).to_have_count(4)


@pytest.mark.skipif(not shutil.which("firefox-esr"), reason="needs firefox-esr on PATH")
def test_firefox_runs_the_cell_again_types_and_drags(idle, address, tmp_path):
    with firefox_at(address.replace("lab/tree", "lab/workspaces/firefox/tree"), tmp_path) as tab:
        tab.wait_for("document.body.innerText.includes('| Idle')")
        tab.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
        tab.wait_for(f"({SOLVED})()")
        tab.evaluate("box = document.querySelector('.pdetext-explorer textarea'); box.focus(); box.select()")
        tab.act("key", *({"type": move, "value": letter} for letter in HEAT for move in ("keyDown", "keyUp")))
        tab.wait_for(f"({SHOWS})({HEAT!r})")
        assert "0.008" in tab.evaluate("document.querySelector('.pdetext-facts math').textContent")
        x, y = (
            tab.evaluate(f"document.querySelector('.pdetext-number').getBoundingClientRect().{a} + 8") for a in "xy"
        )
        press, release = ({"type": move, "button": 0} for move in ("pointerDown", "pointerUp"))
        start, end = ({"type": "pointerMove", "x": round(x) + shift, "y": round(y)} for shift in (0, -60))
        tab.act("pointer", start, press, end, release)
        tab.wait_for(f"({SHOWS})({HEAT.replace('0.008', '0.004')!r})")


def test_after_a_restart_the_picture_is_marked_as_old(idle):
    page = idle
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    page.locator(".pdetext-explorer textarea").fill("Shallow water")
    expect(page.get_by_text("If the kernel was restarted, run")).to_be_visible()
    expect(page.locator(".pdetext-line")).to_have_css("filter", "grayscale(1)")
