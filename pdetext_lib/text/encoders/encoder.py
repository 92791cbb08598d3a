"""What every text encoder provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from pdetext_lib.equations import Definitions, problem_in
from pdetext_lib.equations.schema import Schema
from pdetext_lib.errors import PdeTextError
from pdetext_lib.problems.problem import DEFAULTS, Problem
from pdetext_lib.problems.walls import Row

MAX_CHARACTERS = 20_000

# Tensors with one row for each text. Under "periodic", an encoder may say whether each system wraps around.
Features = dict[str, Tensor]


class Description(str):
    """What every encoder is given: a text. If the encoder `needs_values`, it also holds what the text stands for."""

    _values: Row | None
    _definitions: Definitions

    def __new__(cls, text: str, values: Row | None = None, definitions: Definitions | None = None) -> Self:
        description = super().__new__(cls, text)
        description._values = values
        description._definitions = definitions or {}
        return description

    @property
    def values(self) -> Row:
        """The equation, walls and coefficients, as in a row of a dataset's table."""
        if self._values is None:
            raise PdeTextError("A text comes with its values and problem only if the encoder sets needs_values = True.")
        return self._values

    @property
    def problem(self) -> Problem | None:
        """None where the equation is known by its name alone, as that of loaded data may be."""
        is_known = self.values["equation"] in (*DEFAULTS, *self._definitions)
        return problem_in(self.values, self._definitions) if is_known else None


@dataclass(frozen=True)
class Corpus:
    """The training split's text, and the true values behind it."""

    texts: list[Description]
    rows: list[Row]
    schema: Schema


class Encoder(nn.Module):
    """From texts to the vectors that a backbone is given as `condition.text`.

    `fit` builds it from the training text, `prepare` does the frozen work once for each text, and `forward` is trained
    and gives (batch, width). It is rebuilt from its JSON `config` and its `state_dict`.
    """

    default_language_model: ClassVar[str | None] = None
    needs_text: ClassVar[bool] = True
    needs_values: ClassVar[bool] = False  # read from the text if it needs that too, and otherwise the true ones

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.config = config

    @classmethod
    def fit(cls, corpus: Corpus, language_model: str) -> Encoder:
        return cls({})

    def check(self, texts: Sequence[Description]) -> None:
        """Refuse what is far from the training text. Of raw text, a model that has a reader relies on that instead."""

    def serves(self, corpus: Corpus) -> bool:
        """Whether fine-tuning on this text may keep the encoder. If not, a new one is fitted."""
        try:
            self.check(corpus.texts)
        except PdeTextError:
            return False
        return True

    def prepare(self, texts: Sequence[Description]) -> Features:
        """Tensors by name, each with a row for every text."""
        raise PdeTextError(f"{type(self).__name__} needs a method prepare(texts) that returns a dict of tensors.")

    def forward(self, features: Features) -> Tensor:
        return features["vector"]

    def auxiliary_loss(self, features: Features) -> Tensor | float:
        """Added to the training loss."""
        return 0.0


class NoText(Encoder):
    needs_text = False

    def prepare(self, texts: Sequence[str]) -> Features:
        return {"vector": torch.zeros(len(texts), 0)}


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
