"""Each pair's error, relative to a size that makes pairs comparable. Masked cells and inputs are skipped."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from pdetext_lib.errors import PdeTextError, check_choice
from pdetext_lib.models import BACKBONES
from pdetext_lib.surrogate.config import RunConfig
from pdetext_lib.surrogate.network import Network
from pdetext_lib.surrogate.registry import OWN_LOSSES, LossFunction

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


@dataclass(frozen=True)
class RelativeLoss:
    size: Size
    floor: float = 0.0  # the least that an error is divided by

    def __call__(self, network: Network, predicted: Tensor, before: Tensor, after: Tensor) -> Tensor:
        size = self.size(network, before, after)
        return _rms(network, predicted - after, before, after) / size.clamp(min=self.floor)


@dataclass(frozen=True)
class OwnLoss:
    """A user's function is shown no inputs, and 0 in both fields wherever a cell is masked."""

    function: LossFunction

    def __call__(self, network: Network, predicted: Tensor, before: Tensor, after: Tensor) -> Tensor:
        masked = before.isnan() | after.isnan()
        prediction, truth = (field.masked_fill(masked, 0)[..., ~network.is_input] for field in (predicted, after))
        losses = self.function(prediction, truth)
        if not isinstance(losses, Tensor) or losses.shape not in ((), (len(truth),)):
            given = f"the shape {tuple(losses.shape)}" if isinstance(losses, Tensor) else type(losses).__name__
            raise PdeTextError(f"A loss must return a tensor with one value, or one for each sample, not {given}.")
        if predicted.requires_grad and not losses.requires_grad:
            raise PdeTextError("The loss has no gradient. Compute it from the prediction with torch, not with NumPy.")
        return losses.expand(len(truth))


LOSSES = {"relative_l2": RelativeLoss(field_size), "relative_change": RelativeLoss(change_size)}


def loss_of(settings: RunConfig) -> RelativeLoss | OwnLoss:
    loss = BACKBONES[settings.model].loss if settings.loss is None else settings.loss
    if callable(loss):
        return OwnLoss(loss)
    check_choice("loss", loss, [*LOSSES, *OWN_LOSSES])
    return LOSSES.get(loss) or OwnLoss(OWN_LOSSES[loss])


def _rms(network: Network, field: Tensor, before: Tensor, after: Tensor) -> Tensor:
    masked = before.isnan() | after.isnan() | network.is_input
    cells = (~masked).sum((1, 2, 3)).clamp(min=1)
    return torch.linalg.vector_norm(field.masked_fill(masked, 0) / network.scale[1], dim=(1, 2, 3)) / cells.sqrt()
