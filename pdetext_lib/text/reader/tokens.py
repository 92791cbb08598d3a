"""Turn a text into the head's inputs: numbers masked, then token embeddings, spellings and kinds of number."""

import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.text.numbers import Number
from pdetext_lib.text.reader.reading import Span

# The language model sees every number as this one digit, which it already knows to be a number.
STAND_IN = " 7 "
GRAMS, GRAMS_PER_TOKEN = 2048, 12
KINDS, SIZES = 11, 29  # a number's kind is raised by KINDS when a dash stands before it

_BLANKS = str.maketrans("\n\r\t\u00a0", ";   ")  # tokenizers drop line breaks, which do separate things
_WORD = re.compile(r"[^\W\d_]+|\S")


@dataclass(frozen=True)
class Masked:
    """A text without its values. Texts that differ only in ordinary values are equal here, and share their work."""

    text: str
    places: tuple[int, ...]
    kinds: tuple[int, ...]


@dataclass(frozen=True)
class Tokens:
    ids: np.ndarray
    offsets: np.ndarray  # (token, 2), into the masked text
    grams: np.ndarray  # (token, GRAMS_PER_TOKEN)
    kinds: np.ndarray  # 0 for a token that is no number
    numbers: np.ndarray  # the token of each number


def mask(text: str, numbers: list[Number]) -> Masked:
    masked, places, kinds, position = "", [], [], 0
    for number in numbers:
        before = text[position : number.start]
        dashed = before.rstrip(" ").endswith(("-", "−", "–"))
        kinds.append(_kind(number.value, text[number.start].isalpha()) + KINDS * dashed)
        masked += before + STAND_IN
        places.append(len(masked) - 2)
        position = number.end
    return Masked((masked + text[position:]).translate(_BLANKS), tuple(places), tuple(kinds))


def unmask(span: Span, masked: Masked, numbers: list[Number]) -> Span:
    """The place in the original text of a span of the masked one."""
    start, end = span
    for place, number in zip(masked.places, numbers, strict=True):
        shift = number.end - place - 2
        if span[0] >= place - 1:
            start = number.start if span[0] <= place else max(number.end, span[0] + shift)
        if span[1] >= place:
            end = max(number.end, span[1] + shift)
    return start, end


def size_class(value: float) -> int:
    """Sign and order of magnitude; 0 for a blank."""
    if math.isnan(value):
        return 0
    decade = min(max(math.log10(abs(value) or 1e-99), -10), 3)
    return 1 + math.floor(decade + 10) + 14 * (value < 0)


def tokenize(tokenizer: Any, texts: Sequence[Masked]) -> list[Tokens]:
    encoded = tokenizer([masked.text for masked in texts], return_offsets_mapping=True, verbose=False)
    return [_tokens(*parts) for parts in zip(texts, encoded["input_ids"], encoded["offset_mapping"], strict=True)]


def equal_lengths(tokens: Sequence[Tokens], limit: int = 1500) -> Iterator[list[int]]:
    """Batches of indices, of about `limit` tokens, that need no padding."""
    groups = defaultdict(list)
    for index, each in enumerate(tokens):
        groups[len(each.ids)].append(index)
    for length, group in groups.items():
        size = max(1, limit // length)
        yield from (group[start : start + size] for start in range(0, len(group), size))


def stack(arrays: Sequence[np.ndarray]) -> Tensor:
    """One batch, padded with zeros."""
    return torch.nn.utils.rnn.pad_sequence([torch.from_numpy(array) for array in arrays], batch_first=True).long()


@torch.no_grad()
def in_context(language_model: Any, ids: Tensor) -> Tensor:
    return language_model(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state


def _kind(value: float, spelled: bool) -> int:
    """Tell 0, 1, small and large whole numbers apart from the rest: "zero-flux", "one wall", "64 cells"."""
    if value < 0 or not value.is_integer():
        return 1 + (spelled and value == 0.5)
    return 3 + 2 * ((value > 0) + (value > 1) + (value > 4)) + spelled


def _tokens(masked: Masked, ids: list[int], spans: list[Span]) -> Tokens:
    text = masked.text
    words = [""] * (len(text) + 1)
    for word in _WORD.finditer(text):
        words[word.start() : word.end()] = [word[0]] * len(word[0])
    grams = [_grams(words[end - 1], text[start - 1 : start].isspace()) for start, end in spans]
    offsets = np.array(spans, dtype=np.int32).reshape(-1, 2)
    numbers = np.array([np.argmax(offsets[:, 1] > place) for place in masked.places], dtype=np.int32)
    kinds = np.zeros(len(ids), dtype=np.int16)
    kinds[numbers] = masked.kinds
    return Tokens(np.array(ids, dtype=np.int32), offsets, np.array(grams, dtype=np.int16), kinds, numbers)


@lru_cache(maxsize=50_000)
def _grams(word: str, spaced: bool) -> list[int]:
    """Hashed letter triples, which survive typos, with the case and spacing that the tokenizer may drop."""
    padded = f"<{word.lower()}>"
    shape = word if len(word) == 1 else f"{word.isupper()}{word.istitle()}"
    pieces = [f"space {spaced}", f"shape {shape}", *(padded[i : i + 3] for i in range(len(word)))]
    hashes = [1 + zlib.crc32(piece.encode()) % (GRAMS - 1) for piece in pieces[:GRAMS_PER_TOKEN]]
    return hashes + [0] * (GRAMS_PER_TOKEN - len(hashes))
