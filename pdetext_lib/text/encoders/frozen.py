"""The paper's three encoders: one fixed vector for each text."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from pdetext_lib.numerics.device import choose_device
from pdetext_lib.text import hub
from pdetext_lib.text.cache import cached
from pdetext_lib.text.encoders.encoder import Corpus, Encoder, Features, token_ids

PADDED_LENGTH = 256
LLM_TOKENS = 2048


class Frozen(Encoder):
    """Descriptions of one equation embed almost alike, so vectors are centred and scaled on the training text."""

    needs_text = True
    centre: Tensor
    spread: Tensor

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.width = config["width"]
        self.register_buffer("centre", torch.zeros(self.width))
        self.register_buffer("spread", torch.ones(()))

    @staticmethod
    def embed(language_model: str, texts: Sequence[str]) -> Tensor:
        raise NotImplementedError

    @classmethod
    def fit(cls, corpus: Corpus, language_model: str) -> Encoder:
        vectors = cls.embed(language_model, corpus.texts)
        encoder = cls({"language_model": language_model, "width": vectors.shape[1]})
        encoder.centre.copy_(vectors.mean(0))
        encoder.spread.copy_((vectors - encoder.centre).std(correction=0).clamp(min=0.01 * vectors.std().item()))
        return encoder

    def prepare(self, texts: Sequence[str]) -> Features:
        return {"vector": self.embed(self.config["language_model"], texts)}

    def forward(self, features: Features) -> Tensor:
        return (features["vector"] - self.centre) / self.spread


class Sentence(Frozen):
    default_language_model = hub.MINILM

    @staticmethod
    def embed(language_model: str, texts: Sequence[str]) -> Tensor:
        return cached("sentence", language_model, texts, partial(_sentence_vectors, language_model))


class Constant(Encoder):
    """The control that has all the weights of a model with `sentence`, but is told the same of every sample."""

    width = 384  # MiniLM's

    def prepare(self, texts: Sequence[str]) -> Features:
        return {"vector": torch.zeros(len(texts), self.width)}  # what equal texts become once they are centred


class Llm(Frozen):
    """The last hidden states of a causal model, averaged over the text."""

    default_language_model = hub.SMOLLM

    @staticmethod
    def embed(language_model: str, texts: Sequence[str]) -> Tensor:
        return cached("llm", language_model, texts, partial(_mean_hidden_states, language_model))


class Tokenizer(Frozen):
    """Token ids, scaled to [0, 1] and padded."""

    default_language_model = hub.SMOLLM

    @staticmethod
    def embed(language_model: str, texts: Sequence[str]) -> Tensor:
        tokenizer = hub.load_tokenizer(language_model)
        padded = [ids + [0] * (PADDED_LENGTH - len(ids)) for ids in token_ids(tokenizer, texts, PADDED_LENGTH)]
        return torch.tensor(padded) / len(tokenizer)


@cache
def _sentence_model(name: str) -> Any:
    from sentence_transformers import SentenceTransformer

    with hub.loading(name):
        return SentenceTransformer(name, model_kwargs={"use_safetensors": True})


def _sentence_vectors(name: str, texts: list[str]) -> Tensor:
    model = _sentence_model(name)
    token_ids(model.tokenizer, texts, model.max_seq_length)
    return torch.from_numpy(model.encode(texts, show_progress_bar=False))


@cache
def _causal_model(name: str) -> Any:
    device = choose_device()
    return hub.load_network(name, "auto" if device.type == "cuda" else torch.float32).to(device)


@torch.no_grad()
def _mean_hidden_states(name: str, texts: list[str]) -> Tensor:
    tokenizer, model = hub.load_tokenizer(name), _causal_model(name)
    ids = token_ids(tokenizer, texts, min(LLM_TOKENS, getattr(model.config, "max_position_embeddings", LLM_TOKENS)))
    # Texts of equal length go together, so nothing is padded.
    by_length = defaultdict(list)
    vectors: dict[int, Tensor] = {}
    for index, tokens in enumerate(ids):
        by_length[len(tokens)].append(index)
    for indices in by_length.values():
        for start in range(0, len(indices), 16):
            batch = indices[start : start + 16]
            states = model(torch.tensor([ids[i] for i in batch], device=model.device), use_cache=False)
            vectors.update(zip(batch, states.last_hidden_state.float().mean(1), strict=True))
    return torch.stack([vectors[index] for index in range(len(texts))])
