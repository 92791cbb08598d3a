"""The paper's claims, each as a bound on the ratio of two errors, and whether our runs bear it out."""

import math
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from pdetext_lib.studies.cells import Cell
from pdetext_lib.studies.paper import COMBINED, TABLES, beside_paper
from pdetext_lib.studies.seeds import Spread, ratio_interval

LOWER, ALIKE = (0, 0.95), (0.75, 1.33)
SEEDS = 3  # the paper's too


class Claim(NamedTuple):
    text: str
    table: str
    variant: str
    against: str
    bounds: tuple[float, float] = LOWER
    data: list[str] = COMBINED

    @property
    def needs(self) -> str:
        low, high = self.bounds
        return f"{low} to {high}" if low else f"≤ {high}"

    def allows(self, ratio: float) -> bool:
        return self.bounds[0] <= round(ratio, 9) <= self.bounds[1]

    def verdict(self, ratio: float, low: float, high: float) -> str:
        """From our ratio and its interval."""
        least, most = self.bounds
        if self.bounds == ALIKE:
            if self.allows(low) and self.allows(high):
                return "holds"
            return "does not hold" if high < least or low > most else "undecided"
        if ratio <= most and high < 1:
            return "holds"
        return "reversed" if ratio >= 1 / most and low > 1 else "tie"


CLAIMS = (
    Claim("Sentence embeddings lower the fixed-future error", "fixed_future", "sentence", "no text"),
    Claim("The gain is the text's, not the added weights'", "fixed_future", "sentence", "constant"),
    Claim("An LLM's embeddings lower the fixed-future error", "fixed_future", "llm", "no text"),
    Claim("The LLM beats sentence embeddings on the fixed future", "fixed_future", "llm", "sentence"),
    Claim("Bare token ids do about as well as sentence embeddings", "fixed_future", "tokenizer", "sentence", ALIKE),
    Claim("Sentence embeddings lower the next-step error", "next_step", "sentence", "no text"),
    Claim("The next-step gain is the text's too", "next_step", "sentence", "constant"),
    Claim("Sentence embeddings lower the rollout error", "rollout", "sentence", "no text"),
    Claim("Sentence embeddings beat the LLM on the next step", "next_step", "sentence", "llm"),
    Claim("Transfer lowers the next-step error", "next_step", "sentence + transfer", "sentence"),
    Claim("Text does little for shallow water", "fixed_future", "sentence", "no text", ALIKE, ["shallow_water"]),
    Claim("Coefficients help", "ablation_sentence", "C", "equation"),
    Claim("Boundaries help on heat and Burgers", "ablation_sentence", "B", "equation", LOWER, ["heat", "burgers"]),
    Claim("Boundaries do little on Navier-Stokes", "ablation_sentence", "B", "equation", ALIKE, ["navier_stokes"]),
    Claim("Qualitative text helps on its own", "ablation_sentence", "Q", "equation"),
    Claim("Qualitative text adds little to the coefficients", "ablation_sentence", "CQ", "C", ALIKE),
    Claim("Future work: text helps FNO", "backbones", "FNO, sentence", "FNO, no text"),
    Claim("Future work: text helps DeepONet", "backbones", "DeepONet, sentence", "DeepONet, no text"),
    Claim("Future work: tuning the language model helps", "lora", "lora", "frozen"),
)


def paper_cells(**settings: Any) -> list[Cell]:
    """Every run behind the paper's tables. `settings` are fields such as `steps`.

    One seed of every cell comes first, and then the other seeds of the cells on which a claim rests.
    """
    claimed: list[tuple[str, ...]] = []
    for claim in CLAIMS:
        claimed += product([claim.table], claim.data, [claim.variant, claim.against])
    everything: list[tuple[str, ...]] = []
    for name, table in TABLES.items():
        everything += product([name], table.data, table.variants)
    later = range(1, SEEDS)
    stages = [([0], claimed), ([0], everything), (later, claimed), (later, everything)]
    cells = []
    for seeds, places in stages:
        for seed, (name, data, variant) in product(seeds, places):
            cells.append(TABLES[name].cell(data, variant, **{"seed": seed} | settings))
    return list(dict.fromkeys(cells))


def judge_claims(results: pd.DataFrame | None = None) -> pd.DataFrame:
    """A row for each claim and dataset: the paper's ratio and ours, each with its 95% interval, and a verdict.

    A claim that the paper's own ratio does not bear out on some data is "not judged" there. One that an error is lower
    is a "tie" where the interval includes 1 or the ratio is within 5% of it.
    """
    names = dict.fromkeys(claim.table for claim in CLAIMS)
    tables = {name: beside_paper(name, results).set_index(["data", "variant"]) for name in names}
    rows = []
    for claim in CLAIMS:
        for data in claim.data:
            table = tables[claim.table]
            about = {"claim": claim.text, "ratio": f"{claim.variant} ÷ {claim.against}", "needs": claim.needs}
            judged = _judged(claim, table.loc[data, claim.variant], table.loc[data, claim.against])
            rows.append(about | {"data": data} | judged)
    return pd.DataFrame(rows)


def _judged(claim: Claim, first: pd.Series, second: pd.Series) -> dict[str, Any]:
    paper = first["paper"] / second["paper"]
    paper_low, paper_high = ratio_interval(*(Spread(one["paper"], one["paper_std"], SEEDS) for one in (first, second)))
    if paper_low == paper_high:  # its spreads were rounded to zero
        paper_low = paper_high = math.nan
    ours = first["ours"] / second["ours"]
    low, high = ratio_interval(*(Spread(one["ours"], one["ours_std"], one["seeds"]) for one in (first, second)))
    seeds = int(min(first["seeds"], second["seeds"]))
    if not (math.isnan(paper) or claim.allows(paper)):
        verdict = "not judged"
    elif seeds < 2:
        verdict = "too few seeds" if seeds else "not tested"
    else:
        verdict = "diverged" if math.isnan(low) else claim.verdict(ours, low, high)
    published = {"paper": paper, "paper_low": paper_low, "paper_high": paper_high}
    return published | {"ours": ours, "low": low, "high": high, "seeds": seeds, "verdict": verdict}
