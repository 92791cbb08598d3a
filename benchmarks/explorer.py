"""Time the explorer in JupyterLab under Chromium, from the last key to the painted picture.

python -m benchmarks.explorer [--trials 10] [--screenshot]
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
from collections.abc import Iterator, Sequence
from pathlib import Path

import cyclopts
import nbformat
import numpy as np
from PIL import Image
from playwright.sync_api import Browser, Page, sync_playwright

SCREENSHOT = Path(__file__).parents[1] / "docs" / "images" / "explorer.png"
KEY_MILLISECONDS = 120
# Each trial types new digits at the end, so that no picture comes from the cache.
OPENINGS = {
    "heat": "Heat equation, edges held at 0.05, diffusivity 0.00",
    "burgers": "Burgers' equation, periodic, advection (0.8, -0.5), diffusivity 0.00",
    "navier_stokes": "Navier-Stokes with viscosity 1e-5 and forcing amplitude 0.0",
    "shallow_water": "Shallow water with gravity 0.9",
    "whole problem": "A plate 2 by 1 starts at 90. The bottom is insulated and the other sides are held at 20. "
    "Run until t = 1.5. The diffusivity is 0.0",
}
SHOWS = """text => document.querySelector(".pdetext-canvas[data-status=current] [data-row=Read]")?.dataset.text === text
    && document.querySelector(".pdetext-slot[data-key='Read 1 2'] .hm image")"""
SOLVED = """() => document.querySelector(".pdetext-canvas[data-status=current] [data-key='Read 1 3'] .hm image")"""
STOPWATCH = f"""text => {{
    let key;
    document.addEventListener("keydown", event => key = event.timeStamp, true);
    window.latency = new Promise(done => {{
        const look = () => ({SHOWS})(text)
            ? setTimeout(() => done(performance.now() - key))  // runs once this frame is painted
            : performance.now() - key > 5000 ? done(NaN) : requestAnimationFrame(look);
        look();
    }});
}}"""
PLAYED = """seconds => new Promise(done => {
    const times = [];
    const plot = document.querySelector(".pdetext-slot[data-key='Read 1 2'] .js-plotly-plot");
    plot.on("plotly_afterplot", () => times.push(performance.now()));
    setTimeout(() => done(times), 1000 * seconds);
})"""


@contextlib.contextmanager
def notebook_in_lab(cells: Sequence[str], folder: Path) -> Iterator[str]:
    """The address of a notebook, in a private JupyterLab on loopback that fetches no news or updates."""
    token = secrets.token_hex()
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel)
    nbformat.write(notebook, folder / "explorer.ipynb")
    settings = folder / "lab" / "user-settings" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')  # or a prompt hides a corner
    places = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(places, str(folder)) | {"JUPYTER_TOKEN": token}
    options = ["--ip=127.0.0.1", "--port=0", "--no-browser", "--allow-root", "--log-level=WARN"]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True"]
    options.append("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate")
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=folder, env=environment)
    try:
        yield f"{_address(server, folder)}lab/tree/explorer.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


def _address(server: subprocess.Popen, folder: Path) -> str:
    while server.poll() is None:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return json.loads((folder / f"jpserver-{server.pid}.json").read_text())["url"]
        time.sleep(0.1)
    raise RuntimeError("JupyterLab stopped before it served anything.")


def opened(browser: Browser, address: str) -> Page:
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(120_000)
    page.goto(address)
    page.get_by_text("| Idle").wait_for()
    return page


def command(page: Page, name: str) -> None:
    """Start one of JupyterLab's commands, as its menu would."""
    page.evaluate("name => void jupyterapp.commands.execute(name)", name)


def enter(page: Page, text: str) -> None:
    page.locator(".pdetext-explorer textarea").fill(text)
    page.wait_for_function(SHOWS, arg=text)


def latency(page: Page, opening: str, digits: str) -> float:
    """The solver is at work on an earlier value when the typing starts."""
    enter(page, opening + digits[:2])
    page.wait_for_timeout(300)
    page.evaluate(STOPWATCH, opening + digits)
    page.keyboard.type(digits[2:], delay=KEY_MILLISECONDS)
    return page.evaluate("window.latency")


def photograph(page: Page) -> None:
    """The first example, with a sweep of its diffusivity."""
    page.set_viewport_size({"width": 1400, "height": 1000})
    page.locator(".pdetext-number.pdetext-equation").first.click()
    page.locator(".pdetext-strip .hm image").nth(4).wait_for()
    page.mouse.move(0, 0)
    image = Image.open(io.BytesIO(page.locator(".pdetext-explorer").screenshot()))
    image.convert("RGB").save(SCREENSHOT, optimize=True)


def main(trials: int = 10, screenshot: bool = False) -> None:
    """`screenshot` writes docs/images/explorer.png, and times nothing."""
    with (
        tempfile.TemporaryDirectory() as folder,
        notebook_in_lab(["import pdetext_lib as pt\npt.explore()"], Path(folder)) as address,
        sync_playwright() as playwright,
    ):
        page = opened(playwright.chromium.launch(executable_path=shutil.which("chromium")), address)
        command(page, "notebook:run-all-cells")
        page.wait_for_function(SOLVED)
        if screenshot:
            photograph(page)
            return
        print(f"Last key to painted picture, ms ({trials} trials; cores: {os.process_cpu_count()})")
        for name, opening in OPENINGS.items():
            times = [latency(page, opening, f"{20 + trial}375") for trial in range(trials)]
            print(f"{name:<17} median {np.median(times):4.0f}   slowest {max(times):4.0f}")
        page.locator(".widget-play button").first.click()
        page.wait_for_timeout(5000)
        gaps = np.diff(page.evaluate(PLAYED, 3))
        print(f"Playing, ms between pictures: median {np.median(gaps):.0f}, longest {gaps.max():.0f}")


if __name__ == "__main__":
    cyclopts.run(main)
