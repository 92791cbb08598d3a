"""Machines unlike this one: no network, no compiler, a GPU, a broken package."""

import os
import shutil
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
from torch._inductor.exc import GPUTooOldForTriton, TritonMissing
from transformers import AutoModel

import pdetext_lib as pt
from pdetext_lib.errors import require
from pdetext_lib.models.fno import HermitianInverse
from pdetext_lib.numerics.device import compiled
from pdetext_lib.text import hub
from pdetext_lib.text.encoders import ENCODERS, frozen

CPU = torch.device("cpu")


@pytest.fixture
def dead_hub(monkeypatch):
    """The hub's address leads to a port that hangs up. Gives the list of its callers."""
    hub.load_encoder(hub.MINILM)
    hub.load_sentence_model(hub.MINILM, CPU)
    callers = []
    with socketserver.TCPServer(("127.0.0.1", 0), lambda request, caller, server: callers.append(caller)) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_address[1]}")
        yield callers
        server.shutdown()


@pytest.fixture
def snapshot():
    hub.load_sentence_model(hub.MINILM, CPU)
    config = huggingface_hub.try_to_load_from_cache(hub.MINILM, "config.json", revision=hub.revision("minilm"))
    return Path(config).parent


def test_only_what_the_cache_lacks_asks_the_hub_and_only_once(dead_hub, snapshot, tmp_path):
    for name, lacking in (("whole", ""), ("no-pooling", "modules.json"), ("no-weights", "model.safetensors")):
        model = tmp_path / f"models--local--{name}"
        shutil.copytree(snapshot, model / "snapshots" / snapshot.name, ignore=shutil.ignore_patterns(lacking))
        (model / "refs").mkdir()
        (model / "refs" / "main").write_text(snapshot.name)
    script = """
import pytest
import pdetext_lib as pt
from pdetext_lib.text import hub
hub.load_encoder("local/whole")
hub.load_sentence_model("local/whole", "cpu")
for name in ("minilm", "local/absent", "local/no-pooling", "local/no-weights"):
    with pytest.raises(pt.PdeTextError, match="needs the network"):
        hub.load_sentence_model(name, "cpu")
"""
    settings = {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)
    assert len(dead_hub) == 4


def test_a_change_deep_in_a_local_model_is_noticed(snapshot, tmp_path):
    folder = str(shutil.copytree(snapshot, tmp_path / "model"))
    text = "Heat spreads."
    by_mean = ENCODERS["sentence"].embed(folder, [text])
    pooling = tmp_path / "model" / "1_Pooling" / "config.json"
    pooling.write_text('{"word_embedding_dimension": 384, "pooling_mode": "cls"}')
    states = AutoModel.from_pretrained(folder)(**hub.load_tokenizer(folder)(text, return_tensors="pt"))
    by_first_token = torch.nn.functional.normalize(states.last_hidden_state[:, 0])
    torch.testing.assert_close(ENCODERS["sentence"].embed(folder, [text]), by_first_token)
    assert not torch.allclose(by_mean, by_first_token, atol=1e-3)


@pytest.mark.parametrize("encoder", ["sentence", "llm"])
def test_language_models_stay_on_the_cpu_when_told(small_heat, tmp_path, monkeypatch, encoder):
    monkeypatch.setenv("PDETEXT_CACHE", str(tmp_path / "cache"))
    devices = []

    def vectors(name, texts):
        with monkeypatch.context() as patch:
            patch.setattr(torch.cuda, "is_available", lambda: True)
            devices.append(frozen.choose_device())
        return torch.randn(len(texts), 4)

    monkeypatch.setattr(frozen, {"sentence": "_sentence_vectors", "llm": "_mean_hidden_states"}[encoder], vectors)
    pt.train(small_heat, encoder=encoder, steps=1, batch_size=2, device="cpu", path=tmp_path / "run", progress=False)
    pt.load_model(tmp_path / "run", device="cpu").network.encoder.prepare(["Unseen text."])
    assert len(devices) >= 2 and set(devices) == {CPU}


@pytest.mark.parametrize("error", [TritonMissing(None), GPUTooOldForTriton.__new__(GPUTooOldForTriton)])
def test_a_gpu_without_triton_runs_uncompiled(monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(torch, "compile", lambda function: fail)
    assert compiled(torch.square)(torch.tensor(3)) == 9


def test_a_cpu_without_a_compiler_runs_uncompiled(tmp_path):
    script = """
import torch
from pdetext_lib.numerics.device import compiled
x = torch.tensor([3.0, 4.0], requires_grad=True)
compiled(lambda x: (x * x).sum())(x).backward()
assert x.grad.tolist() == [6, 8]
"""
    settings = {"CXX": str(tmp_path / "absent"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | settings, check=True)


@pytest.mark.parametrize("size", [6, 7])
def test_the_fno_hands_on_only_hermitian_spectra(monkeypatch, size):
    spectrum = torch.randn(2, 8, size // 2 + 1, dtype=torch.cfloat)
    irfft = torch.fft.irfft
    handed = []
    monkeypatch.setattr(torch.fft, "irfft", lambda rows, *rest: handed.append(rows) or irfft(rows, *rest))
    with HermitianInverse():
        field = torch.fft.irfftn(spectrum, s=[8, size], dim=[-2, -1], norm="forward")
    np.testing.assert_allclose(field, np.fft.irfft2(spectrum.numpy(), (8, size), norm="forward"), atol=1e-4)
    torch.testing.assert_close(handed[0], torch.fft.rfft(field, norm="forward"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "not installed"),
        ("import its_absent_helper", "installed but fails.*its_absent_helper"),
        ("from os import removed", "installed but fails.*removed"),
        ("raise OSError('no libfoo')", "installed but fails.*no libfoo"),
    ],
)
def test_a_missing_package_is_told_from_a_broken_one(tmp_path, monkeypatch, source, message):
    if source:
        (tmp_path / "optional_package.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(pt.PdeTextError, match=message):
        require("optional_package", "all")
