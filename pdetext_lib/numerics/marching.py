"""Carry a batch of states through a list of times, each sample at its own stable step."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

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
            needed = _affordable(rate(state), times[-1] - start)
            steps = np.maximum(np.ceil(remaining * needed), 1)
            dt, taken, done = remaining / steps, np.minimum(steps, steps_per_check), 0
            for count in np.unique(taken):
                step = stepper(_like(state, dt * (taken >= count)))
                for _ in range(int(count - done)):
                    state = step(state)
                done = count
            remaining = dt * (steps - taken)
        frames.append(observe(state))
    return torch.stack(frames, 1)


class Outlook(NamedTuple):
    """What a scheme's first stage tells of a state."""

    slope: Tensor  # its time derivative
    rate: Tensor  # the steps that each sample needs per unit time
    step: Callable[[Tensor], Tensor]  # from step lengths to the next state


def march_past(
    state: Tensor,
    times: np.ndarray,
    look: Callable[[Tensor], Outlook],
    observe: Callable[[Tensor], Tensor],
    smooth_for: np.ndarray,
) -> Tensor:
    """Like `march`, for schemes whose steps are about as long as a frame: it steps past frames and interpolates them.

    A cubic must follow each sample for its `smooth_for` time. A longer step stops at the next frame.
    """
    first = observe(state)
    frames = first.new_empty(len(state), len(times) - 1, *first.shape[1:])
    now, upcoming, stops = np.zeros(len(state)), np.zeros(len(state), int), np.append(times[1:], np.inf)
    before = look(state)
    while (now < times[-1]).any():
        longest = now + 1 / _affordable(before.rate, times[-1] - now)
        end = np.minimum(longest, np.maximum(stops[upcoming], now + smooth_for)).clip(max=times[-1])
        reached = before.step(_like(state, end - now))
        after = look(reached)
        while len(due := np.flatnonzero(stops[upcoming] <= end)):
            dt = (end - now)[due]
            weights = _like(state, _hermite((stops[upcoming] - now)[due] / dt, dt)).to(state.dtype)
            rows = due if len(due) < len(state) else slice(None)
            between = torch.zeros_like(state[rows])
            for weight, part in zip(weights, (state, reached, before.slope, after.slope), strict=True):
                between.addcmul_(part[rows], weight.view(-1, *[1] * (state.ndim - 1)))
            frames[due, upcoming[due]] = observe(between)
            upcoming[due] += 1
        state, before, now = reached, after, end
    return frames


def _hermite(done: np.ndarray, dt: np.ndarray) -> np.ndarray:
    """The weights of a step's two ends and of their two slopes, once the fraction `done` of it has passed."""
    left = 1 - done
    return np.array([(1 + 2 * done) * left**2, (1 + 2 * left) * done**2, dt * done * left**2, -dt * left * done**2])


def _affordable(rate: Tensor, duration: float | np.ndarray) -> np.ndarray:
    needed = rate.cpu().numpy().astype(float)
    if not (needed * duration < MAX_STEPS).all():
        raise PdeTextError(
            f"This system would need over {MAX_STEPS:,} time steps, or has blown up. "
            "Use a shorter time, smaller coefficients or a smaller initial state."
        )
    return needed


def _like(state: Tensor, values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=state.real.dtype, device=state.device)
