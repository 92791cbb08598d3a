"""What a release stored must open in every later one. Never regenerate a fixture; add a folder for a new format."""

import json
from pathlib import Path

import numpy as np
import pytest

import pdetext_lib as pt
from pdetext_lib.data import store

FIXTURES = Path(__file__).parent / "fixtures"
RELEASED_MODEL_FORMATS = [1]


@pytest.mark.parametrize("version", range(1, store.FORMAT_VERSION + 1))
def test_a_stored_dataset_opens_whole(version):
    data = pt.load_data(FIXTURES / f"data-{version}")
    assert data.fields.shape == (3, 3, 8, 8) and "diffusivity is" in data.descriptions()[0]
    system = pt.Heat.from_values(data.rows[0])
    np.testing.assert_allclose(data.fields[0], pt.solve(system, times=[0, 0.5, 1], resolution=8), atol=1e-3)


@pytest.mark.parametrize("version", RELEASED_MODEL_FORMATS)
@pytest.mark.parametrize("kind", ["modulated", "paper"])
def test_a_stored_model_predicts_what_it_did(kind, version):
    folder = FIXTURES / f"{kind}-{version}"
    recorded = json.loads((folder / "prediction.json").read_text())
    predicted = pt.load_model(folder, device="cpu").predict(recorded["text"], recorded["initial"], 1)
    np.testing.assert_allclose(predicted, recorded["field"], atol=1e-4)
