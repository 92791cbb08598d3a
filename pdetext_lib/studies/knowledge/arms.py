"""The ways of giving a model the text, and training and scoring one of each."""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm.auto import tqdm

from pdetext_lib.data.dataset import Dataset
from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.evaluation import evaluate
from pdetext_lib.problems.problem import Problem
from pdetext_lib.problems.terms import Diffusion
from pdetext_lib.studies.knowledge.cases import TESTS, TRAINING
from pdetext_lib.text.encoders.encoder import Encoder
from pdetext_lib.text.encoders.frozen import Constant, Frozen
from pdetext_lib.text.encoders.whole_problems import LOG, numbers_of
from pdetext_lib.text.reader import read
from pdetext_lib.training.train import train

SIZES = {"widths": [24, 48], "context": 96}
UNIT_SQUARE = (0, 1, 0, 1)
UNREAD = Problem(Diffusion(0.009), domain=UNIT_SQUARE)  # what a model is told if the reader refuses the text
ROUNDING = 0.0051  # texts give two decimals
LOG_ROUNDING = 0.05  # and two digits of the diffusivity


class RandomCode(Frozen):
    """The control that knows no English: a fixed random vector for each word, digit, sign and pair of those."""

    @staticmethod
    def embed(language_model: str, texts: Sequence[str]) -> Tensor:
        vectors = []
        for text in texts:
            tokens = re.findall(r"[a-z]+|\S", text.lower())
            pieces = [*tokens, *map(" ".join, pairwise(tokens))]
            vectors.append(np.mean([_random_vector(piece) for piece in pieces], axis=0))
        return torch.tensor(np.array(vectors), dtype=torch.float32)


ARMS: dict[str, str | type[Encoder]] = {
    "constant text": "constant",
    "shuffled text": "sentence",
    "token ids": "tokenizer",
    "random code": RandomCode,
    "xVal": "xval",
    "sentence model": "sentence",
    "LLM": "llm",
    "LoRA": "lora",
    "reader": "parameters",
    "true parameters": "parameters",
}
CONTROLS = ("constant text", "shuffled text", "true parameters")


def compare(
    cases: Mapping[str, Dataset],
    arms: Sequence[str] = tuple(ARMS),
    seeds: Sequence[int] = (0,),
    *,
    steps: int,
    path: str | Path | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Spread errors: a row for each `arm`, `seed` and `test`, and a column for each sample.

    Under `path`, finished runs are reused and interrupted ones resumed.
    """
    runs = list(product(seeds, [check_choice("arm", arm, ARMS) for arm in arms]))
    if not runs:
        raise PdeTextError("Give at least one arm and one seed.")
    errors = {}
    for seed, arm in tqdm(runs, desc="Runs", disable=not progress):
        folder = None if path is None else Path(path) / f"{arm.replace(' ', '-')}-{seed}"
        options: dict[str, Any] = {"sizes": SIZES, "mixed_precision": False, "progress": False}
        data = _as_given(cases[TRAINING], arm, seed)
        model = train(data, "modulated", ARMS[arm], "fixed_future", steps, seed, folder, **options)
        for test in TESTS:
            scores = evaluate(model, _as_given(cases[test], arm, seed), split="all", per_sample=True, extrapolate=True)
            errors[arm, seed, test] = scores["value"]
    return pd.concat(errors, names=["arm", "seed", "test"]).unstack(sort=False)


def reading_outcomes(cases: Mapping[str, Dataset]) -> pd.DataFrame:
    """How many texts of each set the reader gets right, misreads and refuses."""
    counts = pd.DataFrame(0, pd.Index(cases, name="test"), ["right", "misread", "refused"])
    for name, data in cases.items():
        for text, row in zip(data.descriptions(), data.rows, strict=True):
            problem = _read(text)
            if problem is None:
                counts.loc[name, "refused"] += 1
            else:
                counts.loc[name, "right" if _agree(problem, Problem.from_row(row)) else "misread"] += 1
    return counts


def _as_given(data: Dataset, arm: str, seed: int) -> Dataset:
    """The reader's arm is `numeric`, but for this: a text that is refused is still trained on and scored."""
    if arm == "shuffled text":
        return data.with_captions(np.random.default_rng(seed).permutation(data.descriptions()).tolist())
    if arm == "reader":
        rows = [(_read(text) or UNREAD).to_row() for text in data.descriptions()]
        return replace(data, parameters=pd.DataFrame(rows).assign(equation="transport"))
    return data


@cache
def _read(text: str) -> Problem | None:
    """Its terms and walls. No text states the rectangle, which is always the same."""
    try:
        problem = read(text).problem
    except PdeTextError:
        return None
    return Problem(problem.terms, problem.walls, UNIT_SQUARE) if problem.term(Diffusion) else None


def _agree(first: Problem, second: Problem) -> bool:
    numbers = pd.DataFrame([numbers_of(first), numbers_of(second)]).fillna(0)
    allowed = np.where(numbers.columns.str.startswith(LOG), LOG_ROUNDING, ROUNDING)
    return bool((np.ptp(numbers.to_numpy(), axis=0) <= allowed).all())


@cache
def _random_vector(piece: str) -> np.ndarray:
    return np.random.default_rng(zlib.crc32(piece.encode())).standard_normal(Constant.width)
