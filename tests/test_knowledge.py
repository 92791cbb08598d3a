"""The study of a language model's knowledge: what its tests hold out, and that its intervals mean what they say."""

import numpy as np
import pandas as pd
import pytest

from pdetext_lib.studies import knowledge
from pdetext_lib.studies.knowledge.wordings import SEEN, UNSEEN


def test_each_test_is_new_in_one_way_only(tmp_path):
    cases = knowledge.make_cases(3, tmp_path, progress=False)
    seen_openings = tuple(sentence.partition("{")[0] for sentence in (wording.diffusion for wording in SEEN))
    for name, data in cases.items():
        for row, text in zip(data.rows, data.descriptions(), strict=True):
            kinds = {row.get(side) for side in ("left", "right", "bottom", "top")}
            assert ({"periodic", "dirichlet"} <= kinds) == (name == "unseen mix of walls")
            assert ("velocity_x" in row and "linear" in row) == (name == "unseen pair of terms")
            assert any(opening in text for opening in seen_openings) == (name != "unseen wording")
        assert name == "training" or not set(data.fingerprints) & set(cases["training"].fingerprints)
    assert cases["seen"].fingerprints == cases["unseen wording"].fingerprints


def test_a_wording_states_every_term_and_wall():
    row = {"diffusivity": 0.00812, "velocity_x": 0.2149, "velocity_y": 0.0, "linear": -0.5}
    row |= {"left": "dirichlet", "right": "neumann", "bottom": "dirichlet", "top": "dirichlet"}
    assert UNSEEN[1].describe(row) == (
        "Keep the left, bottom and top at zero degrees. Make the right adiabatic. The plate's thermal diffusivity "
        "equals 0.0081. Uniform convection moves heat at (0.21, 0). The temperature falls exponentially, at rate 0.5."
    )


def test_intervals_cover_a_known_ratio():
    """Each trial draws new seeds and samples. The arms share how hard each sample is."""
    rng, trials = np.random.default_rng(0), 300
    hardness = rng.lognormal(0, 0.5, (1, 1, trials, 60))
    luck = rng.lognormal(0, 0.05, (2, 3, trials, 1)) * rng.lognormal(0, 0.3, (2, 1, trials, 60))
    values = hardness * luck * np.array([1, 0.7]).reshape(2, 1, 1, 1)
    index = pd.MultiIndex.from_product([["old", "new"], range(3), range(trials)], names=["arm", "seed", "test"])
    errors = pd.DataFrame(values.reshape(-1, 60), index)
    table = knowledge.ratios(errors, "old")
    assert ((table["low"] < 0.7) & (table["high"] > 0.7)).mean() == pytest.approx(0.96, abs=0.035)
    assert (table["verdict"] == "better").mean() > 0.9
    assert set(knowledge.ratios(errors.xs(0, level="seed", drop_level=False), "old")["verdict"]) == {"untested"}
