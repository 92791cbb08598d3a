"""Carry a batch of states through a list of times, each sample at its own stable step."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.errors import PdeTextError

MAX_STEPS = 2_000_000


def march(
    state: Tensor,
    times: np.ndarray,
    rate: Callable[[Tensor], Tensor],
    stepper: Callable[[Tensor], Callable[[Tensor], Tensor]],
    observe: Callable[[Tensor], Tensor],
    steps_per_check: int = 32,
) -> Tensor:
    """`observe(state)` at each of `times[1:]`, stacked along axis 1.

    `rate(state)` is the number of steps that each sample needs per unit time. `stepper(dt)` gives a function that
    takes one step of those lengths. A sample that has arrived takes steps of zero, so the batch never affects it.
    """
    frames = []
    for start, end in pairwise(times):
        remaining = np.full(len(state), end - start)
        while remaining.any():
            needed = rate(state).cpu().numpy().astype(float)
            if not (needed * (times[-1] - start) < MAX_STEPS).all():
                raise PdeTextError(
                    f"This system would need over {MAX_STEPS:,} time steps, or has blown up. "
                    "Use a shorter time, smaller coefficients or a smaller initial state."
                )
            steps = np.maximum(np.ceil(remaining * needed), 1)
            dt, taken, done = remaining / steps, np.minimum(steps, steps_per_check), 0
            for count in np.unique(taken):
                step = stepper(torch.as_tensor(dt * (taken >= count), dtype=state.real.dtype, device=state.device))
                for _ in range(int(count - done)):
                    state = step(state)
                done = count
            remaining = dt * (steps - taken)
        frames.append(observe(state))
    return torch.stack(frames, 1)
