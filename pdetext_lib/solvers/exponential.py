"""du/dt = rate · u + N(u), with a diagonal `rate` taken exactly: the fourth-order scheme of Krogstad (2005).

Each sample of a batch has its own step, chosen from an error estimate. Frames between steps come from the scheme's own
continuous form, so no step has to stop at one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.solvers.scheme import BlowUp, too_many_steps

MAX_STEPS = 100_000
MAX_MODE_STEPS = 2**30  # modes × steps: a few minutes of one core
TRIAL_STEPS = 400  # after which the step is taken to have settled, and the steps to come are counted
FIRST_STEP = 0.01  # of the whole time
EXPLODED = 30  # times its size after the first step
NEAR_ZERO = 0.02  # nearer than this, the φ functions' recurrence loses digits, so their series is used


class Weights(NamedTuple):
    """With z = rate × step: exp(z), and step × φk(z) for k = 1, 2, 3, where φk(z) = Σ zⁿ / (n + k)!."""

    decay: Tensor
    first: Tensor
    second: Tensor
    third: Tensor


class Forcing(NamedTuple):
    """N over one step, as constant + slope θ + curvature θ² / 2 for θ from 0 to 1."""

    constant: Tensor
    slope: Tensor
    curvature: Tensor


def integrate(
    state: Tensor,
    rate: Tensor,
    nonlinear: Callable[[Tensor], Tensor],
    times: np.ndarray,
    allowance: Callable[[Tensor], Tensor],
    observe: Callable[[Tensor, np.ndarray], Tensor],
    may_explode: bool = True,
) -> Tensor:
    """`observe(states, samples)` at `times` (sample, time), as (sample, time, x, y).

    `state` is (sample, mode, mode), and `rate` is that in float64, nowhere positive. `nonlinear` returns a new tensor.
    `allowance(state)` is the norm of the error that each sample may make in one step. If it `may_explode`, a growing
    state that stalls is a `BlowUp`.
    """
    now, end = np.zeros(len(state)), times[:, -1]
    step = end * FIRST_STEP
    first = observe(state, np.arange(len(state)))
    frames = first.new_empty(*times.shape, *first.shape[1:])
    start_size = _norm(state) if may_explode else np.full(len(state), np.inf)
    half, whole = weights_of(rate, step / 2, state), weights_of(rate, step, state)
    for count in range(MAX_STEPS):
        forcing = _stages(state, nonlinear, half, whole)
        reached = _advanced(state, forcing, whole)
        # The difference from the scheme of second order, which takes N for a straight line.
        error = _norm((whole.third - whole.second / 2) * forcing.curvature) / allowance(reached).cpu().numpy()
        accepted = (error <= 1) & (now < end)

        samples, due = np.nonzero(accepted[:, None] & (times > now[:, None]) & (times <= (now + step)[:, None]))
        for part in range(0, len(due), 8):  # a few at a time stay in the cache
            rows, columns = samples[part : part + 8], due[part : part + 8]
            elapsed = times[rows, columns] - now[rows]
            frames[rows, columns] = observe(_between(state, forcing, rate, rows, elapsed, step[rows]), rows)

        state = reached if accepted.all() else torch.where(_each(accepted, state).bool(), reached, state)
        now = now + step * accepted
        if (now >= end).all():
            return frames
        start_size = np.where(start_size > 0, start_size, _norm(state)) if count < TRIAL_STEPS else start_size
        wanted = np.where(now < end, np.minimum(step * _growth(error), np.maximum(step, end - now)), step)
        _check_progress(state, start_size, now, (end - now) / wanted, count)
        if (wanted != step).any():
            step = wanted
            half, whole = weights_of(rate, step / 2, state), weights_of(rate, step, state)
    raise too_many_steps(count + ((end - now) / step).max(), MAX_STEPS)


def weights_of(rate: Tensor, step: np.ndarray, like: Tensor) -> Weights:
    length = _each(step, rate)
    z = rate * length
    decay = z.clamp(min=-40).exp()  # anything smaller would turn into slow subnormal numbers
    near = z > -NEAR_ZERO
    third = 1 / 6 + z * (1 / 24 + z * (1 / 120 + z * (1 / 720 + z / 5040)))
    second = 1 / 2 + z * third
    first = torch.where(near, 1 + z * second, z.expm1() / z)
    second = torch.where(near, second, (first - 1) / z)
    third = torch.where(near, third, (second - 1 / 2) / z)
    return Weights(*(part.to(like.dtype) for part in (decay, first * length, second * length, third * length)))


def _stages(state: Tensor, nonlinear: Callable[[Tensor], Tensor], half: Weights, whole: Weights) -> Forcing:
    at_start = nonlinear(state)
    midway = (half.decay * state).addcmul_(half.first, at_start)
    first_gain = nonlinear(midway).sub_(at_start)
    second_gain = nonlinear(midway.addcmul_(half.second, first_gain, value=2)).sub_(at_start)
    end = (whole.decay * state).addcmul_(whole.first, at_start).addcmul_(whole.second, second_gain, value=2)
    last_gain = nonlinear(end).sub_(at_start)
    curvature = 4 * (last_gain - first_gain - second_gain)
    return Forcing(at_start, last_gain.sub_(curvature, alpha=1 / 2), curvature)


def _advanced(state: Tensor, forcing: Forcing, weights: Weights) -> Tensor:
    result = weights.decay * state
    result.addcmul_(weights.first, forcing.constant)
    result.addcmul_(weights.second, forcing.slope)
    return result.addcmul_(weights.third, forcing.curvature)


def _between(
    state: Tensor, forcing: Forcing, rate: Tensor, rows: np.ndarray, elapsed: np.ndarray, step: np.ndarray
) -> Tensor:
    """These samples' states, part of the way through their steps."""
    share = _each(elapsed / step, state)
    picked = slice(None) if len(state) == 1 else rows
    partial = Forcing(forcing.constant[picked], forcing.slope[picked] * share, forcing.curvature[picked] * share**2)
    return _advanced(state[picked], partial, weights_of(rate[picked], elapsed, state))


def _growth(error: np.ndarray) -> np.ndarray:
    """The factor for the next step. It is gentle, lest a step near its limit of stability swing about that."""
    factor = np.clip(0.85 * (np.nan_to_num(error, nan=np.inf) + 1e-9) ** -0.2, 0.1, 3)
    return np.where((error <= 1) & (abs(factor - 1) < 0.07), 1, factor)  # a small change is not worth new weights


def _check_progress(state: Tensor, start_size: np.ndarray, now: np.ndarray, to_come: np.ndarray, count: int) -> None:
    limit = min(MAX_STEPS, MAX_MODE_STEPS / state[0].numel())
    stuck = (count + to_come > limit) & ((count > TRIAL_STEPS) | (to_come > 1e15))
    if stuck.any():
        if (exploded := stuck & (_norm(state) > EXPLODED * start_size)).any():
            raise BlowUp(now[exploded].min())
        raise too_many_steps(to_come.max(), limit)


def _norm(state: Tensor) -> np.ndarray:
    parts = torch.view_as_real(state) if state.is_complex() else state
    return torch.linalg.vector_norm(parts.flatten(1), dim=1).cpu().numpy().astype(float)


def _each(values: np.ndarray, like: Tensor) -> Tensor:
    """One value for each sample, shaped to broadcast over its modes."""
    return torch.as_tensor(values[:, None, None]).to(like)
