"""Score the reader on labelled texts: python -m benchmarks.reading tests/wordings/*.jsonl [--failures] [--speed]

tests/wordings/README.md describes the files.
"""

import json
import math
import statistics
import time
from collections import Counter
from pathlib import Path
from typing import Any

import cyclopts
import numpy as np

import pdetext_lib as pt
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.problems.formulas import Formula, Quantity
from pdetext_lib.problems.terms import DiagonalForcing, Term
from pdetext_lib.problems.walls import WALLS
from pdetext_lib.text.reader import Reading, shipped_reader

TOLERANCE = 2e-3  # of each quantity's range
POINTS = (41, 43)  # at which formulas are compared
SCALAR_TERMS = {"velocity": pt.Advection, "burgers": pt.SelfAdvection, "reaction": pt.Reaction}
TIMED_TEXT = (  # 100 words
    "A copper heat spreader, with conductivity 390 W/(m·K), density 8900 kg/m³ and specific heat 385 J/(kg·K), is "
    "60 mm wide and 40 mm high, and has been sitting in the lab at 21 °C all morning. At t = 0 a small heater starts "
    "to deliver 80 kW/m² into the left edge, while a cold plate holds the right edge at 15 °C. The top edge loses heat "
    "by convection to air at 21 °C with h = 60 W/(m²·K), and the bottom edge is insulated. Neglect radiation. "
    "Please find the temperature distribution in the spreader after 12 seconds."
)


def labelled_problem(label: dict[str, Any]) -> pt.Problem:
    terms: list[Term]
    walls: Any = None
    if label["kind"] == "navier_stokes":
        terms = [pt.Viscosity(label["viscosity"]), pt.Forcing(label["forcing"])]
    elif label["kind"] == "shallow_water":
        terms = [pt.Gravity(label["gravity"])]
        walls = pt.Reflecting() if label["walls"] == "reflecting" else None
    else:
        terms = [pt.Diffusion(label["diffusivity"]), pt.Source(label.get("source", 0))]
        terms += [kind(*label[name]) for name, kind in SCALAR_TERMS.items() if name in label]
        walls = {side: WALLS[kind](*values) for side, (kind, *values) in label["walls"].items()}
    return pt.Problem(terms, walls, label["domain"], label["initial"], label["time"])


def sampled(problem: pt.Problem) -> dict[str, np.ndarray]:
    """All that decides the solution, as numbers. Terms that are zero are left out."""

    def at(quantity: Quantity, x: Any, y: Any) -> np.ndarray:
        return quantity(x, y) if isinstance(quantity, Formula) else np.full(np.broadcast(x, y).shape, quantity)

    x, y = problem.domain.axes(POINTS, offset=math.sqrt(2) - 1)
    parts = {"domain": np.array(problem.domain.bounds)}
    scale = problem.to_row()["diffusivity"] if problem.time == "steady" else 1  # only ratios matter then
    if problem.time != "steady":
        parts["time"] = np.array(problem.time)
        parts["initial"] = at(math.inf if problem.initial is None else problem.initial, x[:, None], y)
    for term in problem.terms:
        term = pt.Forcing(term.formula(problem.domain.width)) if isinstance(term, DiagonalForcing) else term
        parts |= {name: at(getattr(term, name), x[:, None], y) / scale for name in term.columns()}
    x0, x1, y0, y1 = problem.domain.bounds
    for (side, wall), place in zip(problem.walls.items(), [(x0, y), (x1, y), (x, y0), (x, y1)], strict=True):
        parts[f"{side} {wall.name}"] = np.array(getattr(wall, "transfer", 1))
        parts[f"{side} value"] = at(wall.value, *place)
    return {
        name: part for name, part in parts.items() if np.abs(part).max() > 1e-14 or ("value" not in name and part.any())
    }


def same_problem(problem: pt.Problem, truth: pt.Problem) -> bool:
    ours, theirs = sampled(problem), sampled(truth)
    scales = {
        name: max(np.ptp(part), 1e-3 * np.abs(part).max()) if np.ptp(part) else np.abs(part).max()
        for name, part in theirs.items()
    }
    return ours.keys() == theirs.keys() and all(
        np.abs(ours[name] - theirs[name]).max() <= TOLERANCE * scales[name] for name in ours
    )


def in_suites(reading: Reading) -> bool:
    family = BUILT_IN.get(reading.values["equation"])
    if family is None or reading.values.get("boundary", family.boundaries[0]) not in family.boundaries:
        return False
    return reading.values.keys() <= {"equation", "boundary", *family.parameters} and reading.time != "steady"


def judge(label: dict[str, Any]) -> tuple[str, str]:
    """The verdict, and what the reader said."""
    truth = {name: value for name, value in label.items() if name not in ("text", "why") and value is not None}
    try:
        reading = shipped_reader().read(label["text"])
        if "kind" in label:
            problem = reading.problem
            right = label["kind"] != "refuse" and same_problem(problem, labelled_problem(label))
        elif not truth and not in_suites(reading):
            return "rightly refused", repr(reading)
        else:
            right = truth.keys() == reading.values.keys() and all(
                value == reading.values[name] if isinstance(value, str) else math.isclose(value, reading.values[name])
                for name, value in truth.items()
            )
    except pt.PdeTextError as error:
        return "rightly refused" if "why" in label else "refused", str(error)
    return "right" if right else "misread", repr(reading)


def milliseconds() -> float:
    """The median CPU time of a warm reader. Each text ends in another word, so that no result is remembered."""
    times = []
    for word in ["Thanks", "Cheers", "Please", "Regards", "Best", "Bye", "Done", "Over", "Ciao", "Okay", "Right"]:
        start = time.process_time()
        pt.read(f"{TIMED_TEXT} {word}.")
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times)


def main(*paths: Path, failures: bool = False, speed: bool = False) -> None:
    """
    Parameters
    ----------
    failures: Print each failure. For development files only.
    speed: Also time the reading of 100 words.
    """
    for path in paths:
        labels = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
        verdicts = [judge(label) for label in labels]
        counts = Counter(verdict for verdict, _ in verdicts)
        print(
            f"{path.name}: {len(labels)} texts;", ", ".join(f"{count} {name}" for name, count in counts.most_common())
        )
        for label, (verdict, said) in zip(labels, verdicts, strict=True):
            if failures and verdict in ("refused", "misread"):
                print(f"  {verdict}: {label['text']!r}\n    {said}")
    if speed:
        print(f"100 words: {milliseconds():.0f} ms of CPU time")


if __name__ == "__main__":
    cyclopts.run(main)
