"""Make the number study's tables in pdetext_lib/results.

python -m benchmarks.number_study encodings     # resumable
python -m benchmarks.number_study speed         # again whenever the shipped model changes
"""

import pandas as pd
import plotly.io
from cyclopts import App

import pdetext_lib as pt
from pdetext_lib.studies import numbers
from pdetext_lib.viz.numbers import plot_speed

app = App(help=__doc__)


@app.command
def encodings() -> None:
    data = pt.generate("paper", "heat", 1000, resolution=32, frames=2, path="data/number-study")
    errors, sweep = numbers.compare_encodings(
        data, seeds=(0, 1, 2), steps=500, sizes={"widths": [24, 48]}, path="runs/number-study"
    )
    save("errors", errors)
    save("sweep", sweep)
    print(numbers.summarise(errors).to_string(float_format="{:.3g}".format))


@app.command
def speed() -> None:
    table = numbers.error_against_time(pt.load_model(device="cpu"))
    save("speed", table)
    plotly.io.defaults.mathjax = None  # which would be fetched from the network
    plot_speed(table).write_image("docs/images/error-against-time.png", width=900)
    print(table.to_string(), numbers.verdicts(table).to_string(), sep="\n\n")


def save(name: str, table: pd.DataFrame) -> None:
    table.to_csv(numbers.RESULTS / f"number_{name}.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    app()
