"""An encoder and a backbone, working in the data's own units."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from pdetext_lib.errors import PdeTextError
from pdetext_lib.models.backbone import Backbone, Condition, Layout
from pdetext_lib.text.encoders.encoder import Encoder, Features

POINTS_AT_ONCE = {"cpu": 2**15, "cuda": 2**21}  # small batches stay in a CPU's cache


def rows_of(features: Features, index: Any) -> Features:
    return {name: values[index] for name, values in features.items()}


class Network(nn.Module):
    """`offset` and `scale` are (input or output, channel). They differ only for input/output pairs."""

    offset: Tensor
    scale: Tensor
    is_input: Tensor  # for each channel

    def __init__(self, encoder: Encoder, backbone: Backbone, layout: Layout) -> None:
        super().__init__()
        self.encoder, self.backbone, self.layout = encoder, backbone, layout
        channels = layout.channels - layout.masked
        is_input = [channel in layout.inputs for channel in range(channels)]
        self.register_buffer("is_input", torch.tensor(is_input), persistent=False)
        self.register_buffer("offset", torch.zeros(2, channels))
        self.register_buffer("scale", torch.ones(2, channels))

    @property
    def device(self) -> torch.device:
        return self.scale.device

    def condition(self, features: Features, lead: Tensor) -> Condition:
        features = {name: values.to(self.device) for name, values in features.items()}
        return Condition(self.encoder(features), lead.to(self.device), features.get("periodic"))

    def standardised(self, state: Tensor) -> Tensor:
        return (state - self.offset[0]) / self.scale[0]

    def restored(self, output: Tensor) -> Tensor:
        return output * self.scale[1] + self.offset[1]

    def forward(self, state: Tensor, condition: Condition, backbone: Callable[..., Tensor] | None = None) -> Tensor:
        """Masked (NaN) cells enter as the training data's mean, and leave masked. Inputs leave as they came."""
        masked = state.isnan()
        seen = self.standardised(state).masked_fill(masked, 0)
        if self.layout.masked:
            seen = torch.cat([seen, masked.any(-1, keepdim=True).to(seen)], -1)
        output = (backbone or self.backbone)(seen, condition)
        if output.shape != seen.shape:
            raise PdeTextError(
                f"{type(self.backbone).__name__}.forward must return (batch, x, y, channel) as it is given them, "
                f"{tuple(seen.shape)}, not {tuple(output.shape)}."
            )
        return torch.where(masked | self.is_input, state, self.restored(output[..., : state.shape[-1]]))

    @torch.no_grad()
    def hop(self, states: Tensor, condition: Condition) -> Tensor:
        """One pass over any number of states. A lead of zero leaves its state as it is."""
        result = states.to(self.device, torch.float32, copy=True)
        size = max(1, POINTS_AT_ONCE.get(self.device.type, 2**18) // (states.shape[1] * states.shape[2]))
        moving = torch.nonzero(condition.lead > 0)[:, 0]
        for part in moving.split(size) if len(moving) else ():
            result[part] = self(result[part], condition.rows(part))
        return result
