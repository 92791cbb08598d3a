"""Each pair's error, relative to a size that makes pairs comparable. Masked cells and inputs are skipped."""

from collections.abc import Callable

import torch
from torch import Tensor

from pdetext_lib.errors import check_choice
from pdetext_lib.models.backbone import Backbone
from pdetext_lib.surrogate.network import Network

Size = Callable[[Network, Tensor, Tensor], Tensor]  # of each pair, from its frames before and after

# In standard deviations of the training data. They keep a loss finite where its size is zero.
LEAST_FIELD = 1e-3
LEAST_CHANGE = 2e-3


def field_size(network: Network, before: Tensor, after: Tensor) -> Tensor:
    """The paper's loss divides by the field."""
    return _rms(network, after, before, after) + LEAST_FIELD


def change_size(network: Network, before: Tensor, after: Tensor) -> Tensor:
    """Dividing by the field's change makes short leads count as much as long ones, and an offset not at all."""
    unchanged = network.restored(network.standardised(before))
    return _rms(network, after - unchanged, before, after) + LEAST_CHANGE


LOSSES: dict[str, Size] = {"relative_l2": field_size, "relative_change": change_size}


def size_for(backbone: Backbone | type[Backbone]) -> Size:
    return LOSSES[check_choice("loss", backbone.loss, LOSSES)]


def pair_losses(network: Network, predicted: Tensor, before: Tensor, after: Tensor, floor: float) -> Tensor:
    size = size_for(network.backbone)(network, before, after)
    return _rms(network, predicted - after, before, after) / size.clamp(min=floor)


def _rms(network: Network, field: Tensor, before: Tensor, after: Tensor) -> Tensor:
    masked = before.isnan() | after.isnan() | network.is_input
    cells = (~masked).sum((1, 2, 3)).clamp(min=1)
    return torch.linalg.vector_norm(field.masked_fill(masked, 0) / network.scale[1], dim=(1, 2, 3)) / cells.sqrt()
