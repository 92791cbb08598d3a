"""Make the tables of the study of a language model's knowledge, in pdetext_lib/results.

python -m benchmarks.knowledge                                  # every arm and seed; resumable
python -m benchmarks.knowledge --arms reader --seeds 0 1 2      # some runs, whose stored rows are replaced
"""

from typing import Annotated

import pandas as pd
from cyclopts import Parameter, run

from pdetext_lib.studies import knowledge
from pdetext_lib.studies.knowledge.verdicts import file_of

SAMPLES, STEPS = 300, 300
SEVERAL = Parameter(consume_multiple=True)


def main(
    *,
    arms: Annotated[tuple[str, ...], SEVERAL] = tuple(knowledge.ARMS),
    seeds: Annotated[tuple[int, ...], SEVERAL] = (0, 1, 2),
) -> None:
    """Train and score each arm with each seed."""
    cases = knowledge.make_cases(SAMPLES, "data/knowledge")
    for seed in seeds:
        for arm in arms:
            errors = knowledge.compare(cases, [arm], [seed], steps=STEPS, path="runs/knowledge", progress=False)
            print(arm, seed, errors.mean(axis="columns").round(3).tolist(), flush=True)
            store(errors)
    if "reader" in arms:
        knowledge.reading_outcomes(cases).to_csv(file_of("readings"))
    print(knowledge.summarise(knowledge.published()).round(3).to_string(index=False))


def store(errors: pd.DataFrame) -> None:
    if file_of("errors").exists():
        earlier = knowledge.published().drop(errors.index, errors="ignore")
        errors = pd.concat([earlier, errors.rename(columns=str)])
    order = [(arm, seed) for arm in knowledge.ARMS for seed in sorted(errors.index.unique("seed"))]
    places = [order.index((arm, seed)) for arm, seed, _ in errors.index]
    errors.iloc[pd.Index(places).argsort(kind="stable")].to_csv(file_of("errors"), float_format="%.3g")


if __name__ == "__main__":
    run(main)
