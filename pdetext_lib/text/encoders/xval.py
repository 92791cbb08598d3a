"""xVal (Golkar et al., 2023): every number is the same token, and its value scales that token's embeddings.

There is one embedding for each power of ten, scaled by tanh(value × 10^i) less the same at the next scale down. These
differences span the same functions as the tanhs themselves, but the saturated scales cancel, so 1e-8 stands out as
clearly as 1 does.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pdetext_lib.errors import PdeTextError
from pdetext_lib.text.encoders.encoder import Features
from pdetext_lib.text.encoders.transformer import GAIN, HIDDEN, TextTransformer

NUMBER, MASK = 0, 1


class XVal(TextTransformer):
    """The number head predicts a masked value's rank among the training numbers, so that all sizes count alike."""

    decades = range(-12, 13)
    number_tokens = 2

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.scales = nn.Parameter(torch.randn(len(self.decades) + 2, HIDDEN) / GAIN)
        self.number_head = nn.Sequential(nn.Linear(HIDDEN, HIDDEN), nn.GELU(), nn.Linear(HIDDEN, 1))

    def spell(self, value: float) -> list[tuple[int, float]]:
        if math.isnan(value):
            return [(MASK, 0.0)]
        self.scientific(value, 9)  # refuses a size that no scale reaches
        return [(NUMBER, value)]

    def embed(self, ids: Tensor, values: Tensor) -> Tensor:
        sizes = 10.0 ** torch.arange(self.decades.stop + 1, self.decades.start - 2, -1, device=values.device)
        return super().embed(ids, values) + 2 * GAIN * torch.tanh(values[..., None] / sizes).diff() @ self.scales

    def auxiliary_loss(self, features: Features) -> Tensor | float:
        """The number head's squared error on one number of each text, masked at random."""
        ids, values = features["ids"].cpu(), features["values"].cpu()
        numbers = ids == self.first_number + NUMBER
        masked = numbers & nn.functional.one_hot((numbers * (1 + torch.rand(ids.shape))).argmax(1), ids.shape[1]).bool()
        ranks = self._ranks(ids.masked_fill(masked, self.first_number + MASK), values.masked_fill(masked, 0))
        truth = ranks.new_tensor(np.interp(values[masked].numpy(), self.cdf.knots, self.cdf.ranks))
        return (ranks - truth).square().sum() / len(ids)

    @torch.no_grad()
    def predict_masked(self, text: str) -> list[float]:
        """The number head's value for each "[??]", from the rest of the text alone."""
        features = self.prepare([text], blanks=True)
        ranks = self._ranks(features["ids"], features["values"])
        if not len(ranks):
            raise PdeTextError("The text has no blank. Write [??] in place of the number to predict.")
        return np.interp(ranks.cpu().numpy(), self.cdf.ranks, self.cdf.knots).tolist()

    def _ranks(self, ids: Tensor, values: Tensor) -> Tensor:
        ids, values = ids.to(self.scales.device), values.to(self.scales.device)
        return 0.5 + self.number_head(self.states(ids, values)[ids == self.first_number + MASK])[:, 0]
