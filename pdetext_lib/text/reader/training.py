"""Train a reader on generated text alone."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm.auto import tqdm

from pdetext_lib.equations.schema import Schema
from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.hub import MINILM, full_name, load_encoder
from pdetext_lib.text.numbers import find_numbers
from pdetext_lib.text.reader.head import Head
from pdetext_lib.text.reader.labels import UNSTATED, Example, Labels
from pdetext_lib.text.reader.paraphrases import Paraphraser
from pdetext_lib.text.reader.reader import Reader, shipped_reader, token_limit
from pdetext_lib.text.reader.sentences import Describe, own_sentences
from pdetext_lib.text.reader.tokens import Tokens, equal_lengths, in_context, mask, size_class, stack, tokenize, unmask

_PADDING = -100  # what cross_entropy ignores


@dataclass
class _Target:
    tokens: Tokens
    sizes: np.ndarray
    roles: Tensor
    answers: list[int]  # one for each slot
    evidence: list[tuple[np.ndarray, int]]  # tokens, and the answer that they give


def train_reader(
    schema: Schema,
    describe: Describe,
    *,
    rows: Sequence[dict[str, Any]] | None = None,
    language_model: str = MINILM,
    seed: int = 0,
) -> Reader:
    """A reader for your own equations and sentences, `describe(values, detail)`, and for rewordings of them.

    `rows` are real sets of values; without them, values are drawn from the schema. With the default language model,
    training starts from the shipped reader, and so keeps much of what that knows about wording.
    """
    if not schema:
        raise PdeTextError("A reader needs at least one equation in its schema.")
    language_model = full_name(language_model)
    examples = write_examples(schema, describe, rows, language_model, count=1300, own_share=0.25, seed=seed)
    start = shipped_reader().head if language_model == MINILM else None
    return fit(schema, examples, language_model, epochs=3 if start else 5, batch=16, seed=seed, start=start)


def write_examples(
    schema: Schema,
    describe: Describe,
    rows: Sequence[dict[str, Any]] | None,
    language_model: str,
    *,
    count: int,
    own_share: float,
    seed: int,
) -> list[Example]:
    rng = random.Random(seed)
    vocabulary = load_encoder(language_model)[0].get_vocab()
    words = [word for word in sorted(vocabulary, key=vocabulary.get) if word.isascii() and word.isalpha()]
    words = [word for word in words if len(word) > 3][:12_000] or ["word"]
    writer = Paraphraser(schema, own_sentences(schema, describe, rows, rng), words, rng)
    own = round(count * own_share)
    return writer.verbatim(own) + [writer.paraphrase() for _ in range(count - own)]


def fit(
    schema: Schema,
    examples: list[Example],
    language_model: str,
    *,
    epochs: int,
    batch: int,
    seed: int,
    start: Head | None = None,
    progress: bool = False,
) -> Reader:
    """Embed each text once, then train the head on those embeddings."""
    tokenizer, encoder = load_encoder(language_model)
    labels = Labels.of(examples)
    targets = _targets(examples, labels, tokenizer)
    context = _embed(encoder, [target.tokens for target in targets], progress)
    rng = random.Random(seed)
    batches = [indices for _ in range(epochs) for indices in _batches(targets, batch, rng)]
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        head = Head(encoder, labels)
        if start:
            head.start_from(start)
        optimizer = torch.optim.AdamW(head.parameters(), betas=(0.9, 0.98), weight_decay=0.05, fused=True)
        for step, indices in enumerate(bar := tqdm(batches, "Training", disable=not progress, mininterval=10)):
            done = (step + 0.5) / len(batches)
            optimizer.param_groups[0]["lr"] = 2e-3 * min(done / 0.04, 1, (1 - done) / 0.7)
            embedded = torch.nn.utils.rnn.pad_sequence([context[index] for index in indices], batch_first=True)
            with _mixed_precision():
                loss = _loss(head, embedded, [targets[index] for index in indices])
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(head.parameters(), 2.0)
            optimizer.step()
            bar.set_postfix(loss=loss.item(), refresh=False)
    return Reader(schema, language_model, head.half().float())  # rounded now, so that saving changes nothing


def _mixed_precision() -> torch.autocast:
    """bfloat16 trains over twice as fast on CPUs that have it, and many times slower on the rest."""
    return torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported())


def _targets(examples: list[Example], labels: Labels, tokenizer: Any) -> list[_Target]:
    answer_rows = {label: row for row, label in enumerate(labels.answers)}
    slots = labels.slots()
    targets = []
    for example in examples:
        numbers = find_numbers(example.text)
        masked = mask(example.text, numbers)
        (tokens,) = tokenize(tokenizer, [masked])
        if not 0 < len(tokens.ids) <= token_limit(tokenizer):
            continue
        starts = np.array([unmask(span, masked, numbers)[0] if span[1] else -1 for span in tokens.offsets.tolist()])
        rows = {slot: answer_rows[slot, example.answers.get(slot, UNSTATED)] for slot in slots}
        evidence = [
            (np.flatnonzero((starts >= start) & (starts < end)), rows[slot])
            for slot, spans in example.spans.items()
            for start, end in spans
        ]
        sizes = np.array([size_class(number.value) for number in numbers], dtype=np.int32)
        roles = torch.tensor([labels.roles.index(role) for role in example.roles], dtype=torch.long)
        targets.append(_Target(tokens, sizes, roles, list(rows.values()), evidence))
    return targets


def _embed(encoder: Any, tokens: list[Tokens], progress: bool) -> dict[int, Tensor]:
    context: dict[int, Tensor] = {}
    with _mixed_precision():
        for batch in tqdm(list(equal_lengths(tokens)), "Embedding", disable=not progress, mininterval=10):
            embedded = in_context(encoder, stack([tokens[index].ids for index in batch]))
            context.update(zip(batch, embedded.bfloat16(), strict=True))
    return context


def _batches(targets: list[_Target], size: int, rng: random.Random) -> list[list[int]]:
    """One epoch, in batches of similar length."""
    order = sorted(range(len(targets)), key=lambda index: len(targets[index].tokens.ids) + rng.uniform(0, 4))
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    rng.shuffle(batches)
    return batches


def _loss(head: Head, context: Tensor, targets: list[_Target]) -> Tensor:
    scores = head(context.float(), [target.tokens for target in targets])
    sizes = stack([target.sizes for target in targets])
    sizes = sizes * (torch.rand(sizes.shape) > 0.25)  # as if blank, so that the words decide
    roles = torch.nn.utils.rnn.pad_sequence([target.roles for target in targets], True, _PADDING)
    loss = functional.cross_entropy(head.roles(scores.numbers, sizes).flatten(0, 1), roles.flatten(), reduction="sum")

    answers = torch.tensor([target.answers for target in targets])
    for column, rows in enumerate(head.labels.slots().values()):
        loss += functional.cross_entropy(scores.answers[:, rows], answers[:, column] - rows.start, reduction="sum")

    evidence = np.zeros(scores.evidence.shape, dtype=np.float32)
    for row, target in enumerate(targets):
        for tokens, answer in target.evidence:
            evidence[row, tokens, answer] = 1
    wanted = torch.from_numpy(evidence)
    loss += 0.1 * functional.binary_cross_entropy_with_logits(scores.evidence, wanted, reduction="sum")
    return loss / len(targets)
