"""The paper's text conditioning around any operator."""

import torch
from torch import Tensor, nn

from pdetext_lib.models.backbone import Backbone, Condition, Layout
from pdetext_lib.models.multimodal import MultimodalBlock


class Conditioned(Backbone):
    """Lifts the field, then runs `operator` between two multimodal blocks. Without text, there are no blocks."""

    text_inputs = ("from_text.weight",)
    positions: Tensor  # (x, y, 2), in [0, 1)

    def __init__(self, layout: Layout, hidden: int, heads: int) -> None:
        super().__init__()
        axes = [torch.arange(size) / size for size in (layout.x, layout.y)]
        self.register_buffer("positions", torch.stack(torch.meshgrid(axes, indexing="ij"), -1), persistent=False)
        self.lift, self.from_position = nn.Linear(layout.channels, hidden), nn.Linear(2, hidden, bias=False)
        self.from_lead = nn.Linear(1, hidden, bias=False) if layout.task == "any_time" else None
        self.fusion = nn.ModuleList(
            MultimodalBlock(layout, hidden, heads) for _ in range(2 if layout.text_width else 0)
        )
        self.decode: nn.Module = nn.Linear(hidden, layout.channels)

    def operator(self, field: Tensor) -> Tensor:
        """Maps one (batch, x, y, hidden) field to another."""
        raise NotImplementedError

    def forward(self, state: Tensor, condition: Condition) -> Tensor:
        field = self.lift(state) + self.from_position(self.positions)
        if self.from_lead:
            field = field + self.from_lead(condition.lead[:, None])[:, None, None]
        if self.fusion:
            field = self.fusion[0](field, condition.text)
        field = self.operator(field)
        if self.fusion:
            field = self.fusion[1](field, condition.text)
        return self.decode(field).float()
