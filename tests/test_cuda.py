import numpy as np
import pytest
import torch

import pdetext_lib as pt
from pdetext_lib.models.backbone import Layout
from pdetext_lib.models.fno import Fno
from pdetext_lib.text import hub
from pdetext_lib.text.encoders import ENCODERS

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
