"""What every text encoder provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from pdetext_lib.equations.schema import Schema
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.walls import Row

MAX_CHARACTERS = 20_000

# Tensors with one row for each text. Under "periodic", an encoder may say whether each system wraps around.
Features = dict[str, Tensor]


@dataclass(frozen=True)
class Corpus:
    """The training split's text, and the true values behind it."""

    texts: list[str]
    rows: list[Row]
    schema: Schema


class Encoder(nn.Module):
    """`prepare` does the frozen work once for each text; `forward` is trained, and gives (batch, width).

    This base class is the encoder `none`. An encoder is rebuilt from its JSON `config` and its `state_dict`.
    """

    default_language_model: ClassVar[str | None] = None
    needs_text: ClassVar[bool] = False
    width: int = 0

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.config = config

    @classmethod
    def fit(cls, corpus: Corpus, language_model: str) -> Encoder:
        return cls({})

    def check(self, texts: Sequence[str]) -> None:
        """Refuse text far from the training text. A model that has a reader relies on that instead."""

    def prepare(self, texts: Sequence[str]) -> Features:
        return {"vector": torch.zeros(len(texts), 0)}

    def forward(self, features: Features) -> Tensor:
        return features["vector"]

    def auxiliary_loss(self, features: Features) -> Tensor | float:
        """Added to the training loss."""
        return 0.0


def check_texts(texts: Sequence[str]) -> None:
    for text in texts:
        if not isinstance(text, str) or not text.strip():
            raise PdeTextError(f"A description must be a string that is not empty; got {text!r:.60}.")
        if len(text) > MAX_CHARACTERS:
            raise PdeTextError(f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}. Shorten it.")


def token_ids(tokenizer: Any, texts: Sequence[str], limit: int) -> list[list[int]]:
    """Each text's tokens, whole: a text past the limit is refused, not cut."""
    ids = tokenizer(list(texts), truncation=False, verbose=False)["input_ids"]
    for text, tokens in zip(texts, ids, strict=True):
        if len(tokens) > limit:
            raise PdeTextError(
                f"The text {text[:40]!r}… has {len(tokens)} tokens; this encoder's limit is {limit}. Shorten it."
            )
    return ids
