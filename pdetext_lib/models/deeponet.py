"""DeepONet (Lu et al., arXiv 1910.03193): a branch net weighs the basis functions that a trunk net draws."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from pdetext_lib.models.backbone import Layout
from pdetext_lib.models.conditioned import Conditioned

HALVINGS = 3  # of the grid, by the branch's convolutions
HARMONICS = 8  # of each coordinate, given to the trunk


class DeepOnet(Conditioned):
    @staticmethod
    def sizes(layout: Layout) -> dict[str, Any]:
        return {"hidden": 32, "width": 128, "basis": 64, "heads": 4}

    def __init__(self, layout: Layout, hidden: int, width: int, basis: int, heads: int) -> None:
        super().__init__(layout, hidden, heads)
        cells = math.prod(math.ceil(size / 2**HALVINGS) for size in (layout.x, layout.y))
        self.branch = nn.Sequential(
            *(layer for _ in range(HALVINGS) for layer in (nn.Conv2d(hidden, hidden, 3, 2, 1), nn.GELU())),
            nn.Flatten(),
            nn.Linear(cells * hidden, width),
            nn.GELU(),
            nn.Linear(width, basis * hidden),
            nn.Unflatten(1, (basis, hidden)),
        )
        self.trunk = nn.Sequential(
            nn.Linear(4 * HARMONICS, width), nn.GELU(), nn.Linear(width, width), nn.GELU(), nn.Linear(width, basis)
        )

    def operator(self, field: Tensor) -> Tensor:
        harmonics = torch.arange(1, HARMONICS + 1, device=field.device)
        angles = (torch.pi * self.positions[..., None] * harmonics).flatten(2)
        basis = self.trunk(torch.cat([angles.sin(), angles.cos()], -1))
        return torch.einsum("xyp,bph->bxyh", basis, self.branch(field.permute(0, 3, 1, 2)))
