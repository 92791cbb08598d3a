"""Diffusion on the unit square, exact in time: each eigenmode of the Laplacian decays at its own rate."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

NEGLIGIBLE = 15.0  # e-foldings after which a mode is dropped


@cache
def eigenmodes(boundary: str, size: int, coarse: int, like: torch.dtype, device: torch.device) -> tuple[Tensor, ...]:
    """Orthonormal modes (mode, cell), their averages over coarse cells, and their rising eigenvalues."""
    x, index = (np.arange(size) + 0.5) / size, np.arange(size)
    if boundary == "periodic":
        wavenumbers, sine = 2 * np.pi * ((index + 1) // 2), index % 2 == 1
    else:
        sine = np.full(size, boundary == "dirichlet")
        wavenumbers = np.pi * (index + sine)
    modes = np.cos(np.outer(wavenumbers, x) - sine[:, None] * np.pi / 2)
    modes /= np.linalg.norm(modes, axis=1, keepdims=True)
    averages = modes.reshape(size, coarse, -1).mean(-1)
    return tuple(torch.tensor(part, dtype=like, device=device) for part in (modes, averages, wavenumbers**2))


def diffuse(fields: Tensor, boundary: str, spreads: Tensor, coarse: int) -> Tensor:
    """Coarse cell averages (batch, time, x, y) after each of the rising `spreads` (batch, time) = diffusivity × time.

    The walls are homogeneous.
    """
    modes, averages, eigenvalues = eigenmodes(boundary, fields.shape[-1], coarse, fields.dtype, fields.device)
    alive = torch.searchsorted(eigenvalues, NEGLIGIBLE / spreads.amin(0)).clamp(min=1).tolist()
    amplitudes = modes[: alive[0]] @ fields @ modes[: alive[0]].T
    frames = fields.new_empty(*spreads.shape, coarse, coarse)
    start = 0
    while start < len(alive):
        # Later frames need fewer modes, so frames are taken in groups that double in length.
        end, kept = 2 * start + 1, alive[start]
        exponents = (spreads[:, start:end, None] * eigenvalues[:kept]).clamp(max=25)  # avoids slow subnormals
        decayed = averages[:kept].T.contiguous() * torch.exp(-exponents)[:, :, None]
        half = (decayed.flatten(1, 2) @ amplitudes[:, :kept, :kept]).view_as(decayed)
        frames[:, start:end] = half @ decayed.mT
        start = end
    return frames
