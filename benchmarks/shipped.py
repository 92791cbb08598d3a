"""Train the shipped model, or its counterpart on the paper's 800 trajectories an equation, and score it.

python -m benchmarks.shipped train [--restricted]     # resumable
python -m benchmarks.shipped install                  # copy the finished run into the package
python -m benchmarks.shipped score [--restricted]
"""

import shutil
from pathlib import Path

import pandas as pd
from cyclopts import App

import pdetext_lib as pt
from pdetext_lib.surrogate.model import CONFIG, SAMPLES, WEIGHTS
from pdetext_lib.surrogate.storage import SHIPPED

app = App(help=__doc__)
RUN, RESTRICTED_RUN = Path("runs/shipped"), Path("runs/restricted")
MIX = {"heat": 0.17, "burgers": 0.36, "navier_stokes": 0.3, "shallow_water": 0.17}


def paper_suite() -> pt.Dataset:
    return pt.generate("paper", samples=1000, path="data/paper-suite")


def varied_suite() -> pt.Dataset:
    diffusive = pt.generate("varied", ["heat", "burgers"], 2000, path="data/varied-diffusive")
    return pt.concat(
        [diffusive, pt.generate("varied", ["navier_stokes", "shallow_water"], 600, path="data/varied-flows")]
    )


@app.command
def train(*, restricted: bool = False) -> None:
    if restricted:
        model = pt.train(paper_suite(), steps=7000, mix=MIX, path=RESTRICTED_RUN)
    else:
        data = pt.concat([paper_suite(), varied_suite()])
        model = pt.train(data, steps=24_000, batch_size=32, learning_rate=2.5e-3, augment=True, mix=MIX, path=RUN)
    print(model.history.to_string(), model.notes["strides"])


@app.command
def install() -> None:
    if not pt.load_model(RUN).notes.get("finished"):
        raise SystemExit(f"{RUN} is unfinished. Run train again.")
    for name in (CONFIG, WEIGHTS, SAMPLES):
        shutil.copyfile(RUN / name, SHIPPED / name)


@app.command
def score(*, restricted: bool = False) -> None:
    """Errors on the test split, from text alone: its first 100 trajectories of each equation."""
    model = pt.load_model(RESTRICTED_RUN if restricted else None)
    suites = {"paper": paper_suite()} | ({} if restricted else {"varied": varied_suite()})
    print(pd.concat({name: pt.evaluate(model, data, samples=100) for name, data in suites.items()}).to_string())
    if not restricted:
        curves = pt.rollout_errors(model, suites["varied"], steps=100, samples=30)
        print(curves[curves["step"].isin([10, 40, 100])].to_string())


if __name__ == "__main__":
    app()
