"""Tune the tagger on generated text alone."""

import math
import random
import re
import time
from collections import Counter

import torch
from torch import Tensor
from torch.nn import functional
from tqdm.auto import tqdm

from pdetext_lib.numerics.device import choose_device, hardware
from pdetext_lib.text.reader.grammar import lexicon, rules
from pdetext_lib.text.reader.lessons import NEIGHBOURS, ROUND_TEXTS, UNLABELLED, Batch, Rounds, filler, stand_ins
from pdetext_lib.text.reader.tagger import Tagger
from pdetext_lib.text.reader.tokens import Tokenizer

ENCODER_RATE, HEAD_RATE = 3e-4, 2.5e-3
WARM_UP = 100  # steps
COOL_DOWN = 0.8  # as a share of the run
REWORDED, HIDDEN = 0.12, 0.03  # the shares of the words that give way to one like them, and to a mask


def train_tagger(
    language_model: str,
    texts: int,
    seed: int,
    *,
    passes: int = 1,
    layers: int = 3,
    batch_tokens: int = 600,
    seconds: float = math.inf,
    device: str | None = None,
    workers: int = 0,
    progress: bool = False,
) -> Tagger:
    """Each new batch is followed by `passes` - 1 earlier ones. Too few `seconds` mean fewer texts."""
    start, place = time.monotonic(), choose_device(device)
    rng = random.Random(seed)
    with torch.random.fork_rng(devices=[place] if place.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(seed)
        tagger = Tagger(Tokenizer(language_model, _vocabulary()), lexicon(), layers)
        table = stand_ins(tagger)
        rounds = Rounds(
            language_model, tagger.tokenizer.vocabulary, filler(tagger, table, rng), texts, batch_tokens, seed
        )
        written = iter(torch.utils.data.DataLoader(rounds, None, num_workers=workers, collate_fn=list))
        tagger, table = tagger.to(place).train(passes > 1), table.to(place)
        tagger.memory.train()  # dropout, which is slow on a CPU, is only for text that is seen again
        head = [*tagger.features.parameters(), *tagger.memory.parameters(), *tagger.output.parameters()]
        groups = [{"params": list(tagger.layers.parameters())}, {"params": head}]
        optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
        bar = tqdm(desc="Training", total=texts, unit="text", disable=not progress, mininterval=10)
        pool: list[Batch[Tensor]] = []
        seen = steps = 0
        waited, resumed = 0.0, time.monotonic()
        for batches in written:
            waited += time.monotonic() - resumed
            done = max(seen / texts, (time.monotonic() - start) / seconds)
            if done >= 1:
                break
            fresh = [Batch(*(torch.from_numpy(part).to(place) for part in batch)) for batch in batches]
            pool += fresh
            chosen = fresh + rng.choices(pool, k=(passes - 1) * len(fresh))
            losses = []
            for batch in rng.sample(chosen, len(chosen)):
                steps += 1
                for group, rate in zip(optimizer.param_groups, (ENCODER_RATE, HEAD_RATE), strict=True):
                    group["lr"] = rate * min(steps / WARM_UP, 1, (1 - done) / COOL_DOWN)
                loss = _loss(tagger, batch, table)
                optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_([*tagger.layers.parameters(), *head], 1.0)
                optimizer.step()
                losses.append(loss.detach())
            count = min(ROUND_TEXTS, texts - seen)
            seen += count
            bar.set_postfix(loss=torch.stack(losses).mean().item(), steps=steps, waited=waited, refresh=False)
            bar.update(count)
            resumed = time.monotonic()
        bar.close()
    tagger.budget = {"texts": seen, "passes": passes, "batch_tokens": batch_tokens, "steps": steps, "seed": seed}
    tagger.budget |= {"seconds": round(time.monotonic() - start), "hardware": hardware(place), "workers": workers}
    return tagger.cpu().eval()


def _vocabulary() -> list[str]:
    """The grammar's words, commonest first."""
    words = re.findall(r"[a-z]+", " ".join(sorted(" ".join(rule) for rule in rules().values())).lower())
    return [word for word, _ in Counter(words).most_common()]


def _loss(tagger: Tagger, batch: Batch[Tensor], table: Tensor) -> Tensor:
    """The mean over the pieces, once some words are changed."""
    ids, features, roles, opens = (part.long() for part in batch)
    padding = ids == tagger.tokenizer.pad
    is_word = (features[..., 0] == 0) & (roles != UNLABELLED)
    dice = torch.rand(ids.shape, device=ids.device)
    ids = torch.where(is_word & (dice < REWORDED), table[ids, torch.randint_like(ids, NEIGHBOURS)], ids)
    ids = ids.masked_fill(is_word & (dice > 1 - HIDDEN), tagger.tokenizer.mask)
    role_scores, opening_scores = tagger(ids, features, padding)
    mistakes = functional.cross_entropy(
        role_scores.flatten(0, 1), roles.flatten(), ignore_index=UNLABELLED, reduction="sum"
    )
    mistakes += functional.binary_cross_entropy_with_logits(
        opening_scores, opens.float(), (opens != UNLABELLED).float(), reduction="sum"
    )
    return mistakes / (roles != UNLABELLED).sum()
