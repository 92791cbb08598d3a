"""The default model: a multi-scale FactFormer whose every block the text modulates.

A U shape on 2x2 patches. It outputs not the field but how to change it at each point: a shift, a mixture of blurs,
and a remainder. All three grow from zero with the lead time.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pdetext_lib.models.backbone import Backbone, Condition, Layout
from pdetext_lib.models.factorized import FactorizedAttention
from pdetext_lib.models.filters import BLURS, Filters

MIN_SPREAD = 0.05  # of the training data's, so that a flat field is not blown up
POSITIONS = 12  # features of each cell's place
HALF_LEAD = 0.3  # at which the shift and the remainder reach half their size


def zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def patches(field: Tensor) -> Tensor:
    """(batch, x, y, c) as (batch, x/2, y/2, 4c)."""
    even = F.pad(field, (0, 0, 0, field.shape[2] % 2, 0, field.shape[1] % 2))
    return even.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).transpose(2, 3).flatten(3)


def unpatched(field: Tensor, like: Tensor) -> Tensor:
    whole = field.unflatten(3, (2, 2, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)
    return whole[:, : like.shape[1], : like.shape[2]]


class Block(nn.Module):
    """A gated 3x3 convolution, then factorized attention if the grid's `shape` is given."""

    def __init__(self, width: int, context: int, shape: tuple[int, int] | None) -> None:
        super().__init__()
        self.modulation = zeroed(nn.Linear(context, (6 if shape else 3) * width))
        self.stencil = nn.Linear(9 * width, 2 * width)
        self.out = nn.Linear(width, width, bias=False)
        self.attention = FactorizedAttention(width, 2, width // 4, 16, shape) if shape else None

    def forward(self, field: Tensor, context: Tensor, periodic: Tensor) -> Tensor:
        width = field.shape[-1]
        modulation = self.modulation(context)[:, None, None].to(field.dtype).split(width, -1)
        inner, wrap = _modulated(field, *modulation[:2]), periodic.to(field.dtype).view(-1, 1, 1, 1)
        inner = torch.cat([wrap * inner[:, :, -1:], inner, wrap * inner[:, :, :1]], 2)
        inner = torch.cat([wrap * inner[:, -1:], inner, wrap * inner[:, :1]], 1)
        kernel = self.stencil.weight.view(-1, 3, 3, width).permute(0, 3, 1, 2)
        signal, gate = F.conv2d(inner.permute(0, 3, 1, 2), kernel, self.stencil.bias).permute(0, 2, 3, 1).chunk(2, -1)
        field = field + (1 + modulation[2]) * self.out(signal * F.silu(gate))
        if self.attention:
            field = field + (0.2 + modulation[5]) * self.attention(_modulated(field, *modulation[3:5]))
        return field


def _modulated(field: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    # Soft normalisation: small signals pass linearly, large ones are bounded.
    return field * torch.rsqrt(0.5 + 0.5 * field.square().mean(-1, keepdim=True)).to(field.dtype) * (1 + scale) + shift


class Modulated(Backbone):
    optimizer = "muon"
    learning_rate = 4e-3
    loss = "relative_change"
    text_inputs = ("from_text.weight",)
    positions: Tensor
    blur_leads: Tensor

    @staticmethod
    def sizes(layout: Layout) -> dict[str, Any]:
        return {"widths": [32, 64, 96], "context": 128}

    def __init__(self, layout: Layout, widths: list[int], context: int) -> None:
        super().__init__()
        self.least_spread = 1.0 if layout.inputs else MIN_SPREAD  # a source changes even a flat field
        self.filters = Filters(layout.x, layout.y)
        self.from_text = nn.Linear(layout.text_width, 2 * context, bias=False) if layout.text_width else None
        self.from_state = nn.Linear(3 + 2 * layout.channels, 2 * context)
        self.to_context = nn.Sequential(
            nn.GLU(), nn.Linear(context, context), nn.SiLU(), nn.Linear(context, context), nn.SiLU()
        )
        self.guess_periodic = zeroed(nn.Linear(2 * context, 1))
        self.lift = nn.Linear(4 * Filters.INPUTS * layout.channels, widths[0])
        self.from_position = nn.Linear(4 * POSITIONS, widths[0], bias=False)
        self.position_gain = zeroed(nn.Linear(context, widths[0]))
        shapes = [(-(-layout.x // 2**level), -(-layout.y // 2**level)) for level in range(1, len(widths) + 1)]
        self.down, self.up = (
            nn.ModuleList(Block(width, context, shapes[level] if level else None) for level, width in enumerate(widths))
            for _ in range(2)
        )
        steps = list(pairwise(widths))
        self.coarsen = nn.ModuleList(nn.Linear(4 * fine, coarse, bias=False) for fine, coarse in steps)
        self.refine = nn.ModuleList(nn.Linear(coarse, 4 * fine, bias=False) for fine, coarse in steps)
        outputs = 2 + (2 + len(BLURS)) * layout.channels
        self.head = zeroed(nn.Linear(widths[0], 4 * outputs, bias=False))
        self.uniform = zeroed(nn.Linear(context, outputs))
        self.register_buffer("positions", patches(_positions(layout.x, layout.y)[None]), persistent=False)
        self.register_buffer("blur_leads", torch.tensor(BLURS).view(-1, 1, 1) ** 2 / 40, persistent=False)

    def edge_layers(self) -> list[nn.Module | None]:
        modulations = [block.modulation for block in self.modules() if isinstance(block, Block)]
        inputs = [self.from_text, self.from_state, self.from_position, self.position_gain]
        return [*inputs, *modulations, self.head, self.uniform]

    def forward(self, state: Tensor, condition: Condition) -> Tensor:
        with torch.autocast(state.device.type, enabled=False):
            planes = state.permute(0, 3, 1, 2).contiguous()
            mean = planes.mean((2, 3), keepdim=True)
            spread = torch.sqrt((planes - mean).square().mean((2, 3), keepdim=True) + self.least_spread**2)
            standard = (planes - mean) / spread
            context, periodic = self._context(condition, mean.flatten(1), spread.flatten(1))
            views = self.filters(standard, periodic)

        field = self.lift(patches(views.inputs.flatten(1, 2).permute(0, 2, 3, 1)))
        field = field + self.from_position(self.positions) * (0.2 + self.position_gain(context)[:, None, None])
        skipped = []
        for level, block in enumerate(self.down):
            field = block(self.coarsen[level - 1](patches(field)) if level else field, context, periodic)
            skipped.append(field)
        for level in reversed(range(len(self.up))):
            if level < len(self.refine):
                field = skipped[level] + unpatched(self.refine[level](field), skipped[level])
            field = self.up[level](field, context, periodic)
        local = unpatched(self.head(field), state).permute(0, 3, 1, 2).contiguous()

        with torch.autocast(state.device.type, enabled=False):
            outputs = local.float() + self.uniform(context)[..., None, None]
            change = self._change(outputs, standard, views.blurred, condition.lead.view(-1, 1, 1, 1))
            return state + (spread * change).permute(0, 2, 3, 1)

    def _context(self, condition: Condition, mean: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
        lead = condition.lead[:, None]
        times = [2 * lead - 1, 3 * lead.sqrt() - 1.5, torch.log(lead + 0.003) / 2 + 1]
        text = mean.new_zeros(len(mean), self.from_state.out_features)
        if self.from_text:
            text = self.from_text(condition.text)
        context = self.to_context(2 * (text + self.from_state(torch.cat([*times, mean.asinh(), spread.log()], 1))))
        if condition.periodic is not None:
            return context, condition.periodic
        return context, torch.sigmoid(4 * self.guess_periodic(text))[:, 0]

    def _change(self, outputs: Tensor, standard: Tensor, blurred: Tensor, lead: Tensor) -> Tensor:
        shifts = outputs[:, :2] * (standard.shape[-1] / 4 * lead / (lead + HALF_LEAD))
        moved = self.filters.shifted(standard, shifts.permute(0, 2, 3, 1))
        rest = outputs[:, 2:].unflatten(1, (standard.shape[1], -1))
        smoothing = (rest[:, :, 2:] * blurred * (lead[..., None] / (lead[..., None] + self.blur_leads))).sum(2)
        return moved - standard + smoothing + (rest[:, :, 0] + rest[:, :, 1] * moved) * (lead / (lead + HALF_LEAD))


def _positions(nx: int, ny: int) -> Tensor:
    """The longest waves along each axis and diagonal, and nearness to a wall."""
    x, y = torch.meshgrid(torch.arange(nx) + 0.5, torch.arange(ny) + 0.5, indexing="ij")
    angles = 2 * torch.pi * torch.stack([x / nx, y / ny, x / nx + y / ny, x / nx - y / ny])
    gaps = torch.stack([torch.minimum(x, nx - x), torch.minimum(y, ny - y)])
    features = [angles.sin(), angles.cos(), 2 * torch.exp(-gaps / 1.5), 2 * torch.exp(-gaps / 6)]
    return torch.cat(features).permute(1, 2, 0)
