"""The spread error that nine in ten predictions stay under."""

import numpy as np
import torch
from torch import Tensor, nn

from pdetext_lib.general.corpus import Corpus
from pdetext_lib.general.marching import SIGNS, hops_for, march
from pdetext_lib.general.training import spread_errors
from pdetext_lib.models.hopping.hop import Hop

LEVEL = 0.9
REACH = 3.0  # the most, as a logarithm, that the other signs may move the bound away from the gap
LEAST_GAP = 3e-4
STEPS = 1500


class Bound(nn.Module):
    """The gap between the mirror images, times a factor that a small network sets from the other signs."""

    centre: Tensor
    width: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.factor = nn.Sequential(nn.Linear(SIGNS, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU(), nn.Linear(32, 1))
        self.level = nn.Parameter(torch.ones(()))
        self.register_buffer("centre", torch.zeros(SIGNS))
        self.register_buffer("width", torch.ones(SIGNS))

    def forward(self, signs: Tensor) -> Tensor:
        factor = REACH * torch.tanh(self.factor((signs - self.centre) / self.width)[..., 0] / REACH)
        return ((signs[..., 0].exp() + LEAST_GAP) * (self.level + factor).exp()).nan_to_num(torch.inf, torch.inf)


def trials(hop: Hop, corpus: Corpus) -> dict[str, Tensor]:
    """The signs and true errors of predicting each trajectory's last frame from its first."""
    signs, errors = [], []
    for samples in np.array_split(np.arange(len(corpus.hops)), 1 + len(corpus.hops) // 1000):
        _, (initial, truth) = corpus.windows(samples, np.stack([0 * samples, corpus.hops[samples]]))
        setting = corpus.settings[0].rows(corpus.sent(samples))
        hops = hops_for(corpus.sent(corpus.loads[samples]).float())
        marched = march(hop, setting, initial, hops, torch.ones_like(hops)[:, None])
        signs.append(marched.signs[:, 0])
        errors.append(spread_errors(marched.states[:, 0, :1], truth[:, :1], initial[:, :1]))
    return {"signs": torch.cat(signs).cpu(), "errors": torch.cat(errors).cpu(), "kinds": torch.from_numpy(corpus.kinds)}


def calibrated(signs: Tensor, errors: Tensor, seed: int) -> Bound:
    """Quantile regression on three quarters of the trials. The rest set its level (split conformal prediction)."""
    sound = signs.isfinite().all(1) & errors.isfinite()
    signs, errors = signs[sound], errors[sound] + 1e-6
    kept = torch.arange(len(errors)) % 4 == 0
    torch.manual_seed(seed)
    bound = Bound()
    bound.centre, bound.width = signs.mean(0), signs.std(0) + 0.01
    optimizer = torch.optim.AdamW(bound.factor.parameters(), 5e-3, weight_decay=0.5)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    for _ in range(STEPS):
        rows = torch.nonzero(~kept)[torch.randint(int((~kept).sum()), (512,)), 0]
        excess = (errors[rows] / bound(signs[rows])).log()
        optimizer.zero_grad()
        torch.maximum(LEVEL * excess, (LEVEL - 1) * excess).mean().backward()
        optimizer.step()
        schedule.step()
    with torch.no_grad():
        bound.level += (errors[kept] / bound(signs[kept])).log().quantile(LEVEL)
    return bound
