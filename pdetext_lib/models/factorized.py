"""A light form of FactFormer's factorized attention, whose kernels wrap around. `paper.py` has the published one."""

import torch
from torch import Tensor, nn


class AxisKernel(nn.Module):
    """One softmax-free kernel (batch, head, n, n) from a field's profile (batch, n, width) along an axis."""

    turns: Tensor

    def __init__(self, width: int, heads: int, rank: int, size: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU())
        self.queries_keys = nn.Linear(width, 2 * heads * rank, bias=False)
        # Rotary positions turn a whole number of times across the domain, so kernels wrap around it.
        cycles = 1 + torch.arange(heads * rank // 2) % max(1, min(size // 2, 8))
        angles = 2 * torch.pi * torch.arange(size)[:, None, None] / size * cycles.view(heads, -1)
        self.register_buffer("turns", torch.stack([angles.cos(), angles.sin()]), persistent=False)

    def forward(self, profile: Tensor) -> Tensor:
        first, second = (
            self.queries_keys(self.project(profile)).unflatten(-1, (2, 2, self.heads, -1)).movedim(2, 0).unbind(3)
        )
        cos, sin = self.turns
        queries, keys = torch.cat([first * cos - second * sin, first * sin + second * cos], -1).transpose(2, 3)
        return queries @ keys.mT / profile.shape[1]


class FactorizedAttention(nn.Module):
    """Mixes (batch, x, y, width) along x and then y, with kernels made from the field's mean along the other axis."""

    def __init__(self, width: int, heads: int, head_width: int, rank: int, shape: tuple[int, int]) -> None:
        super().__init__()
        self.heads = heads
        self.values = nn.Linear(width, heads * head_width, bias=False)
        self.along_x, self.along_y = (AxisKernel(width, heads, rank, size) for size in shape)
        self.out = nn.Linear(heads * head_width, width, bias=False)

    def forward(self, field: Tensor) -> Tensor:
        batch, nx, ny, _ = field.shape
        values = self.values(field).view(batch, nx, ny, self.heads, -1).permute(0, 3, 1, 4, 2).flatten(3)
        values = (self.along_x(field.mean(2)) @ values).view(batch, self.heads, -1, ny)
        values = (values @ self.along_y(field.mean(1)).mT).view(batch, self.heads, nx, -1, ny)
        values = values * torch.rsqrt(values.float().square().mean((2, 3, 4), keepdim=True) + 1e-2).to(values.dtype)
        return self.out(values.permute(0, 2, 4, 1, 3).flatten(3))
