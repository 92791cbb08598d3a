"""What a release stored must open in every later one. Never regenerate a fixture; add a folder for a new format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import pdetext_lib as pt

FIXTURES = Path(__file__).parent / "fixtures"
FORMATS = [1, 2]


@pytest.mark.parametrize("version", FORMATS)
def test_a_stored_dataset_opens_whole(version):
    data = pt.load_data(FIXTURES / f"data-{version}")
    assert data.fields.shape == (3, 3, 8, 8) and "diffusivity is" in data.descriptions()[0]
    system = pt.Problem.from_row(data.rows[0])
    np.testing.assert_allclose(data.fields[0], pt.solve(system, times=[0, 0.5, 1], resolution=8), atol=1e-3)


@pytest.mark.parametrize("version", FORMATS)
@pytest.mark.parametrize("kind", ["modulated", "paper"])
def test_a_stored_model_predicts_what_it_did(kind, version):
    folder = FIXTURES / f"{kind}-{version}"
    recorded = json.loads((folder / "prediction.json").read_text())
    predicted = pt.load_model(folder, device="cpu").predict(recorded["text"], recorded["initial"], 1)
    np.testing.assert_allclose(predicted, recorded["field"], atol=1e-4)
    np.testing.assert_allclose(predicted.error_bound, recorded.get("error_bound", np.nan), rtol=0.01)


def test_the_suites_are_what_format_1_stored(tmp_path):
    settings = {"suite": "varied", "samples": 1, "seed": 5, "resolution": 16, "frames": 3, "progress": False}
    copy = shutil.copytree(FIXTURES / "suite-1", tmp_path / "store")
    old, new = pt.generate(**settings, path=copy), pt.generate(**settings)
    assert (copy / ".zattrs").read_bytes() == (FIXTURES / "suite-1" / ".zattrs").read_bytes()
    assert old.rows == new.rows and np.array_equal(old.times, new.times)
    gap = np.linalg.norm(new.fields - old.fields, axis=(2, 3)) / np.linalg.norm(old.fields, axis=(2, 3))
    assert gap.max() < 5e-3


def test_a_stored_own_equation_keeps_its_words_and_domain():
    data = pt.load_data(FIXTURES / "own-1")
    assert data.descriptions() == json.loads((FIXTURES / "own-1.json").read_text())
    assert (data.x[0], data.times[0, -1]) == (0.125, 3)
