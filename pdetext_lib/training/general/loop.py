"""Train the hop on runs of several hops, for a set time, while the corpus grows."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.models.hopping.hop import Hop
from pdetext_lib.models.hopping.layers import rms
from pdetext_lib.models.hopping.setting import Setting, flipped, mapped, negated, transposed
from pdetext_lib.numerics.device import compiled, fast_dtype, hardware
from pdetext_lib.tensor_files import load_tensors, save_tensors
from pdetext_lib.training.general.corpus import Corpus
from pdetext_lib.training.general.draws import KINDS
from pdetext_lib.training.optimizers import Muon

SHARES = dict(zip(KINDS, (0.07, 0.13, 0.16, 0.1, 0.14, 0.04, 0.18, 0.18), strict=True))  # of each batch
LEARNING_RATE = 3e-3
FLOOR = 0.02  # the loss is the logarithm of each spread error plus this
OUTLIER = 10
REPORTS, VALIDATION_BATCHES = 20, 6


def unrolled_hops(progress: float, rng: np.random.Generator) -> int:
    """Single hops teach the most for their cost at first. Longer runs then teach the network to mend its own errors."""
    if progress < 0.25:
        return int(rng.choice([1, 1, 2]))
    return int(rng.choice([1, 2, 3, 4] if progress < 0.7 else [1, 2, 4, 4, 6, 8]))


def spread_errors(predicted: Tensor, truth: Tensor, initial: Tensor) -> Tensor:
    """Over all three channels, for states (batch, channel, x, y)."""

    def spread(state: Tensor) -> Tensor:
        return rms(state - state.mean((2, 3), keepdim=True))

    return (rms(predicted - truth) / torch.maximum(spread(truth), 0.1 * spread(initial) + 1e-3)).flatten()


def _tamed(gradient: Tensor | None) -> Tensor | None:
    """No one sample's gradient may swell without limit on its way back through a run."""
    if gradient is None:
        return None
    sizes = rms(gradient * gradient[0].numel())
    return gradient * (OUTLIER * sizes.median() / sizes).clamp(max=1)


class Training:
    """Stop it at any time: the same folder carries on from the last report."""

    def __init__(self, folder: Path, corpus: Corpus, batch_size: int, seed: int) -> None:
        self.path = folder / "checkpoint.safetensors"
        self.corpus = corpus
        self.batch_size = batch_size
        torch.manual_seed(seed)
        self.hop = Hop().to(corpus.device)
        self.precision = fast_dtype(corpus.device)
        self.forward = (
            compiled(self._hop_and_loss, dynamic=False) if corpus.device.type == "cuda" else self._hop_and_loss
        )
        self.optimizer = Muon(self.hop, self.hop.unet.hidden_matrices(), LEARNING_RATE, self.precision)
        self.notes: dict[str, Any] = {"seed": seed, "batch_size": batch_size, "steps": 0, "seconds": 0.0, "history": []}
        if self.path.exists():
            weights, self.notes = load_tensors(self.path)
            self.hop.load_state_dict(weights)

    def warm_up(self) -> None:
        """Compiles, off the clock: at progress 0 no weight moves."""
        for seed in range(6):
            self.step(0.0, np.random.default_rng(seed))

    def run(self, seconds: float, validation: Corpus) -> None:
        notes = self.notes
        samples = np.random.default_rng(0).permutation(len(validation.hops))[: VALIDATION_BATCHES * self.batch_size]
        kinds = validation.kinds[samples]
        while notes["seconds"] < seconds:
            started, before = time.monotonic(), notes["seconds"]
            self.corpus.refresh()
            losses: list[Tensor] = []
            while not losses or notes["seconds"] < min(before + seconds / REPORTS, seconds):
                rng = np.random.default_rng([notes["seed"], notes["steps"]])
                losses.append(self.step(notes["seconds"] / seconds, rng))
                notes["steps"] += 1
                notes["seconds"] = before + time.monotonic() - started
            errors = self.errors(validation, samples)
            report = {"step": notes["steps"], "train": torch.stack(losses).nanmean().item()}
            report |= {"validation": float(np.median(errors)), "seconds": notes["seconds"]}
            notes["history"].append(report)
            notes |= {"trajectories": len(self.corpus.hops), "hardware": hardware(self.corpus.device)}
            save_tensors(self.path, self.hop.state_dict(), notes)
            medians = [np.median(errors[kinds == kind]) for kind in np.unique(kinds)]
            print(
                *(f"{value:.4g}" for value in report.values()), len(self.corpus.hops), np.round(medians, 4), flush=True
            )

    def step(self, progress: float, rng: np.random.Generator) -> Tensor:
        """Returns the median spread error."""
        hops = min(unrolled_hops(progress, rng), self.corpus.hops.max())
        setting, states = self._batch(hops, rng)
        initial, state, *truths = map(Tensor.clone, states.contiguous())
        loss = torch.zeros((), device=state.device)
        for truth in truths:
            state, errors = self.forward(state.requires_grad_(), setting, truth, initial)
            state.register_hook(_tamed)
            loss = loss + (errors + FLOOR).log().mean() / hops
        self.hop.zero_grad()
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(self.hop.parameters(), 1.0).isfinite():
            return errors.detach().median()
        self.optimizer.step(torch.full_like(loss, self.optimizer.rate_at(progress)))
        return errors.detach().median()

    @torch.no_grad()
    def errors(self, corpus: Corpus, samples: np.ndarray) -> np.ndarray:
        """The spread error of each trajectory's last frame."""
        hops = corpus.hops[samples]
        setting, (initial, truth) = corpus.windows(samples, np.stack([0 * hops, hops]))
        state = initial.clone()
        for hop in range(hops.max()):
            moving = corpus.sent(np.flatnonzero(hops > hop))
            state[moving] = self.hop(state[moving], setting.rows(moving), self.precision).state
        return spread_errors(state[:, :1], truth[:, :1], initial[:, :1]).nan_to_num(np.inf).cpu().numpy()

    def _hop_and_loss(self, state: Tensor, setting: Setting, truth: Tensor, initial: Tensor) -> tuple[Tensor, Tensor]:
        state = self.hop(state.clamp(-50, 50), setting, self.precision).state
        return state.contiguous(), spread_errors(state, truth, initial)

    def _batch(self, hops: int, rng: np.random.Generator) -> tuple[Setting, Tensor]:
        """The states are each trajectory's first, and then those of a run of hops, which often starts there too."""
        corpus = self.corpus
        long_enough = corpus.hops >= hops
        counts = np.bincount(corpus.kinds, minlength=len(KINDS))
        chances = long_enough * np.array(list(SHARES.values()))[corpus.kinds] / counts[corpus.kinds]
        samples = rng.choice(len(chances), self.batch_size, p=chances / chances.sum())
        first = rng.integers(corpus.hops[samples] - hops + 1) * (rng.random(len(samples)) > 0.2)
        setting, states = corpus.windows(samples, np.vstack([0 * first, first + np.arange(hops + 1)[:, None]]))
        for symmetry in (flipped, transposed, flipped, negated):
            if rng.random() < 0.5:
                setting, states = symmetry(setting, states)
        return mapped(Tensor.contiguous, setting), states
