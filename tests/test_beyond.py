"""FNO, DeepONet and LoRA."""

import sys

import numpy as np
import pytest
import torch

import pdetext_lib as pt
from pdetext_lib.models import BACKBONES
from pdetext_lib.models.backbone import Condition, Layout
from pdetext_lib.text import hub
from pdetext_lib.text.encoders import ENCODERS

MODELS = ["fno", "deeponet"]


@pytest.fixture(scope="module")
def data():
    return pt.generate("paper", "heat", 12, resolution=8, frames=3, progress=False)


def built(model, layout):
    torch.manual_seed(0)
    return BACKBONES[model](layout, **BACKBONES[model].sizes(layout))


@pytest.mark.parametrize("model", MODELS)
def test_text_and_lead_reach_the_output_in_mixed_precision(model):
    backbone, state = built(model, Layout(9, 14, 2, 5, "any_time")), torch.randn(1, 9, 14, 2).expand(3, -1, -1, -1)
    text, lead = torch.randn(3, 5, requires_grad=True), torch.ones(3, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        fields = backbone(state, Condition(text, lead))
    fields.square().sum().backward()
    assert fields.shape == state.shape and fields.dtype == torch.float32
    assert text.grad.all() and lead.grad.all()


@pytest.mark.parametrize("model", MODELS)
def test_no_text_is_the_same_model_without_fusion(model):
    plain, fused = (set(built(model, Layout(8, 8, 1, width, "next_step")).state_dict()) for width in (0, 5))
    assert plain == {name for name in fused if not name.startswith("fusion.")} != fused


def test_fourier_layers_commute_with_shifts():
    fno, field = built("fno", Layout(12, 10, 1, 0, "next_step")), torch.randn(1, 12, 10, 32)
    torch.testing.assert_close(fno.operator(field.roll((3, 1), (1, 2))), fno.operator(field).roll((3, 1), (1, 2)))


@pytest.mark.parametrize(("model", "encoder"), [("fno", "none"), ("deeponet", "lora")])
def test_training_learns_resumes_and_reloads(data, tmp_path, model, encoder):
    def stop(_):
        raise KeyboardInterrupt

    options = {
        "steps": 8,
        "batch_size": 2,
        "detail": "C",
        "learning_rate": 0.02,
        "sizes": {"hidden": 8},
        "progress": False,
    }
    whole = pt.train(data, model, encoder, **options)
    with pytest.raises(KeyboardInterrupt):
        pt.train(data, model, encoder, path=tmp_path, watch=stop, **options)
    pt.train(data, model, encoder, path=tmp_path, **options)
    assert whole.history["validation"].iloc[-1] < whole.history["validation"].iloc[0]
    assert pt.evaluate(pt.load_model(tmp_path), data).equals(pt.evaluate(whole, data))


def test_lora_starts_as_the_sentence_encoder_and_tunes_only_adapters(data):
    shared = hub.load_encoder(hub.MINILM)[1]
    before = {name: value.clone() for name, value in shared.state_dict().items()}
    texts = [*data.descriptions("B")[:3], "Heat."]
    lora = ENCODERS["lora"]({"language_model": hub.MINILM, "width": 384}).train()
    start = lora(lora.prepare(texts))
    np.testing.assert_allclose(start.detach(), ENCODERS["sentence"].embed(hub.MINILM, texts), atol=1e-5)

    start[:, 0].sum().backward()
    torch.optim.SGD(lora.parameters(), lr=1).step()
    assert not torch.allclose(lora(lora.prepare(texts)), start, atol=1e-4)
    assert {name.split(".")[0] for name in lora.state_dict()} == {"adapters", "centre", "spread"}
    assert all(min(weight.shape) == 8 for weight in lora.parameters())
    torch.testing.assert_close(dict(shared.state_dict()), before, rtol=0, atol=0)
    with pytest.raises(pt.PdeTextError, match="limit is 256"):
        lora.prepare(["heat " * 300])


def test_fno_names_its_extra(data, monkeypatch):
    monkeypatch.setitem(sys.modules, "neuralop.layers.fno_block", None)
    with pytest.raises(pt.PdeTextError, match=r"\[fno\]"):
        pt.train(data, "fno", "none", steps=1)
