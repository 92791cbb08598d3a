"""Free captions: a frozen model says what each number is about, and its value stays continuous.

Each number is shared out among a few slots according to the words around it. The sharing is learned with the
surrogate, so nobody has to say which number means what.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from pdetext_lib.text import hub
from pdetext_lib.text.encoders.cdf import CDF_KEY, EmpiricalCdf, masked_values
from pdetext_lib.text.encoders.encoder import Corpus, Encoder, Features, token_ids
from pdetext_lib.text.numbers import PLACEHOLDER

SLOTS = 8
DIRECTIONS = 48
MAX_TOKENS = 512
STAND_IN = " 7 "  # the language model sees every number as this one digit, which it knows to be a number
REACH = 2.0  # tokens over which a neighbour's weight falls by e
FITTED_TEXTS = 500


class Principal(nn.Module):
    """The directions in which the training vectors differ most. Only these can tell two captions apart."""

    centre: Tensor
    axes: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("axes", torch.zeros(size, DIRECTIONS))

    def fit(self, vectors: Tensor) -> None:
        if len(vectors):
            self.centre.copy_(vectors.mean(0))
            _, sizes, axes = torch.linalg.svd(vectors - self.centre, full_matrices=False)
            kept = min(DIRECTIONS, int((sizes > 1e-3 * vectors.norm()).sum()))
            # Half-way to whitening, with a total variance of one.
            scales = (len(vectors) / sizes[:kept] / sizes[:kept].sum()).sqrt()
            self.axes[:, :kept] = axes[:kept].T * scales

    def forward(self, vectors: Tensor) -> Tensor:
        return (vectors - self.centre.to(vectors)) @ self.axes.to(vectors)


class Captions(Encoder):
    default_language_model = hub.MINILM
    needs_text = True

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.cdf = EmpiricalCdf(**config[CDF_KEY])
        self.topics = Principal(config["hidden"])
        self.contexts = Principal(3 * config["hidden"])
        self.slots = nn.Linear(DIRECTIONS, SLOTS)
        self.width = DIRECTIONS + SLOTS * len(self.cdf.knots)

    @classmethod
    def fit(cls, corpus: Corpus, language_model: str) -> Encoder:
        wordings = list(dict.fromkeys(masked_values(text)[0] for text in corpus.texts))
        spread = wordings[:: math.ceil(len(wordings) / FITTED_TEXTS)]
        topics, contexts = zip(*(_embedded(language_model, wording) for wording in spread), strict=True)
        cdf = asdict(EmpiricalCdf.fit(corpus.texts))
        encoder = cls({"language_model": language_model, "hidden": len(topics[0]), CDF_KEY: cdf})
        encoder.topics.fit(torch.stack(topics))
        encoder.contexts.fit(torch.cat(contexts))
        return encoder

    def check(self, texts: Sequence[str]) -> None:
        self.cdf.check(texts)

    def prepare(self, texts: Sequence[str]) -> Features:
        wordings, values = zip(*map(masked_values, texts), strict=True)
        topics, contexts = {}, {}
        for wording in dict.fromkeys(wordings):
            topic, context = _embedded(self.config["language_model"], wording)
            topics[wording] = self.topics(topic)
            contexts[wording] = self.contexts(context)
        return {
            "topic": torch.stack([topics[wording] for wording in wordings]),
            "contexts": pad_sequence([contexts[wording] for wording in wordings], batch_first=True),
            "values": pad_sequence([torch.from_numpy(self.cdf.weights(row)) for row in values], batch_first=True),
        }

    def forward(self, features: Features) -> Tensor:
        shares = (10 * self.slots(features["contexts"])).softmax(-1)  # the factor makes them quick to learn
        slots = shares.transpose(1, 2) @ features["values"]  # padding has no weight on any knot
        return torch.cat([3 * features["topic"], self.width**0.5 * slots.flatten(1)], 1)


@hub.cache_by_revision(2 * FITTED_TEXTS)
def _embedded(language_model: str, wording: str) -> tuple[Tensor, Tensor]:
    """The mean token embedding, and for each number its own beside those just before it and those just after."""
    tokenizer, model = hub.load_encoder(language_model)
    pieces = wording.split(PLACEHOLDER)
    text = STAND_IN.join(pieces)
    limit = min(MAX_TOKENS, tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", MAX_TOKENS))
    ids = torch.tensor(token_ids(tokenizer, [text], limit))
    with torch.no_grad():
        states = model(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state[0]
    encoded = tokenizer(text)
    digits = [end - 2 for end in accumulate(len(piece) + len(STAND_IN) for piece in pieces[:-1])]
    places = torch.tensor([encoded.char_to_token(digit) for digit in digits], dtype=torch.long)
    offsets = torch.arange(len(states)) - places[:, None]
    nearness = torch.exp(-offsets.abs() / REACH)
    sides = [states[places], (nearness * (offsets < 0)) @ states, (nearness * (offsets > 0)) @ states]
    return states.mean(0), torch.cat(sides, 1)
