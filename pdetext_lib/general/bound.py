"""The spread error that nine in ten predictions stay under."""

import torch
from torch import Tensor, nn

from pdetext_lib.general.marching import SIGNS

REACH = 3.0  # the most, as a logarithm, that the other signs may move the bound away from the gap
LEAST_GAP = 3e-4


class Bound(nn.Module):
    """The gap between the mirror images, times a factor that a small network sets from the other signs."""

    centre: Tensor
    width: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.factor = nn.Sequential(nn.Linear(SIGNS, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU(), nn.Linear(32, 1))
        self.level = nn.Parameter(torch.ones(()))
        self.register_buffer("centre", torch.zeros(SIGNS))
        self.register_buffer("width", torch.ones(SIGNS))

    def forward(self, signs: Tensor) -> Tensor:
        factor = REACH * torch.tanh(self.factor((signs - self.centre) / self.width)[..., 0] / REACH)
        return ((signs[..., 0].exp() + LEAST_GAP) * (self.level + factor).exp()).nan_to_num(torch.inf, torch.inf)
