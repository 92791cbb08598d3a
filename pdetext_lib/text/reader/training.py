"""Train a reader on generated text alone."""

import math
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
from pdetext_lib.numerics.device import fast_dtype
from pdetext_lib.text.hub import MINILM, full_name, load_quick_encoder
from pdetext_lib.text.numbers import find_numbers
from pdetext_lib.text.reader.head import Head
from pdetext_lib.text.reader.labels import UNSTATED, Example, Labels
from pdetext_lib.text.reader.paraphrases import Paraphraser
from pdetext_lib.text.reader.reader import Reader, shipped_reader, token_limit
from pdetext_lib.text.reader.sentences import Describe, own_sentences
from pdetext_lib.text.reader.tokens import Tokens, equal_lengths, in_context, mask, size_class, stack, tokenize, unmask

# bfloat16 trains over twice as fast on CPUs that have it, and many times slower on the rest.
_BFLOAT16 = fast_dtype(torch.device("cpu")) == torch.bfloat16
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
    examples = write_examples(schema, describe, rows, language_model, count=1000, own_share=0.25, seed=seed)
    start = shipped_reader().head if language_model == MINILM else None
    return fit(schema, examples, language_model, epochs=4 if start else 7, review=0.5, batch=16, seed=seed, start=start)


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
    vocabulary = load_quick_encoder(language_model)[0].get_vocab()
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
    review: float,
    batch: int,
    seed: int,
    start: Head | None = None,
    polish: bool = False,
    progress: bool = False,
) -> Reader:
    """Embed each text once, then train the head on those embeddings.

    The first epoch sees every text, and each later one the share `review` of them. To `polish` is to keep `start`'s
    labels and take small steps.
    """
    tokenizer, encoder = load_quick_encoder(language_model)
    labels = start.labels if start and polish else Labels.of(examples)
    targets = _targets(examples, labels, tokenizer)
    context = _embed(encoder, [target.tokens for target in targets], progress)
    rng = np.random.default_rng(seed)
    lengths = np.array([len(target.tokens.ids) for target in targets])
    losses = np.ones(len(targets))
    sizes = [len(targets)] + [math.ceil(review * len(targets))] * (epochs - 1)
    bar = tqdm(desc="Training", total=sum(sizes), unit="text", disable=not progress, mininterval=10)
    done = 0.0
    with torch.random.fork_rng(devices=[]), torch.enable_grad(), bar:
        torch.default_generator.manual_seed(seed)
        head = Head(encoder, labels)
        if start:
            head.start_from(start)
        optimizers = _optimizers(head, from_scratch=start is None)
        for indices in (indices for size in sizes for indices in _batches(lengths, losses, size, batch, rng)):
            embedded = torch.nn.utils.rnn.pad_sequence([context[index] for index in indices], batch_first=True)
            with torch.autocast("cpu", enabled=_BFLOAT16):
                mistakes, spans = _losses(head, embedded, [targets[index] for index in indices])
            head.zero_grad()
            (mistakes.mean() + 0.1 * spans).backward()
            torch.nn.utils.clip_grad_norm_(head.parameters(), 2.0)
            done += len(indices) / sum(sizes)
            for optimizer in optimizers:
                share = min(done / 0.03, 1, (1.001 - done) / 0.7) * (0.15 if polish else 1)
                optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * share
                optimizer.step()
            losses[indices] = mistakes.detach().numpy()
            bar.set_postfix(loss=losses.mean(), refresh=False)
            bar.update(len(indices))
    return Reader(schema, language_model, head.half().float())  # rounded now, so that saving changes nothing


def _optimizers(head: Head, from_scratch: bool) -> list[torch.optim.Optimizer]:
    """Muon learns the hidden matrices in fewer steps, but its steps are dear, and in bfloat16."""
    hidden = {
        name: weight
        for name, weight in head.named_parameters()
        if from_scratch and _BFLOAT16 and weight.ndim == 2 and not name.startswith(("to_", "grams", "kinds", "sizes"))
    }
    rest = [weight for name, weight in head.named_parameters() if name not in hidden]
    adam = torch.optim.AdamW(rest, lr=3e-3 if hidden else 1.5e-3, betas=(0.9, 0.98), weight_decay=0.03, fused=True)
    if not hidden:
        return [adam]
    return [adam, torch.optim.Muon(hidden.values(), 2e-3, 0.1, ns_steps=4, adjust_lr_fn="match_rms_adamw")]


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
    for batch in tqdm(list(equal_lengths(tokens)), "Embedding", disable=not progress, mininterval=10):
        embedded = in_context(encoder, stack([tokens[index].ids for index in batch]))
        context.update(zip(batch, embedded.bfloat16(), strict=True))
    return context


def _batches(lengths: np.ndarray, losses: np.ndarray, count: int, size: int, rng: np.random.Generator) -> list:
    """One epoch of `count` texts, favouring those last read badly, in batches of similar length."""
    weights = np.sqrt(losses.clip(0.003, 1))
    chosen = rng.choice(len(lengths), count, replace=False, p=weights / weights.sum())
    order = chosen[np.argsort(lengths[chosen] + rng.uniform(0, 4, count))]
    return [order[start : start + size] for start in rng.permutation(range(0, count, size))]


def _losses(head: Head, context: Tensor, targets: list[_Target]) -> tuple[Tensor, Tensor]:
    """Each text's loss on roles and answers, and the mean loss on spans."""
    scores = head(context.float(), [target.tokens for target in targets])
    sizes = stack([target.sizes for target in targets])
    sizes = sizes * (torch.rand(sizes.shape) > 0.25)  # as if blank, so that the words decide
    roles = torch.nn.utils.rnn.pad_sequence([target.roles for target in targets], True, _PADDING)
    logits = head.roles(scores.numbers, scores.dashed, sizes).flatten(0, 1)
    mistakes = functional.cross_entropy(logits, roles.flatten(), reduction="none").view(roles.shape).sum(1)

    answers = torch.tensor([target.answers for target in targets])
    for column, rows in enumerate(head.labels.slots().values()):
        mistakes += functional.cross_entropy(scores.answers[:, rows], answers[:, column] - rows.start, reduction="none")

    evidence = np.zeros(scores.evidence.shape, dtype=np.float32)
    for row, target in enumerate(targets):
        for tokens, answer in target.evidence:
            evidence[row, tokens, answer] = 1
    spans = functional.binary_cross_entropy_with_logits(scores.evidence, torch.from_numpy(evidence), reduction="sum")
    return mistakes, spans / len(targets)
