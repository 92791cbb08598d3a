"""Generated texts as batches of numbers, and the words with which they are varied."""

import random
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pdetext_lib.text.reader.examples import Example, write_example
from pdetext_lib.text.reader.pieces import MAX_TOKENS
from pdetext_lib.text.reader.roles import NONE, ROLES, STATEMENTS
from pdetext_lib.text.reader.tagger import Tagger
from pdetext_lib.text.reader.tokens import Tokenizer, Tokens

ROUND_TEXTS = 1000  # are written at a time, and sorted by length
COMMON_WORDS = 14_000  # of the encoder's vocabulary, as filler
RARE_WORDS = 7000  # made up, since technical terms come in several tokens
NEIGHBOURS, LIKENESS = 6, 0.5  # how many words may stand in for one, and the least cosine between their embeddings
UNLABELLED = -1
INDEX = {role: index for index, role in enumerate(ROLES)}


class Batch[Array](NamedTuple):
    """Each is (text, token). Only the token that speaks for a piece has labels."""

    ids: Array
    features: Array
    roles: Array
    opens: Array


@dataclass
class Rounds(torch.utils.data.Dataset):
    """Each round's texts depend on the seed and its index alone, whichever process writes them."""

    language_model: str
    vocabulary: list[str]
    filler: list[str]
    texts: int
    batch_tokens: int
    seed: int
    tokenizer: Tokenizer | None = None

    def __len__(self) -> int:
        return -(-self.texts // ROUND_TEXTS)

    def __getitem__(self, index: int) -> list[Batch[np.ndarray]]:
        self.tokenizer = self.tokenizer or Tokenizer(self.language_model, self.vocabulary)
        rng = random.Random(f"{self.seed} {index}")
        lessons = []
        for _ in range(min(ROUND_TEXTS, self.texts - index * ROUND_TEXTS)):
            example = write_example(rng, self.filler)
            tokens = self.tokenizer(example.pieces)
            if example.pieces and len(tokens.ids) <= MAX_TOKENS:
                lessons.append((example, tokens))
        lessons.sort(key=lambda lesson: len(lesson[1].ids))
        batches = []
        while lessons:
            count = max(1, self.batch_tokens // len(lessons[-1][1].ids))
            batches.append(_padded(lessons[-count:]))
            del lessons[-count:]
        return batches


def _padded(lessons: list[tuple[Example, Tokens]]) -> Batch[np.ndarray]:
    shape = len(lessons), len(lessons[-1][1].ids)
    batch: Batch[np.ndarray] = Batch(
        np.zeros(shape, np.int32),
        np.zeros((*shape, 3), np.int8),
        np.full(shape, UNLABELLED, np.int16),
        np.full(shape, UNLABELLED, np.int8),
    )
    for row, (example, tokens) in enumerate(lessons):
        batch.ids[row, : len(tokens.ids)] = tokens.ids
        batch.features[row, : len(tokens.ids)] = tokens.features
        for head, role, opens in zip(tokens.heads, example.roles, example.opens, strict=True):
            batch.roles[row, head] = INDEX[role]
            if role.partition(".")[0] in STATEMENTS:
                batch.opens[row, head] = opens
    return batch


def stand_ins(tagger: Tagger) -> Tensor:
    """(token, choice): for each word of the grammar, words like it that the grammar lacks, or else itself."""
    vocabulary = tagger.tokenizer.encoder.get_vocab()
    words = {word: token for word, token in vocabulary.items() if re.fullmatch("[a-z]{4,}", word)}
    embeddings = functional.normalize(tagger.embeddings.words)
    known = torch.tensor(sorted(words[word] for word in words.keys() & tagger.tokenizer.speller.known))
    others = torch.tensor(sorted(words[word] for word in words.keys() - tagger.tokenizer.speller.known))
    likeness, nearest = (embeddings[known] @ embeddings[others].T).topk(NEIGHBOURS)
    table = torch.arange(len(embeddings))[:, None].repeat(1, NEIGHBOURS)
    table[known] = torch.where(likeness > LIKENESS, others[nearest], known[:, None])
    return table


def filler(tagger: Tagger, table: Tensor, rng: random.Random) -> list[str]:
    """Words that mean nothing here: none that the grammar has, and none like a word that has a role."""
    vocabulary = tagger.tokenizer.encoder.get_vocab()
    telling = {word for role, words in tagger.lexicon.items() if role != NONE for word in words}
    alike = set(table[[vocabulary[word] for word in telling & vocabulary.keys()]].flatten().tolist())
    common, endings = [], []
    for word in sorted(vocabulary, key=vocabulary.__getitem__):
        if re.fullmatch("##[a-z]+", word):
            endings.append(word[2:])
        elif re.fullmatch("[a-z]{4,}", word) and word not in tagger.tokenizer.speller.known:
            common += [] if vocabulary[word] in alike else [word]
    common = common[:COMMON_WORDS]
    return common + [rng.choice(common)[:5] + rng.choice(endings) for _ in range(RARE_WORDS)]
