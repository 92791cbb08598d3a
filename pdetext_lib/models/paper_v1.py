"""The simplified FactFormer that models stored in format 1 call "paper". It is here so that they still open."""

import torch
from torch import Tensor, nn

from pdetext_lib.models.backbone import Backbone, Condition, Layout
from pdetext_lib.models.factorized import FactorizedAttention
from pdetext_lib.models.multimodal import MultimodalBlock
from pdetext_lib.models.paper import FactFormer

POSITION_SCALE = 2.0  # cycles across the domain


class SimplifiedFactFormer(Backbone):
    text_inputs = ("from_text.weight",)
    fourier: Tensor

    sizes = staticmethod(FactFormer.sizes)

    def __init__(
        self,
        layout: Layout,
        depth: int,
        hidden: int,
        head_dim: int,
        heads: int,
        kernel_multiplier: int,
        latent_multiplier: int,
    ) -> None:
        super().__init__()
        shape, latent = (layout.x, layout.y), hidden * latent_multiplier
        self.lift = nn.Linear(layout.channels, hidden)
        self.from_lead = nn.Linear(1, hidden, bias=False) if layout.task == "any_time" else None
        self.register_buffer("fourier", POSITION_SCALE * torch.randn(2, hidden // 2))
        self.from_position = nn.Linear(hidden // 2 * 2, hidden)
        self.fusion = nn.ModuleList(
            MultimodalBlock(layout, hidden, heads) for _ in range(2 if layout.text_width else 0)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(hidden), FactorizedAttention(hidden, heads, head_dim, head_dim * kernel_multiplier, shape)
            )
            for _ in range(depth)
        )
        self.expand = nn.Linear(hidden, latent)
        self.propagate = nn.Sequential(nn.Linear(latent, latent), nn.GELU(), nn.Linear(latent, latent))
        self.decode = nn.Sequential(nn.Linear(latent, latent // 2), nn.GELU(), nn.Linear(latent // 2, layout.channels))

    def forward(self, state: Tensor, condition: Condition) -> Tensor:
        x, y = (torch.arange(size, device=state.device) / size for size in state.shape[1:3])
        angles = 2 * torch.pi * (x[:, None, None] * self.fourier[0] + y[:, None] * self.fourier[1])
        field = self.lift(state) + self.from_position(torch.cat([angles.sin(), angles.cos()], -1))
        if self.from_lead:
            field = field + self.from_lead(condition.lead[:, None])[:, None, None]
        if self.fusion:
            field = self.fusion[0](field, condition.text)
        for block in self.blocks:
            field = field + block(field)
        if self.fusion:
            field = self.fusion[1](field, condition.text)
        latent = self.expand(field)
        return self.decode(latent + self.propagate(latent)).float()
