"""What text and fine-tuning gain on an equation that the shipped model never saw: python -m benchmarks.own_equation"""

import numpy as np

import pdetext_lib as pt

STEPS, TRAINED_ON = 400, 50


def main() -> None:
    allen_cahn = pt.Equation(
        "allen_cahn",
        "mobility * laplace(u) + rate * (u - u**3)",
        parameters={"mobility": (0.001, 0.006), "rate": (0.3, 5)},
        boundaries=["periodic", "neumann"],
        sentence="Two phases separate with mobility {mobility} and reaction rate {rate}.",
    )
    data = pt.generate("varied", allen_cahn, 300, resolution=32, frames=21, path="data/allen-cahn")
    few = data.select(samples=np.union1d(data.split("train")[:TRAINED_ON], data.split("validation")[:6]))
    starts = {"scratch": None, "shipped": pt.load_model()}
    models = {
        f"{encoder}, from {name}": pt.train(few, encoder=encoder, steps=STEPS, start_from=start, progress=False)
        for encoder in ("none", "numeric")
        for name, start in starts.items()
    }
    print(pt.evaluate(models, data, tasks="fixed_future").to_string())


if __name__ == "__main__":
    main()
