"""Tune the tagger on generated text alone."""

import random
import re
import statistics
from collections import Counter
from typing import NamedTuple

import torch
from torch.nn import functional
from tqdm.auto import tqdm

from pdetext_lib.text.hub import load_tokenizer
from pdetext_lib.text.reader.examples import Example, write_example
from pdetext_lib.text.reader.grammar import lexicon, rules
from pdetext_lib.text.reader.pieces import MAX_TOKENS
from pdetext_lib.text.reader.roles import ROLES, STATEMENTS
from pdetext_lib.text.reader.tagger import Tagger, Tokens, quick_precision

BATCH_TOKENS = 600
POOL = 1500  # texts that are written at a time, and sorted by length
REVIEWED = 300  # of those, the worst read are seen again with the next
WARM_UP, COOL_DOWN = 0.02, 0.7  # as shares of the run
COMMON_WORDS = 14_000  # of the encoder's vocabulary, as filler
RARE_WORDS = 7000  # made up, since technical terms come in several tokens
ENCODER_RATE, HEAD_RATE = 3e-4, 3e-3


class Lesson(NamedTuple):
    example: Example
    tokens: Tokens


def train_tagger(language_model: str, texts: int, seed: int, progress: bool = False) -> Tagger:
    """One pass over `texts` new texts."""
    counts = Counter(re.findall(r"[a-z]+", " ".join(sorted(" ".join(rule) for rule in rules().values())).lower()))
    bar = tqdm(desc="Training", total=texts, unit="text", disable=not progress, mininterval=30)
    with torch.random.fork_rng(devices=[]), torch.enable_grad(), bar:
        torch.default_generator.manual_seed(seed)
        tagger = Tagger(language_model, [word for word, _ in counts.most_common()], lexicon())
        head = [*tagger.features.parameters(), *tagger.memory.parameters(), *tagger.output.parameters()]
        groups = [{"params": tagger.layers.parameters()}, {"params": head}]
        optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
        rng = random.Random(seed)
        hardest: list[Lesson] = []
        for start in range(0, texts, POOL):
            count = min(POOL, texts - start)
            batches = _batches(hardest + _lessons(tagger, count, rng), rng)
            marked: list[tuple[float, Lesson]] = []
            for step, batch in enumerate(batches, start=1):
                done = (start + count * step / len(batches)) / texts
                for group, rate in zip(optimizer.param_groups, (ENCODER_RATE, HEAD_RATE), strict=True):
                    group["lr"] = rate * min(done / WARM_UP, 1, (1.01 - done) / COOL_DOWN)
                losses = _losses(tagger, batch)
                optimizer.zero_grad()
                losses.mean().backward()
                torch.nn.utils.clip_grad_norm_([*tagger.layers.parameters(), *head], 1.0)
                optimizer.step()
                by_text = losses.detach().split([len(lesson.example.roles) for lesson in batch])
                marked += [(each.mean().item(), lesson) for each, lesson in zip(by_text, batch, strict=True)]
            marked.sort(key=lambda pair: -pair[0])
            hardest = [lesson for _, lesson in marked[:REVIEWED]]
            bar.set_postfix(loss=statistics.fmean(loss for loss, _ in marked), refresh=False)
            bar.update(count)
    return tagger


def _lessons(tagger: Tagger, count: int, rng: random.Random) -> list[Lesson]:
    vocabulary = load_tokenizer(tagger.language_model).get_vocab()
    words = [word for word in sorted(vocabulary, key=vocabulary.get) if word.isascii() and word.isalpha()]
    filler = [word for word in words if len(word) > 3 and word not in tagger.speller.known][:COMMON_WORDS]
    endings = [
        word[2:] for word in sorted(vocabulary) if word.startswith("##") and word.isascii() and word[2:].isalpha()
    ]
    filler += [rng.choice(filler)[:5] + rng.choice(endings) for _ in range(RARE_WORDS)]
    examples = [write_example(rng, filler) for _ in range(count)]
    lessons = [Lesson(example, tagger.tokenize(example.pieces)) for example in examples if example.pieces]
    return [lesson for lesson in lessons if len(lesson.tokens.ids) <= MAX_TOKENS]


def _batches(lessons: list[Lesson], rng: random.Random) -> list[list[Lesson]]:
    batches: list[list[Lesson]] = [[]]
    for lesson in sorted(lessons, key=lambda lesson: len(lesson.tokens.ids)):
        if len(batches[-1]) * len(lesson.tokens.ids) >= BATCH_TOKENS:
            batches.append([])
        batches[-1].append(lesson)
    return rng.sample(batches, len(batches))


def _losses(tagger: Tagger, batch: list[Lesson]) -> torch.Tensor:
    """For each piece of each text."""
    with quick_precision():
        role_scores, opening_scores = tagger([lesson.tokens for lesson in batch])
    roles = [role for lesson in batch for role in lesson.example.roles]
    opens = torch.tensor([float(flag) for lesson in batch for flag in lesson.example.opens])
    grouped = torch.tensor([float(role.partition(".")[0] in STATEMENTS) for role in roles])
    mistakes = functional.cross_entropy(role_scores, torch.tensor(list(map(ROLES.index, roles))), reduction="none")
    return mistakes + functional.binary_cross_entropy_with_logits(opening_scores, opens, grouped, reduction="none")
