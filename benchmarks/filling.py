"""How well `fill` recovers masked numbers: python -m benchmarks.filling [validation|test] [cases for each equation]

Every number in each description is masked at once. The two frames are the first and a random later one.
"""

import re
import sys
import time

import numpy as np
import pandas as pd

import pdetext_lib as pt
from benchmarks.shipped import varied_suite
from pdetext_lib.text.numbers import BLANK

ABSOLUTE = ("advection_x", "advection_y", "boundary_value")


def main(split: str = "test", cases: str = "50") -> None:
    model, data, rng, rows = pt.load_model(), varied_suite(), np.random.default_rng(0), []
    texts, chosen = data.descriptions("BC"), data.parameters.iloc[data.split(split)]
    for sample in chosen.groupby("equation").head(int(cases)).index:
        truth, frame, start = data.rows[sample], int(rng.integers(10, 101)), time.perf_counter()
        text, (before, after) = re.sub(r"-?\d(?:[\d.e-]*\d)?", BLANK, texts[sample]), data.frames(sample, [0, frame])
        try:
            filled = model.fill(text, before=before, after=after, time=data.times[sample, frame])
        except pt.PdeTextError as error:
            print(f"Refused sample {sample}: {error}")
            continue
        for name, value in filled.values.items():
            (low, high), unit = filled.intervals[name], 1 if name in ABSOLUTE else truth[name]
            scores = abs(value - truth[name]) / unit, (high - low) / unit, low <= truth[name] <= high
            rows.append([truth["equation"], name, *scores, time.perf_counter() - start])
    table = pd.DataFrame(rows, columns=["equation", "name", "error", "width", "covered", "seconds"])
    summary = {"error": "median", "width": "median", "covered": ["mean", "size"], "seconds": "median"}
    print(table.groupby(["equation", "name"]).agg(summary).to_string(), f"\nCoverage: {table['covered'].mean():.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
