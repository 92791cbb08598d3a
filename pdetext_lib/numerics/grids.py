"""Square grids, and moving fields between a coarse one and a fine one."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Domain:
    """The square [low, high]², holding either cell averages or the values at each cell's lower corner."""

    low: float
    high: float
    storage: Literal["averages", "points"] = "averages"

    def axis(self, size: int) -> np.ndarray:
        return self.low + (np.arange(size) + (self.storage == "averages") / 2) * (self.high - self.low) / size

    def mesh(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        axis = self.axis(size)
        return np.broadcast_to(axis[:, None], (size, size)), np.broadcast_to(axis, (size, size))

    def coarsen(self, fields: Tensor, size: int) -> Tensor:
        if self.storage == "averages":
            return cell_averages(fields, size)
        factor = fields.shape[-1] // size
        return fields[..., ::factor, ::factor]

    def refine(self, field: np.ndarray, size: int, periodic: bool) -> np.ndarray:
        """A smooth field on a finer grid that `coarsen` takes back to `field`."""
        coarse = field.shape[-1]
        if coarse == size:
            return field
        matrix = _spline(coarse, size, periodic) if self.storage == "averages" else _trigonometric(coarse, size)
        return matrix @ field @ matrix.T


def cell_averages(fields: Tensor, size: int) -> Tensor:
    factor = fields.shape[-1] // size
    rows = fields.unflatten(-2, (size, factor)).sum(-2)
    return rows.transpose(-1, -2).unflatten(-2, (size, factor)).sum(-2).transpose(-1, -2) / factor**2


def per_sample(values: list[float], like: Tensor, axes: int) -> Tensor:
    """One value for each sample, shaped to broadcast over this many further axes."""
    return torch.tensor(values, dtype=like.real.dtype, device=like.device).view(-1, *[1] * axes)


@cache
def _spline(coarse: int, fine: int, periodic: bool) -> np.ndarray:
    """Differences of a cubic spline through the running integral, which keeps every coarse cell's average."""
    from scipy.interpolate import CubicSpline

    edges = np.linspace(0, 1, coarse + 1)
    integrals = (np.tri(coarse + 1, coarse, -1) - edges[:, None]) / coarse
    spline = CubicSpline(edges, integrals, bc_type="periodic" if periodic else "not-a-knot")
    return np.diff(spline(np.linspace(0, 1, fine + 1)), axis=0) * fine + 1 / coarse


@cache
def _trigonometric(coarse: int, fine: int) -> np.ndarray:
    from scipy.signal import resample

    return resample(np.eye(coarse), fine)
