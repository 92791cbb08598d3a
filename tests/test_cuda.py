import numpy as np
import pytest
import torch

import pdetext_lib as pt
from pdetext_lib.models.backbone import Layout
from pdetext_lib.models.fno import Fno
from pdetext_lib.text import hub
from pdetext_lib.text.encoders import ENCODERS
from pdetext_lib.training import loop

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_generation_matches_the_cpu():
    on_gpu, on_cpu = (pt.generate("varied", samples=2, frames=5, device=d, progress=False) for d in ("cuda", "cpu"))
    np.testing.assert_allclose(on_gpu.fields, on_cpu.fields, atol=2e-3)


@pytest.mark.parametrize(("model", "encoder"), [("modulated", "numeric"), ("modulated", "xval"), ("paper", "sentence")])
def test_a_model_trained_on_the_gpu_predicts_alike_on_the_cpu(small_heat, tmp_path, model, encoder):
    trained = pt.train(small_heat, model, encoder, steps=40, path=tmp_path, progress=False)
    assert trained.network.device.type == "cuda"
    assert trained.history["validation"].min() < trained.history["validation"][0]
    on_cpu = pt.evaluate(pt.load_model(tmp_path, device="cpu"), small_heat)
    np.testing.assert_allclose(pt.evaluate(trained, small_heat)["value"], on_cpu["value"], rtol=0.05)


def test_language_model_vectors_match_the_cpu():
    text = pt.describe(pt.Heat(0.004))
    states = hub.load_network(hub.SMOLLM)(**hub.load_tokenizer(hub.SMOLLM)(text, return_tensors="pt")).last_hidden_state
    torch.testing.assert_close(ENCODERS["llm"].embed(hub.SMOLLM, [text]), states.mean(1), atol=1e-3, rtol=0)


def test_fno_matches_the_cpu():
    fno = Fno(Layout(64, 64, 1, 0, "fixed_future"), depth=2, hidden=8, modes=16, heads=2)
    field = torch.randn(64, 64, 64, 8)
    expected = fno.operator(field)
    torch.testing.assert_close(fno.cuda().operator(field.cuda()).cpu(), expected, atol=1e-2, rtol=0)


@pytest.mark.parametrize("model", ["paper", "modulated", "deeponet", "fno"])
@pytest.mark.filterwarnings("error:A step could not be recorded")
def test_replayed_steps_match_plain_ones(small_heat, monkeypatch, model):
    settings = {"steps": 30, "batch_size": 4, "mixed_precision": False, "progress": False}
    replayed = pt.train(small_heat, model, "parameters", **settings).history
    monkeypatch.setattr(loop, "REPLAYED_STEPS", 1)
    plain = pt.train(small_heat, model, "parameters", **settings).history
    np.testing.assert_allclose(replayed[["train", "validation"]], plain[["train", "validation"]], rtol=0.02)


def test_a_replayed_run_resumes(small_heat, tmp_path):
    def interrupt(history):
        raise KeyboardInterrupt

    settings = {"steps": 30, "batch_size": 4, "mixed_precision": False, "progress": False}
    with pytest.raises(KeyboardInterrupt):
        pt.train(small_heat, "paper", "none", path=tmp_path, watch=interrupt, **settings)
    resumed = pt.train(small_heat, "paper", "none", path=tmp_path, **settings).history
    straight = pt.train(small_heat, "paper", "none", **settings).history
    np.testing.assert_allclose(resumed["validation"], straight["validation"], rtol=0.01)


def test_runs_that_share_the_gpu_score_as_they_do_alone(small_heat, tmp_path):
    cells = pt.grid("heat", encoder=["none", "parameters"], seed=[0, 1], steps=30, batch_size=4)
    alone = pt.Study(cells, {"heat": small_heat}, tmp_path / "alone").run(progress=False)
    together = pt.Study(cells, {"heat": small_heat}, tmp_path / "together").run(at_once=4, progress=False)
    np.testing.assert_allclose(together["value"], alone["value"], rtol=0.03, equal_nan=False)
