"""Fit the error bound on problems that the network never saw."""

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.general.bound import Bound
from pdetext_lib.general.marching import hops_for, march
from pdetext_lib.models.hopping.hop import Hop
from pdetext_lib.training.general.corpus import Corpus
from pdetext_lib.training.general.loop import spread_errors

LEVEL = 0.9
STEPS = 1500
AT_ONCE = 500


def trials(hop: Hop, corpus: Corpus) -> dict[str, Tensor]:
    """The signs and true errors of predicting each trajectory's last frame from its first."""
    signs, errors = [], []
    for samples in np.array_split(np.arange(len(corpus.hops)), 1 + len(corpus.hops) // AT_ONCE):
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
        bound.level.add_((errors[kept] / bound(signs[kept])).log().quantile(LEVEL))
    return bound
