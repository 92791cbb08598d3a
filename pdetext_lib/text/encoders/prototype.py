"""Prototype numerals (NumGPT, 2021): a token for the power of ten, plus the mantissa's nearness to fixed prototypes."""

from typing import Any

import torch
from torch import Tensor, nn

from pdetext_lib.text.encoders.transformer import GAIN, HIDDEN, TextTransformer

PROTOTYPES = 21  # evenly spaced from -10 to 10
SIGMA = 1.0


class Prototype(TextTransformer):
    decades = range(-12, 13)
    number_tokens = len(decades)

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.mantissas = nn.Parameter(torch.randn(PROTOTYPES, HIDDEN) / GAIN)

    def spell(self, value: float) -> list[tuple[int, float]]:
        mantissa, decade = self.scientific(value, 9)
        return [(self.decades.index(decade), mantissa)]

    def embed(self, ids: Tensor, values: Tensor) -> Tensor:
        distances = values[..., None] - torch.linspace(-10, 10, PROTOTYPES, device=values.device)
        nearness = torch.exp(-(distances / SIGMA).square().clamp(max=30)) * (ids >= self.first_number)[..., None]
        return super().embed(ids, values) + GAIN * nearness @ self.mantissas
