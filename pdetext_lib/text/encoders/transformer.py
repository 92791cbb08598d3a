"""The small text transformer that every number encoding shares. It is trained from scratch with the surrogate."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.encoders.cdf import CDF_KEY, EmpiricalCdf, masked_values
from pdetext_lib.text.encoders.encoder import Corpus, Encoder, Features, check_texts
from pdetext_lib.text.numbers import PLACEHOLDER

HIDDEN, LAYERS, HEADS = 48, 2, 2
MAX_TOKENS = 512
NEIGHBOURS = 4  # on each side
GAIN = 8  # embeddings are stored this much smaller than they are used, so that they learn as fast as the layers
PADDING, UNKNOWN, FIRST_WORD = 0, 1, 2

_WORD = re.compile(rf"{re.escape(PLACEHOLDER)}|\w+|\S")


def words_of(masked: str) -> list[str]:
    return [word if word == PLACEHOLDER else word.lower() for word in _WORD.findall(masked)]


class TextTransformer(Encoder):
    """Words are tokens; a subclass says how a number becomes tokens. A word unseen in training keeps its place."""

    needs_text = True
    width = 2 * HIDDEN
    number_tokens: ClassVar[int]
    decades: ClassVar[range]  # the powers of ten that the encoding holds

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.cdf = EmpiricalCdf(**config[CDF_KEY])
        self.words = {word: token for token, word in enumerate(config["words"], FIRST_WORD)}
        self.first_number = FIRST_WORD + len(self.words)
        self.embedding = nn.Embedding(self.first_number + self.number_tokens, HIDDEN, padding_idx=PADDING)
        with torch.no_grad():
            self.embedding.weight.div_(GAIN)[UNKNOWN].zero_()
        # Order comes from a convolution, so a phrase means the same wherever it stands.
        self.order = nn.Conv1d(HIDDEN, HIDDEN, 2 * NEIGHBOURS + 1, padding=NEIGHBOURS, groups=HIDDEN // 12)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(HIDDEN, HEADS, 2 * HIDDEN, 0.0, "gelu", batch_first=True, norm_first=True)
            for _ in range(LAYERS)
        )
        self.norm = nn.LayerNorm(HIDDEN)

    @classmethod
    def fit(cls, corpus: Corpus, language_model: str) -> Encoder:
        words = {word for text in corpus.texts for word in words_of(masked_values(text)[0])}
        return cls({"words": sorted(words - {PLACEHOLDER}), CDF_KEY: asdict(EmpiricalCdf.fit(corpus.texts))})

    def spell(self, value: float) -> list[tuple[int, float]]:
        """The number's tokens, each below `number_tokens`, and the real value that each carries."""
        raise NotImplementedError

    def embed(self, ids: Tensor, values: Tensor) -> Tensor:
        return GAIN * self.embedding(ids)

    def scientific(self, value: float, digits: int) -> tuple[float, int]:
        """The mantissa, rounded to this many digits, and its power of ten. Zero is (0, 0)."""
        mantissa, decade = f"{value:.{digits - 1}e}".split("e")
        if int(decade) not in self.decades:
            raise PdeTextError(
                f"The encoding {type(self).__name__.lower()} holds sizes from 1e{self.decades.start} up to "
                f"1e{self.decades.stop}, and zero, but not {value:g}. Change the units, or use encoder='numeric'."
            )
        return float(mantissa), int(decade)

    def check(self, texts: Sequence[str]) -> None:
        self.cdf.check(texts)

    def prepare(self, texts: Sequence[str], blanks: bool = False) -> Features:
        check_texts(texts)
        ids, values = zip(*(zip(*self._tokens(text, blanks), strict=True) for text in texts), strict=True)
        return {
            "ids": pad_sequence([torch.tensor(row) for row in ids], batch_first=True),
            "values": pad_sequence([torch.tensor(row) for row in values], batch_first=True),
        }

    def forward(self, features: Features) -> Tensor:
        """The mean over the words beside the sum over the numbers, which a plain mean would drown."""
        ids, states = features["ids"], self.states(features["ids"], features["values"])
        numbers = (ids >= self.first_number).to(states)
        words = (ids != PADDING).to(states) - numbers
        weights = [words / words.sum(1, keepdim=True).clamp(min=1), numbers / numbers.sum(1, True).clamp(min=1).sqrt()]
        return (torch.stack(weights, 1) @ states).flatten(1)

    def states(self, ids: Tensor, values: Tensor) -> Tensor:
        """(text, token, HIDDEN)"""
        padding = ids == PADDING
        states = self.embed(ids, values).masked_fill(padding[..., None], 0)
        states = states + self.order(states.transpose(1, 2)).transpose(1, 2)
        for layer in self.layers:
            states = layer(states, src_key_padding_mask=padding)
        return self.norm(states)

    def _tokens(self, text: str, blanks: bool) -> list[tuple[int, float]]:
        masked, values = masked_values(text, blanks)
        tokens, remaining = [], iter(values)
        for word in words_of(masked):
            if word == PLACEHOLDER:
                tokens += [(self.first_number + token, value) for token, value in self.spell(next(remaining))]
            else:
                tokens.append((self.words.get(word, UNKNOWN), 0.0))
        if len(tokens) > MAX_TOKENS:
            raise PdeTextError(
                f"The text {text[:40]!r}… has {len(tokens)} tokens; this encoder's limit is {MAX_TOKENS}. Shorten it."
            )
        return tokens
