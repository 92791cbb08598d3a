"""Tune the tagger on generated text alone."""

import random
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch.nn import functional
from tqdm.auto import tqdm

from pdetext_lib.numerics.device import fast_dtype
from pdetext_lib.text.hub import load_tokenizer
from pdetext_lib.text.reader.examples import Example, write_example
from pdetext_lib.text.reader.grammar import rules
from pdetext_lib.text.reader.roles import ROLES, STATEMENTS
from pdetext_lib.text.reader.tagger import MAX_TOKENS, Tagger, Tokens

BATCH_TOKENS = 800
POOL = 1500  # texts that are written at a time, and sorted by length
COMMON_WORDS = 14_000  # of the encoder's vocabulary, as filler
ENCODER_RATE, HEAD_RATE = 4e-4, 3e-3


class Lesson(NamedTuple):
    example: Example
    tokens: Tokens


def train_tagger(language_model: str, texts: int, seed: int, progress: bool = False) -> Tagger:
    """One pass over `texts` new texts."""
    counts = Counter(re.findall(r"[a-z]+", " ".join(sorted(" ".join(rule) for rule in rules().values())).lower()))
    bar = tqdm(desc="Training", total=texts, unit="text", disable=not progress, mininterval=30)
    with torch.random.fork_rng(devices=[]), torch.enable_grad(), bar:
        torch.default_generator.manual_seed(seed)
        tagger = Tagger(language_model, [word for word, _ in counts.most_common()])
        head = [*tagger.features.parameters(), *tagger.memory.parameters(), *tagger.output.parameters()]
        groups = [{"params": tagger.layers.parameters()}, {"params": head}]
        optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
        done, recent = 0, 1.0
        for batch in _batches(tagger, texts, random.Random(seed)):
            done += len(batch)
            share = min(done / (0.03 * texts), 1, (1.01 - done / texts) / 0.7)
            for group, rate in zip(optimizer.param_groups, (ENCODER_RATE, HEAD_RATE), strict=True):
                group["lr"] = rate * share
            loss = _loss(tagger, batch)
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_([*tagger.layers.parameters(), *head], 1.0)
            optimizer.step()
            recent += 0.02 * (loss.item() - recent)
            bar.set_postfix(loss=recent, refresh=False)
            bar.update(len(batch))
    tagger.load_state_dict({name: weight.half() for name, weight in tagger.tuned().items()}, strict=False)
    return tagger  # rounded, so that saving changes nothing


def _batches(tagger: Tagger, texts: int, rng: random.Random) -> Iterator[list[Lesson]]:
    vocabulary = load_tokenizer(tagger.language_model).get_vocab()
    words = [word for word in sorted(vocabulary, key=vocabulary.get) if word.isascii() and word.isalpha()]
    known = set(tagger.vocabulary)
    filler = [word for word in words if len(word) > 3 and word not in known][:COMMON_WORDS]
    for start in range(0, texts, POOL):
        examples = [write_example(rng, filler) for _ in range(min(POOL, texts - start))]
        lessons = [Lesson(example, tagger.tokenize(example.pieces)) for example in examples if example.pieces]
        batches: list[list[Lesson]] = [[]]
        for lesson in sorted(lessons, key=lambda lesson: len(lesson.tokens.ids)):
            if len(batches[-1]) * len(lesson.tokens.ids) >= BATCH_TOKENS:
                batches.append([])
            if len(lesson.tokens.ids) <= MAX_TOKENS:
                batches[-1].append(lesson)
        yield from rng.sample(batches, len(batches))


def _loss(tagger: Tagger, batch: list[Lesson]) -> torch.Tensor:
    # bfloat16 is over twice as fast on CPUs that have it, and many times slower on the rest.
    with torch.autocast("cpu", enabled=fast_dtype(torch.device("cpu")) == torch.bfloat16):
        role_scores, opening_scores = tagger([lesson.tokens for lesson in batch])
    roles = [role for lesson in batch for role in lesson.example.roles]
    opens = torch.tensor([float(flag) for lesson in batch for flag in lesson.example.opens])
    grouped = torch.tensor([float(role.partition(".")[0] in STATEMENTS) for role in roles])
    mistakes = functional.cross_entropy(role_scores, torch.tensor([ROLES.index(role) for role in roles]))
    return mistakes + functional.binary_cross_entropy_with_logits(opening_scores, opens, grouped)
