"""The trained reader: texts in, readings out."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch

from pdetext_lib.equations.schema import Schema, schema_from_json, schema_to_json
from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.hub import load_quick_encoder
from pdetext_lib.text.numbers import Number, find_numbers
from pdetext_lib.text.reader.decoding import Options, decode
from pdetext_lib.text.reader.head import Head, Scores
from pdetext_lib.text.reader.labels import Labels
from pdetext_lib.text.reader.reading import Reading, Span
from pdetext_lib.text.reader.tokens import (
    Masked,
    Tokens,
    equal_lengths,
    in_context,
    mask,
    size_class,
    stack,
    tokenize,
    unmask,
)

SHIPPED = Path(__file__).parents[2] / "shipped" / "reader.safetensors"
FORMAT = 1
MAX_CHARACTERS, MAX_TOKENS = 2000, 256
TEMPERATURE = 1.3  # the head is surer of unfamiliar wording than it should be
PLAUSIBLE = 0.005


class Reader:
    """Get one from `shipped_reader`, `train_reader` or `Reader.load`."""

    def __init__(self, schema: Schema, language_model: str, head: Head) -> None:
        self.schema = schema
        self.language_model = language_model
        self.head = head.eval()

    def __repr__(self) -> str:
        return f"Reader({', '.join(self.schema)}; on {self.language_model})"

    def read(self, text: str) -> Reading:
        return self.read_many([text])[0]

    def read_many(self, texts: Iterable[str]) -> list[Reading]:
        """The networks run once for each distinct wording, whatever its values."""
        if isinstance(texts, str) or not isinstance(texts, Iterable):
            raise PdeTextError(f"read_many takes a list of texts, not {type(texts).__name__}. For one, use read.")
        texts = [_checked(text) for text in texts]
        numbers = [find_numbers(text) for text in texts]
        sharing = defaultdict(list)
        for index, text in enumerate(texts):
            sharing[mask(text, numbers[index])].append(index)
        readings = {}
        scored = [_remembered(self, *sharing)] if len(sharing) == 1 else self._score(list(sharing))
        for masked, tokens, scores in scored:
            answers, evidence = self._answers(tokens, scores)
            indices = sharing[masked]
            for index, roles in zip(indices, self._roles(scores, [numbers[index] for index in indices]), strict=True):
                spans = {label: unmask(span, masked, numbers[index]) for label, span in evidence.items()}
                try:
                    readings[index] = decode(texts[index], numbers[index], answers | roles, spans, self.schema)
                except PdeTextError as error:
                    where = f"Text {index} ({texts[index][:60]!r}): " if len(texts) > 1 else ""
                    raise PdeTextError(f"{where}{error}") from None
        return [readings[index] for index in range(len(texts))]

    def save(self, path: str | Path) -> None:
        """One safetensors file. The language model is named in it, not stored."""
        config = {"format": FORMAT, "language_model": self.language_model, "schema": schema_to_json(self.schema)}
        weights = {name: weight.half() for name, weight in self.head.state_dict().items()}
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            safetensors.torch.save_file(weights, path, {"reader": json.dumps(config | asdict(self.head.labels))})
        except (OSError, safetensors.SafetensorError) as error:
            raise PdeTextError(f"Could not write the reader to {path}: {error}") from error

    @classmethod
    def load(cls, path: str | Path) -> Reader:
        try:
            with safetensors.safe_open(path, "pt") as file:
                config = json.loads(file.metadata()["reader"])
            if config["format"] != FORMAT:
                raise PdeTextError(f"{path} has reader format {config['format']}, not {FORMAT}. Upgrade pdetext.")
            with torch.random.fork_rng(devices=[]):
                head = Head(load_quick_encoder(config["language_model"])[1], Labels.from_json(config))
            head.load_state_dict(safetensors.torch.load_file(path))
            return cls(schema_from_json(config["schema"]), config["language_model"], head)
        except (OSError, KeyError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
            raise PdeTextError(f"{path} is not a whole saved reader ({error!r}). Save or train it again.") from error

    @torch.no_grad()
    def _score(self, texts: list[Masked]) -> Iterator[tuple[Masked, Tokens, Scores]]:
        tokenizer, language_model = load_quick_encoder(self.language_model)
        tokens = tokenize(tokenizer, texts) if texts else []
        limit = token_limit(tokenizer)
        if (longest := max((len(each.ids) for each in tokens), default=0)) > limit:
            raise PdeTextError(f"The text has {longest} tokens, and the limit is {limit}. Shorten it.")
        for batch in equal_lengths(tokens):
            chosen = [tokens[index] for index in batch]
            scores = self.head(in_context(language_model, stack([each.ids for each in chosen])), chosen)
            for row, index in enumerate(batch):
                yield texts[index], tokens[index], Scores(*(part[row] for part in scores))

    def _answers(self, tokens: Tokens, scores: Scores) -> tuple[Options, dict[tuple[str, str], Span]]:
        """Each slot's plausible answers, and the words behind each."""
        labels = self.head.labels
        options: Options = {}
        evidence = {}
        for slot, rows in labels.slots().items():
            plausible = _plausible((scores.answers[rows] / TEMPERATURE).softmax(-1).tolist(), labels.answers[rows])
            options[slot] = [(answer, probability) for (_, answer), probability in plausible]
            for label, _ in plausible:
                evidence[label] = _peak(scores.evidence[:, labels.answers.index(label)].numpy(), tokens.offsets)
        return options, evidence

    @torch.no_grad()
    def _roles(self, scores: Scores, numbers: list[list[Number]]) -> list[Options]:
        """Each number's plausible roles, in texts of one wording."""
        sizes = torch.tensor([[size_class(number.value) for number in each] for each in numbers], dtype=torch.long)
        count = sizes.shape[1]
        logits = self.head.roles(scores.numbers[:count], scores.dashed[:count], sizes)
        roles = (logits / TEMPERATURE).softmax(-1).tolist()
        return [{index: _plausible(row, self.head.labels.roles) for index, row in enumerate(each)} for each in roles]


@lru_cache(maxsize=64)
def _remembered(reader: Reader, masked: Masked) -> tuple[Masked, Tokens, Scores]:
    """Editing only a number, the commonest edit, runs neither network again."""
    return next(reader._score([masked]))


@cache
def shipped_reader() -> Reader:
    """The reader of the built-in equations. `python -m pdetext_lib.text.reader` retrains it."""
    return Reader.load(SHIPPED)


def token_limit(tokenizer: Any) -> int:
    return min(MAX_TOKENS, tokenizer.model_max_length)


def _checked(text: Any) -> str:
    if not isinstance(text, str):
        raise PdeTextError(f"A description must be a string, not {type(text).__name__}.")
    if len(text) > MAX_CHARACTERS:
        raise PdeTextError(f"The text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it.")
    if not any(map(str.isalpha, text)):
        raise PdeTextError("The text is empty, or has no words. Name an equation, its boundary and its values.")
    if text.encode(errors="replace").decode() != text:
        raise PdeTextError("The text holds broken Unicode (a lone surrogate). Type it again.")
    return text


def _plausible(probabilities: list[float], choices: list[Any]) -> list[tuple[Any, float]]:
    floor = min(PLAUSIBLE, max(probabilities))
    kept = [(choice, p) for choice, p in zip(choices, probabilities, strict=True) if p >= floor]
    return sorted(kept, key=lambda pair: -pair[1])


def _peak(scores: np.ndarray, offsets: np.ndarray) -> Span:
    """The run of tokens around the strongest evidence."""
    scores = np.where(offsets[:, 1] > offsets[:, 0], scores, -np.inf)
    first = last = int(scores.argmax())
    inside = scores > min(0, scores[first] - 1)
    while first > 0 and inside[first - 1]:
        first -= 1
    while last + 1 < len(inside) and inside[last + 1]:
        last += 1
    return int(offsets[first, 0]), int(offsets[last, 1])
