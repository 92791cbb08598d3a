"""The paper's three encoders: one fixed vector for each text."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import batched
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from pdetext_lib.errors import PdeTextError
from pdetext_lib.numerics.device import choose_device, default_device
from pdetext_lib.text import hub
from pdetext_lib.text.cache import cached
from pdetext_lib.text.encoders.encoder import Corpus, Encoder, Features, token_ids

PADDED_LENGTH = 256
LLM_TOKENS = 2048
LLM_BATCH = 16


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
        with default_device(self.centre.device):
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

    needs_text = False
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


def _sentence_vectors(name: str, texts: list[str]) -> Tensor:
    model = hub.load_sentence_model(name, choose_device())
    if model.tokenizer.pad_token is None:
        raise PdeTextError(f"{name!r} is no sentence model: it has no padding token. Use it with encoder='llm'.")
    token_ids(model.tokenizer, texts, model.max_seq_length)
    return torch.from_numpy(model.encode(texts, show_progress_bar=False))


class _Float32(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return weight.float()


@hub.cache_by_revision()
def _causal_model(name: str, device: torch.device) -> Any:
    """Computes in float32 on every device, but widens each weight only while in use: 8B weights stay 16 GB."""
    network = hub.load_network(name, "auto").to(device)
    for layer in list(network.modules()):
        for weight_name in dict(layer.named_parameters(recurse=False)):
            parametrize.register_parametrization(layer, weight_name, _Float32(), unsafe=True)
    return network


@torch.no_grad()
def _mean_hidden_states(name: str, texts: list[str]) -> Tensor:
    model = _causal_model(name, choose_device())
    limit = min(LLM_TOKENS, getattr(model.config, "max_position_embeddings", LLM_TOKENS))
    ids = token_ids(hub.load_tokenizer(name), texts, limit)
    # Texts of equal length go together, so nothing is padded.
    by_length = defaultdict(list)
    for index, tokens in enumerate(ids):
        by_length[len(tokens)].append(index)
    vectors: dict[int, Tensor] = {}
    for indices in by_length.values():
        for batch in batched(indices, LLM_BATCH, strict=False):
            states = model(torch.tensor([ids[index] for index in batch], device=model.device), use_cache=False)
            vectors.update(zip(batch, states.last_hidden_state.mean(1), strict=True))
    return torch.stack([vectors[index] for index in range(len(texts))])
