"""How well `fill` recovers one masked number of a held-out problem: python -m benchmarks.filling [cases a kind]"""

import sys
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

import pdetext_lib as pt
from benchmarks.cases import SETS, Name, case, truth
from benchmarks.shipped import TRUTHS
from pdetext_lib.problems.formulas import written
from pdetext_lib.text.numbers import BLANK

MARK = 0.123457  # stands in the description where the blank will


def masked(problem: pt.Problem, rng: np.random.Generator) -> tuple[str, float, str]:
    """One of the problem's numbers, its value, and the description with a blank for it."""
    row = problem.to_row()
    setting = ("x0", "x1", "y0", "y1", "duration")
    name = str(rng.choice([key for key, value in row.items() if isinstance(value, float) and key not in setting]))
    return name, row[name], pt.describe(pt.Problem.from_row(row | {name: MARK})).replace(written(MARK), BLANK)


def trials(cases: int) -> Iterator[dict[str, object]]:
    model, rng = pt.load_model(), np.random.default_rng(0)
    for kind in (kind for kind in SETS["held out"] if kind != "steady"):
        for name in (Name("held out", kind, number) for number in range(cases)):
            if (frames := truth(name, TRUTHS)) is None:
                continue
            problem = case(name).problem
            column, value, text = masked(problem, rng)
            about = {
                "number": column.split("_")[-1] if column.endswith(("value", "transfer")) else column.split("_")[0]
            }
            started = time.process_time()
            try:
                filled = model.fill(text, before=frames[0], after=frames[1], time=problem.time)
            except pt.PdeTextError as error:
                print(f"Refused {column} of {name}: {error}")
                yield about | {"answered": False}
                continue
            low, high = filled.intervals[column]
            sizes = {"error": abs(filled.values[column] - value), "width": high - low}
            relative = {key: size / abs(value) if value else np.nan for key, size in sizes.items()}
            seconds = time.process_time() - started
            yield about | relative | {"answered": True, "holds": float(low <= value <= high), "seconds": seconds}


def main(cases: str = "20") -> None:
    table = pd.DataFrame(trials(int(cases)))
    summary = {"answered": ["size", "mean"], "error": "median", "width": "median", "holds": "mean", "seconds": "median"}
    print(pd.concat([table, table.assign(number="all")]).groupby("number").agg(summary).round(4).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
