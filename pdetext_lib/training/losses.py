"""Each pair's error, relative to a size that makes pairs comparable."""

import torch
from torch import Tensor

from pdetext_lib.surrogate.network import Network


def pair_losses(network: Network, predicted: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """The paper's `relative_l2` divides by the field. `relative_change` divides by how much the field changes, so
    that short leads count as much as long ones and an offset does not count at all."""

    def size(field: Tensor) -> Tensor:
        return torch.linalg.vector_norm(field / network.scale[1], dim=(1, 2, 3)) / field[0].numel() ** 0.5

    if network.backbone.loss == "relative_l2":
        return size(predicted - after) / (size(after) + 1e-3)
    unchanged = (before - network.offset[0]) / network.scale[0] * network.scale[1] + network.offset[1]
    return size(predicted - after) / (size(after - unchanged) + 2e-3)
