"""How long a user waits for the shipped model."""

import itertools
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import pdetext_lib as pt
from benchmarks.timing import compare, seconds
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.equations.burgers import BURGERS

TEXT = "Heat equation, periodic, diffusivity 0.004"
SHORT = {
    "heat": TEXT,
    "burgers": "Burgers, periodic, diffusivity 0.002, advection (0.8, -0.4)",
    "navier_stokes": "Navier-Stokes, viscosity 1e-5, forcing amplitude 0.05",
    "shallow_water": "Shallow water with gravity 1.2",
}


def prediction() -> None:
    model, rng = pt.load_model(), np.random.default_rng(11)
    for name, kind in BUILT_IN.items():
        system = kind.problem(kind.draw(rng))
        text, start = pt.describe(system), pt.solve(system, kind.draw_initial(system, rng, "varied"), times=[0])[0]
        solving = seconds(partial(pt.solve, system, start, times=[system.duration]), 3)
        compare(
            f"Known wording to last field, {name}", seconds(partial(model.predict, text, start), 21), "solve", solving
        )
        for length, wording in (("short", SHORT[name]), ("full", text)):
            unseen = (wording + " " * count for count in itertools.count(1))
            waited = seconds(lambda unseen=unseen, start=start: model.predict(next(unseen), start), 21)  # type: ignore[misc]
            print(f"New {length} wording: {waited:.3g} s")
    texts = [pt.describe(BURGERS.problem(BURGERS.draw(rng))) for _ in range(100)]
    print(f"100 texts: {seconds(partial(model.predict, texts), 3):.3g} s")
    print(f"101 times: {seconds(partial(model.predict, texts[0], time=np.linspace(0, 1, 101)), 3):.3g} s")


def start_up() -> None:
    def python(*arguments: str) -> float:
        return seconds(partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True), 3)

    for module in ("torch", "pdetext_lib"):
        print(f"import {module}: {python('-c', f'import {module}'):.3g} s")
    print(f"First prediction: {python('-c', f'import pdetext_lib as pt; pt.load_model().predict({TEXT!r})'):.3g} s")

    def command() -> None:
        with tempfile.TemporaryDirectory() as folder:
            words = [str(Path(sys.executable).with_name("pdetext")), "predict", TEXT, f"{folder}/u.nc"]
            subprocess.run(words, check=True, capture_output=True)

    print(f"pdetext predict: {seconds(command, 1):.3g} s")
