"""Descriptions, the frozen encoders and their cache."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from huggingface_hub import try_to_load_from_cache

import pdetext_lib as pt
from pdetext_lib.equations import BUILT_IN
from pdetext_lib.text import hub
from pdetext_lib.text.cache import cached
from pdetext_lib.text.encoders import ENCODERS
from pdetext_lib.text.numbers import find_numbers

TEXTS = [pt.describe(pt.Heat(0.004)), pt.describe(pt.Burgers(0.002, 0.5, -0.3), "C")]


@pytest.mark.parametrize("kind", BUILT_IN.values())
def test_each_level_holds_its_own_numbers_and_no_others(kind):
    rng = np.random.default_rng(0)
    for system in (kind.problem(kind.draw(rng)) for _ in range(10)):
        assert len({pt.describe(system, detail) for detail in pt.DETAILS}) == 8
        for detail in pt.DETAILS:
            numbers = {name: value for name, value in system.to_row().items() if isinstance(value, float)}
            stated = [value for name, value in numbers.items() if ("B" if name == "boundary_value" else "C") in detail]
            text = pt.describe(system, detail)
            found = [number.value for number in find_numbers(text) if text[number.start : number.end] != "one"]
            assert sorted(found) == sorted(stated)  # "one side" is a phrase, not a value


@pytest.mark.parametrize(("kind", "count"), [("heat", 2), ("burgers", 2), ("navier_stokes", 9)])
def test_every_qualitative_sentence_occurs(kind, count):
    rng = np.random.default_rng(0)
    family = BUILT_IN[kind]
    assert len({pt.describe(family.problem(family.draw(rng, "paper")), "Q") for _ in range(200)}) == count


def test_an_unknown_level_is_refused():
    with pytest.raises(pt.PdeTextError, match="level of detail"):
        pt.describe(pt.Heat(0.004), "BX")


def test_sentence_vectors_are_the_library_s():
    from sentence_transformers import SentenceTransformer

    expected = SentenceTransformer(hub.MINILM).encode(TEXTS)
    np.testing.assert_allclose(ENCODERS["sentence"].embed(hub.MINILM, TEXTS), expected, atol=1e-5)


def test_llm_vectors_are_mean_hidden_states():
    tokens = hub.load_tokenizer(hub.SMOLLM)(TEXTS[1], return_tensors="pt")
    expected = hub.load_network(hub.SMOLLM)(**tokens).last_hidden_state.mean(1)[0]
    np.testing.assert_allclose(ENCODERS["llm"].embed(hub.SMOLLM, TEXTS)[1], expected, atol=1e-4)


def test_a_causal_model_is_refused_as_a_sentence_model():
    with pytest.raises(pt.PdeTextError, match="encoder='llm'"):
        ENCODERS["sentence"].embed(hub.SMOLLM, TEXTS)
    assert try_to_load_from_cache(hub.SMOLLM, "modules.json", revision=hub.revision(hub.SMOLLM))  # known to be absent


def test_the_tokenizer_gives_padded_scaled_ids():
    tokenizer = hub.load_tokenizer(hub.SMOLLM)
    ids = (ENCODERS["tokenizer"].embed(hub.SMOLLM, TEXTS)[0] * len(tokenizer)).round().long()
    assert tokenizer.decode(ids[ids > 0]) == TEXTS[0]


@pytest.mark.parametrize("name", ["sentence", "llm", "tokenizer"])
def test_long_text_is_refused_not_cut(name):
    kind = ENCODERS[name]
    with pytest.raises(pt.PdeTextError, match="limit"):
        kind.embed(kind.default_language_model, ["heat " * 2100 + "diffusivity 0.004"])


def test_the_cache_is_reused_and_a_corrupt_entry_recomputed(tmp_path, monkeypatch):
    monkeypatch.setenv("PDETEXT_CACHE", str(tmp_path))
    asked = []

    def embed(texts):
        asked.extend(texts)
        return torch.tensor([[len(text), 1.0] for text in texts])

    first = cached("test", hub.MINILM, ["a", "bb", "a"], embed)
    assert torch.equal(cached("test", hub.MINILM, ["a", "bb", "a"], embed), first) and asked == ["a", "bb"]
    entry = next(tmp_path.glob("embeddings/*/*"))
    entry.write_bytes(entry.read_bytes()[:-1] + b"\x01")
    assert torch.equal(cached("test", hub.MINILM, ["a", "bb", "a"], embed), first) and len(asked) == 3


def test_a_refused_model_says_so():
    refusal = Exception()
    refusal.response = SimpleNamespace(status_code=403)
    with pytest.raises(pt.PdeTextError, match=r"refused.*licence"), hub.loading("meta-llama/Llama-3.1-8B"):
        raise OSError("check your connection") from refusal
