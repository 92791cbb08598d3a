"""dU/dt = Ax U + U Ayᵀ + F, exactly in time. Tensors are (sample, mode, mode) in float64, and nothing takes steps."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pdetext_lib.errors import PdeTextError

SERIES_TERMS = 6
SERIES_REACH = 0.05  # ‖A‖ × time within which that many terms give twelve digits
NEGLIGIBLE = 1e-100  # smaller entries would become slow subnormal numbers
SETTLED = 25  # e-foldings of the slowest mode
ROUNDING = 1e-14  # of the fastest rate: a slower one is zero
IMBALANCE = 1e-5  # of the state, in each e-folding


class Propagator(NamedTuple):
    """U becomes along_x U along_yᵀ + gained."""

    along_x: Tensor
    along_y: Tensor
    gained: Tensor

    def __call__(self, state: Tensor) -> Tensor:
        return self.gained.baddbmm(self.along_x.bmm(state), self.along_y.mT)

    def doubled(self) -> Propagator:
        along_x = torch.nn.functional.hardshrink(self.along_x @ self.along_x, NEGLIGIBLE)
        along_y = torch.nn.functional.hardshrink(self.along_y @ self.along_y, NEGLIGIBLE)
        return Propagator(along_x, along_y, self(self.gained))


def diagonal_solution(state: Tensor, rate_x: Tensor, rate_y: Tensor, forcing: Tensor, times: Tensor) -> Tensor:
    """Where Ax and Ay are diagonal, each mode follows u(t) = exp(rate t) u + (exp(rate t) − 1) / rate × F.

    `times` is (sample, time), and the result (sample, time, mode, mode).
    """
    rate = rate_x[:, None, :, None] + rate_y[:, None, None, :]
    rate = torch.where(rate == 0, -NEGLIGIBLE, rate)
    growth = (rate * times[..., None, None]).clamp_(min=-100).expm1_()
    return torch.addcmul(state[:, None], growth, state[:, None] + forcing[:, None] / rate)


def general_solution(state: Tensor, along_x: Tensor, along_y: Tensor, forcing: Tensor, times: np.ndarray) -> Tensor:
    """Advection's eigenvectors are nearly parallel, so its exponential is found by scaling and squaring."""
    gaps = np.diff(times, prepend=0).T
    unit = gaps.min(0)
    powers = [propagator(along_x, along_y, forcing, unit)]  # across 1, 2, 4... units
    states = []
    for gap in gaps:
        count = round(gap[0] / unit[0])
        if abs(gap / unit - count).max() > 1e-9 * count:
            state = propagator(along_x, along_y, forcing, gap)(state)
            count = 0
        for bit in range(count.bit_length()):
            if bit == len(powers):
                powers.append(powers[-1].doubled())
            if count >> bit & 1:
                state = powers[bit](state)
        states.append(state)
    return torch.stack(states, 1)


def propagator(along_x: Tensor, along_y: Tensor, forcing: Tensor, time: np.ndarray) -> Propagator:
    size = sum(torch.linalg.matrix_norm(matrix, 1) for matrix in (along_x, along_y))
    length = torch.as_tensor(time).to(forcing)
    doublings = math.ceil(math.log2(max(1, (size * length).max().item() / SERIES_REACH)))
    short = length[:, None, None] / 2.0**doublings
    identity = torch.eye(forcing.shape[-1]).to(forcing)
    result = Propagator(identity, identity, torch.zeros_like(forcing))
    for order in range(SERIES_TERMS, 0, -1):  # Taylor's series, by Horner's rule
        share = short / order
        result = Propagator(
            identity + share * (along_x @ result.along_x),
            identity + share * (along_y @ result.along_y),
            share * (forcing + along_x @ result.gained + result.gained @ along_y.mT),
        )
    for _ in range(doublings):
        result = result.doubled()
    return result


def steady_state(state: Tensor, along_x: Tensor, along_y: Tensor, forcing: Tensor) -> Tensor:
    """One sample's state once every mode that decays is gone."""
    rates_x, rates_y = torch.linalg.eigvals(along_x), torch.linalg.eigvals(along_y)
    rates = rates_x[:, None] + rates_y
    rounding = ROUNDING * rates.abs().max()
    decays = -rates.real[rates.abs() > rounding]
    if not len(decays):
        raise PdeTextError("This problem has no steady state of its own, since nothing in it diffuses or decays.")
    if decays.min() <= rounding:
        raise PdeTextError("This problem has no steady state: part of it grows or travels for ever. Give a time.")
    time = SETTLED / decays.min().item()
    # Growth along one axis may be outweighed along the other. Sharing it out keeps either from overflowing.
    shift = (rates_x.real.max() - rates_y.real.max()) / 2 * torch.eye(len(state)).to(state)
    across = propagator((along_x - shift)[None], (along_y + shift)[None], forcing[None], np.array([time]))
    settled = across(state[None])
    if torch.dist(across(settled), settled) > SETTLED * IMBALANCE * settled.norm():
        raise PdeTextError(
            "This problem has no steady state: what its source and walls add does not balance, and no wall or decay "
            "can take up the rest. Fix a wall's value, or give a time."
        )
    return settled[0]
