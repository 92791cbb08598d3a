"""The paper's claims, each as a bound on the ratio of two errors, and whether our runs bear it out."""

from typing import NamedTuple

import pandas as pd

from pdetext_lib.studies.paper import COMBINED, beside_paper

LOWER, ALIKE = (0, 0.95), (0.75, 1.33)


class Claim(NamedTuple):
    text: str
    table: str
    variant: str
    against: str
    bounds: tuple[float, float] = LOWER
    data: list[str] = COMBINED


CLAIMS = (
    Claim("Sentence embeddings lower the fixed-future error", "fixed_future", "sentence", "no text"),
    Claim("The gain is the text's, not the added weights'", "fixed_future", "sentence", "constant"),
    Claim("An LLM's embeddings lower the fixed-future error", "fixed_future", "llm", "no text"),
    Claim("The LLM is the better of the two there", "fixed_future", "llm", "sentence"),
    Claim("Bare token ids do about as well", "fixed_future", "tokenizer", "sentence", ALIKE),
    Claim("Sentence embeddings lower the next-step error", "next_step", "sentence", "no text"),
    Claim("That gain too is the text's", "next_step", "sentence", "constant"),
    Claim("Sentence embeddings lower the rollout error", "rollout", "sentence", "no text"),
    Claim("They beat the LLM on the next step", "next_step", "sentence", "llm"),
    Claim("Transfer lowers their next-step error", "next_step", "sentence + transfer", "sentence"),
    Claim("Text does little for shallow water", "fixed_future", "sentence", "no text", ALIKE, ["shallow_water"]),
    Claim("Coefficients help", "ablation_sentence", "C", "equation"),
    Claim("Boundaries help on heat and Burgers", "ablation_sentence", "B", "equation", LOWER, ["heat", "burgers"]),
    Claim("They do not on Navier-Stokes", "ablation_sentence", "B", "equation", ALIKE, ["navier_stokes"]),
    Claim("Qualitative text helps on its own", "ablation_sentence", "Q", "equation"),
    Claim("It adds little to the coefficients", "ablation_sentence", "CQ", "C", ALIKE),
    Claim("Future work: text helps FNO", "backbones", "fno, sentence", "fno, no text"),
    Claim("Future work: text helps DeepONet", "backbones", "deeponet, sentence", "deeponet, no text"),
    Claim("Future work: tuning the language model helps", "lora", "lora", "frozen"),
)


def judge_claims(results: pd.DataFrame | None = None) -> pd.DataFrame:
    """A row for each claim and dataset: the paper's ratio, ours, the fewest seeds behind ours, and a verdict."""
    names = dict.fromkeys(claim.table for claim in CLAIMS)
    tables, rows = {name: beside_paper(name, results).set_index(["data", "variant"]) for name in names}, []
    for claim in CLAIMS:
        for data in claim.data:
            first, second = (tables[claim.table].loc[data, variant] for variant in (claim.variant, claim.against))
            paper, ours = (first[source] / second[source] for source in ("paper", "ours"))
            seeds, (low, high) = int(min(first["seeds"], second["seeds"])), claim.bounds
            verdict = "not tested" if not seeds else "holds" if low <= ours <= high else "does not hold"
            rows.append([claim.text, data, paper, ours, seeds, verdict])
    return pd.DataFrame(rows, columns=["claim", "data", "paper", "ours", "seeds", "verdict"])
