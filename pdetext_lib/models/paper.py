"""The paper's model: FactFormer (Li, Shu and Barati Farimani, arXiv 2305.17560), between two multimodal blocks.

docs/training.md lists what differs from the two papers.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pdetext_lib.models.backbone import Backbone, Condition, Layout
from pdetext_lib.models.multimodal import MultimodalBlock

# Appendix B's Tables 1 and 2, as (hidden, head_dim, heads), by (whether next step, whether there is text).
PRESETS = {(True, False): (32, 4, 4), (True, True): (32, 1, 1), (False, False): (64, 4, 4), (False, True): (32, 4, 4)}

# The rest are the settings of FactFormer's reference implementation.
FOURIER_SCALE = 8.0  # the standard deviation of the position features' frequencies, in cycles across the domain
FASTEST_ROTATION = 64.0  # radians across the domain
ROTARY_BASE = 10_000.0
QUERY_KEY_GAIN = 0.02
DECODER_GROUPS = 8


class AxialKernel(nn.Module):
    """A = rotary(Q) rotary(K)ᵀ for each head, without softmax or scaling, from the field's profile along one axis."""

    def __init__(self, width: int, heads: int, rank: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.Linear(width, width, bias=False), nn.LayerNorm(width))
        self.gated = nn.Linear(width, 2 * width)
        self.mix = nn.Linear(width, width)
        self.queries = nn.Linear(width, heads * rank, bias=False)
        self.keys = nn.Linear(width, heads * rank, bias=False)
        nn.init.xavier_uniform_(self.queries.weight, QUERY_KEY_GAIN)
        nn.init.xavier_uniform_(self.keys.weight, QUERY_KEY_GAIN)

    def forward(self, profile: Tensor) -> Tensor:
        """From (batch, point, width) to (batch, head, point, point)."""
        gate, signal = self.gated(self.project(profile)).chunk(2, -1)
        features = self.mix(F.gelu(gate) * signal)
        queries = self.queries(features).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        keys = self.keys(features).unflatten(-1, (self.heads, -1)).transpose(1, 2)
        return rotated(queries) @ rotated(keys).mT


def rotated(vectors: Tensor) -> Tensor:
    """Rotary positions: each pair of entries of (..., point, rank) turns in proportion to its point's coordinate."""
    points, rank = vectors.shape[-2:]
    positions = torch.arange(points, device=vectors.device) / points
    rates = FASTEST_ROTATION * ROTARY_BASE ** (-torch.arange(0, rank, 2, device=vectors.device) / rank)
    angles = positions[:, None] * rates
    first, second = vectors.chunk(2, -1)
    return torch.cat([first * angles.cos() - second * angles.sin(), first * angles.sin() + second * angles.cos()], -1)


class FactorizedBlock(nn.Module):
    """U + MLP(InstanceNorm(V ×₁ Aˣ ×₂ Aʸ)), once Fourier features of position have been added to U."""

    frequencies: Tensor

    def __init__(self, width: int, heads: int, head_width: int, rank: int) -> None:
        super().__init__()
        self.heads = heads
        self.register_buffer("frequencies", FOURIER_SCALE * torch.randn(2, width // 2))
        self.from_position = nn.Linear(width // 2 * 2, width)
        self.norm = nn.LayerNorm(width)
        self.values = nn.Linear(width, heads * head_width, bias=False)
        self.to_profiles = nn.Linear(width, width, bias=False)
        self.along_x = AxialKernel(width, heads, rank)
        self.along_y = AxialKernel(width, heads, rank)
        self.out = nn.Sequential(
            nn.Linear(heads * head_width, width, bias=False), nn.GELU(), nn.Linear(width, width, bias=False)
        )

    def forward(self, field: Tensor) -> Tensor:
        _, nx, ny, _ = field.shape
        x = torch.arange(nx, device=field.device)[:, None, None] / nx
        y = torch.arange(ny, device=field.device)[:, None] / ny
        angles = 2 * torch.pi * (x * self.frequencies[0] + y * self.frequencies[1])
        field = field + self.from_position(torch.cat([angles.sin(), angles.cos()], -1))

        normed = self.norm(field)
        kernel_x = self.along_x(self.to_profiles(normed.mean(2)))
        kernel_y = self.along_y(self.to_profiles(normed.mean(1)))
        values = self.values(normed).unflatten(-1, (self.heads, -1))
        values = torch.einsum("bhix,bxyhc->biyhc", kernel_x, values)
        values = torch.einsum("bhjy,biyhc->bhcij", kernel_y, values).flatten(1, 2)
        return field + self.out(F.instance_norm(values.float()).permute(0, 2, 3, 1))


class FactFormer(Backbone):
    text_inputs = ("from_text.weight",)

    @staticmethod
    def sizes(layout: Layout) -> dict[str, Any]:
        hidden, head_dim, heads = PRESETS[layout.task == "next_step", layout.text_width > 0]
        multipliers = {"kernel_multiplier": 2, "latent_multiplier": 2}
        return {"depth": 1, "hidden": hidden, "head_dim": head_dim, "heads": heads} | multipliers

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
        latent, rank = hidden * latent_multiplier, head_dim * kernel_multiplier
        if rank % 2 or hidden % DECODER_GROUPS:
            raise ValueError(f"hidden must be a multiple of {DECODER_GROUPS}, and head_dim × kernel_multiplier even")
        self.lift = nn.Linear(layout.channels, hidden)
        self.from_lead = nn.Linear(1, hidden, bias=False) if layout.task == "any_time" else None
        self.fusion = nn.ModuleList(
            MultimodalBlock(layout, hidden, heads) for _ in range(2 if layout.text_width else 0)
        )
        self.blocks = nn.Sequential(*(FactorizedBlock(hidden, heads, head_dim, rank) for _ in range(depth)))
        self.expand = nn.Linear(hidden, latent)  # its bias is the embedding of the one latent time step
        self.propagate = nn.Sequential(
            nn.LayerNorm(latent), nn.Linear(latent, hidden), nn.GELU(), nn.Linear(hidden, latent)
        )
        self.decode = nn.Sequential(
            nn.GroupNorm(DECODER_GROUPS * latent_multiplier, latent),
            nn.Conv2d(latent, hidden, 1, groups=DECODER_GROUPS, bias=False),
            nn.GELU(),
            nn.Conv2d(hidden, hidden // 2, 1, bias=False),
            nn.GELU(),
            nn.Conv2d(hidden // 2, layout.channels, 1),
        )

    def forward(self, state: Tensor, condition: Condition) -> Tensor:
        field = self.lift(state)
        if self.from_lead:
            field = field + self.from_lead(condition.lead[:, None])[:, None, None]
        if self.fusion:
            field = self.fusion[0](field, condition.text)
        field = self.blocks(field)
        if self.fusion:
            field = self.fusion[1](field, condition.text)
        latent = self.expand(field)
        latent = latent + self.propagate(latent)
        return self.decode(latent.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).float()
