"""Time the explorer in JupyterLab under Chromium, from the last key to the painted picture.

python benchmarks/explorer.py [--trials 10] [--screenshot]
"""

import contextlib
import io
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cyclopts
import nbformat
import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright

SCREENSHOT = Path(__file__).parents[1] / "docs" / "images" / "explorer.png"
KEY_MILLISECONDS = 120
# Each trial types new digits at the end, so that no picture comes from the cache.
OPENINGS = {
    "heat": "Heat equation, edges held at 0.05, diffusivity 0.00",
    "burgers": "Burgers' equation, periodic, advection (0.8, -0.5), diffusivity 0.00",
    "navier_stokes": "Navier-Stokes with viscosity 1e-5 and forcing amplitude 0.0",
    "shallow_water": "Shallow water with gravity 0.9",
}
SHOWS = """text => document.querySelector(".pdetext-report")?.textContent.includes(`Read: ${text}→`)
    && document.querySelector(".pdetext-canvas").dataset.status == "current" """
SOLVED = """() => document.querySelector(".pdetext-canvas[data-status=current]")?.textContent.includes("relative L2")"""
STOPWATCH = f"""text => {{
    let key;
    document.addEventListener("keydown", event => key = event.timeStamp, true);
    window.latency = new Promise(done => {{
        const look = () => ({SHOWS})(text)
            ? setTimeout(() => done(performance.now() - key))  // runs once this frame is painted
            : requestAnimationFrame(look);
        look();
    }});
}}"""
PLAYED = """seconds => new Promise(done => {
    const times = [];
    document.querySelector(".js-plotly-plot").on("plotly_afterplot", () => times.push(performance.now()));
    setTimeout(() => done(times), 1000 * seconds);
})"""


@contextlib.contextmanager
def notebook_in_lab(code: str) -> Iterator[Page]:
    """A one-cell notebook, open in a private JupyterLab on loopback that fetches no news or updates."""
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder, token = Path(name), secrets.token_hex()
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        cells = [nbformat.v4.new_code_cell(code)]
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), folder / "explorer.ipynb")
        places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
        environment = os.environ | dict.fromkeys(places, name) | {"JUPYTER_TOKEN": token}
        options = ["--ip=127.0.0.1", "--port=0", "--no-browser", "--allow-root", "--log-level=WARN"]
        offline = ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
        offline.append("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate")
        server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *options, *offline], cwd=folder, env=environment)
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1400, "height": 1200})
            page.set_default_timeout(120_000)
            page.goto(f"{_address(server, folder)}lab/tree/explorer.ipynb?token={token}")
            page.get_by_text("| Idle").wait_for()
            yield page
        finally:
            server.terminate()
            server.wait()


def _address(server: subprocess.Popen, folder: Path) -> str:
    while server.poll() is None:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return json.loads((folder / f"jpserver-{server.pid}.json").read_text())["url"]
        time.sleep(0.1)
    raise RuntimeError("JupyterLab stopped before it served anything.")


def run_cell(page: Page) -> None:
    page.locator(".jp-Cell .cm-content").first.click()
    page.keyboard.press("Control+Enter")


def enter(page: Page, text: str) -> None:
    page.locator(".widget-textarea textarea").fill(text)
    page.wait_for_function(SHOWS, arg=text)


def latency(page: Page, opening: str, digits: str) -> float:
    """The solver is at work on an earlier value when the typing starts."""
    enter(page, opening + digits[:2])
    page.wait_for_timeout(300)
    page.evaluate(STOPWATCH, opening + digits)
    page.keyboard.type(digits[2:], delay=KEY_MILLISECONDS)
    return page.evaluate("window.latency")


def photograph(page: Page) -> None:
    page.get_by_label("Initial state").select_option("Random 4")
    enter(page, "Burgers' equation with periodic walls, advection (0.8, -0.5), diffusivity 2e-3")
    page.wait_for_function(SOLVED)
    page.wait_for_timeout(3000)
    image = Image.open(io.BytesIO(page.locator(".jp-OutputArea-output .widget-vbox").screenshot()))
    SCREENSHOT.parent.mkdir(exist_ok=True)
    image.convert("RGB").save(SCREENSHOT, optimize=True)


def main(trials: int = 10, screenshot: bool = False, model: Path | None = None) -> None:
    """`screenshot` also writes docs/images/explorer.png. `model` is a run's folder, in place of the shipped model."""
    folder = model and str(model.resolve())
    with notebook_in_lab(f"import pdetext_lib as pt\npt.explore(pt.load_model({folder!r}))") as page:
        run_cell(page)
        page.wait_for_function(SOLVED)
        print(f"Last key to painted picture, ms ({trials} trials; cores: {len(os.sched_getaffinity(0))}; target: 100)")
        for equation, opening in OPENINGS.items():
            times = [latency(page, opening, f"{20 + trial}375") for trial in range(trials)]
            print(f"{equation:<15} median {np.median(times):4.0f}   slowest {max(times):4.0f}")
        page.wait_for_function(SOLVED)
        page.wait_for_timeout(3000)
        page.locator(".widget-play button").first.click()
        gaps = np.diff(page.evaluate(PLAYED, 3))
        page.locator(".widget-play button").first.click()
        print(f"Playing, ms between pictures: median {np.median(gaps):.0f}, longest {gaps.max():.0f}")
        if screenshot:
            page.locator(".noUi-base").click(position={"x": 500, "y": 2})
            photograph(page)


if __name__ == "__main__":
    cyclopts.run(main)
