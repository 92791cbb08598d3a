"""The layers that have no weights. Each knows the walls. Fields are (batch, channel, x, y)."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pdetext_lib.models.hopping.setting import Axis, Setting


def each(values: Tensor) -> Tensor:
    """One number for each sample, shaped to scale its fields."""
    return values[:, None, None, None]


def wall_gaps(u: Tensor, axis: Axis) -> Tensor:
    """The value on the two walls across x, minus that of the cells beside them: (batch, 1, side, y)."""
    beside = torch.stack([u[:, :, 0], u[:, :, -1]], 2)
    return axis.walls[:, None] - axis.shares[:, None, :, None] * beside


def padded(field: Tensor, axis: Axis, gaps: Tensor | None = None) -> Tensor:
    """With a cell beyond each wall across x: the opposite one if periodic, or else the nearest, past its gap."""
    first, last = field[:, :, :1], field[:, :, -1:]
    below = first if gaps is None else first + 2 * gaps[:, :, :1]
    above = last if gaps is None else last + 2 * gaps[:, :, 1:]
    periodic = each(axis.periodic) > 0
    return torch.cat([last.where(periodic, below), field, first.where(periodic, above)], 2)


def curvatures(u: Tensor, setting: Setting) -> Tensor:
    """The second differences along x and y, as two channels."""
    along_x = padded(u, setting.x, wall_gaps(u, setting.x)).diff(n=2, dim=2)
    along_y = padded(u.mT, setting.y, wall_gaps(u.mT, setting.y)).diff(n=2, dim=2).mT
    return torch.cat([along_x, along_y], 1)


def framed(fields: Tensor, setting: Setting, is_u: bool = False) -> Tensor:
    """With a cell beyond all four walls. Only u itself obeys the walls' conditions."""
    tall = padded(fields, setting.x, wall_gaps(fields, setting.x) if is_u else None)
    gaps = functional.pad(wall_gaps(fields.mT, setting.y), (1, 1, 0, 0), "replicate") if is_u else None
    return padded(tall.mT, setting.y, gaps).mT


def upstream(shift: Tensor, setting: Setting) -> Tensor:
    """The place (batch, 2, x, y) that lies `shift` behind each cell, wrapped around or stopped at the wall."""
    nx, ny = shift.shape[2:]
    x = torch.arange(nx, device=shift.device)[:, None] + 0.5 - shift[:, :1]
    y = torch.arange(ny, device=shift.device) + 0.5 - shift[:, 1:]
    x = torch.where(each(setting.x.periodic) > 0, x % nx, x.clamp(0, nx))
    y = torch.where(each(setting.y.periodic) > 0, y % ny, y.clamp(0, ny))
    return torch.cat([x, y], 1)


def sampled_at(frame: Tensor, place: Tensor) -> Tensor:
    """Framed fields at these places, linearly."""
    x = 2 * (place[:, 0] + 1) / frame.shape[2] - 1
    y = 2 * (place[:, 1] + 1) / frame.shape[3] - 1
    return functional.grid_sample(frame, torch.stack([y, x], -1), padding_mode="border", align_corners=False)


def straightened(samples: Tensor, place: Tensor) -> Tensor:
    """From linear samples of [u, its two curvatures], a sample of u that is right to third order."""
    part = (place - 0.5) % 1
    return samples[:, :1] - (part * (1 - part) / 2 * samples[:, 1:3]).sum(1, keepdim=True)


def second_difference(cells: int, periodic: bool, low: float, high: float) -> np.ndarray:
    """As a matrix. `low` and `high` are the walls' shares."""
    matrix = np.eye(cells, k=1) - 2 * np.eye(cells) + np.eye(cells, k=-1)
    if periodic:
        matrix[0, -1] = matrix[-1, 0] = 1
    else:
        matrix[0, 0] += 1 - 2 * low
        matrix[-1, -1] += 1 - 2 * high
    return matrix


@lru_cache(maxsize=256)
def wall_modes(cells: int, periodic: bool, low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    roughness, modes = np.linalg.eigh(-second_difference(cells, periodic, low, high))
    return modes, np.where(roughness > 1e-12, roughness, 0)


def in_modes(fields: Tensor, setting: Setting) -> Tensor:
    return setting.x.modes[:, None].mT @ fields @ setting.y.modes[:, None]


def in_cells(amplitudes: Tensor, setting: Setting) -> Tensor:
    return setting.x.modes[:, None] @ amplitudes @ setting.y.modes[:, None].mT


def roughness(weight_x: Tensor, weight_y: Tensor, setting: Setting) -> Tensor:
    """Of each pair of modes, with a weight for each axis: (batch, 1, mode, mode)."""
    along_x = weight_x[:, None] * setting.x.roughness
    along_y = weight_y[:, None] * setting.y.roughness
    return (along_x[:, :, None] + along_y[:, None, :])[:, None]


def induced_flow(u: Tensor) -> Tensor:
    """The velocity that u would have as a periodic vorticity: (ψ_y, −ψ_x), where −∇²ψ = u."""
    nx, ny = u.shape[2:]
    kx = 2 * torch.pi * torch.fft.fftfreq(nx, device=u.device)[:, None]
    ky = 2 * torch.pi * torch.fft.rfftfreq(ny, device=u.device)
    turn = torch.stack(torch.broadcast_tensors(ky, -kx)) / (kx**2 + ky**2).clamp(min=1e-9)
    real, imaginary = torch.view_as_real(torch.fft.rfft2(u)).unbind(-1)
    return torch.fft.irfft2(torch.view_as_complex(torch.stack([-imaginary * turn, real * turn], -1)), s=(nx, ny))


def rms(fields: Tensor) -> Tensor:
    """Summed over the channels, and averaged over the cells."""
    return (fields.square().sum(1, keepdim=True).mean((2, 3), keepdim=True) + 1e-14).sqrt()
