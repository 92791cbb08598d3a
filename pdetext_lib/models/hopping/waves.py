"""Shallow water's share of a hop: three learned filters, each a function of how far a mode's wave travels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pdetext_lib.models.hopping import layers
from pdetext_lib.models.hopping.layers import each
from pdetext_lib.models.hopping.setting import Axis, Setting

KNOTS, SPACING = 40, 0.5  # of each filter, in radians of phase
GAIN = 10  # so that the filters are learned sooner than the rest


class Waves(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.filters = nn.Parameter(torch.zeros(1, 3, 1, KNOTS))

    def forward(self, state: Tensor, setting: Setting) -> Tensor:
        """The change in all three channels."""
        u, along_x, along_y = state.split(1, 1)
        depth = 1 + each(setting.relief) * u
        outflow = _slope(depth * along_x, setting.x, odd=True) + _slope((depth * along_y).mT, setting.y, odd=True).mT
        height, loss = layers.in_modes(torch.cat([u, outflow], 1), setting).split(1, 1)
        phase = layers.roughness(setting.x.waves**2, setting.y.waves**2, setting).sqrt()
        place = 2 * phase[:, 0] / (SPACING * (KNOTS - 1)) - 1
        table = GAIN * self.filters.expand(len(u), -1, -1, -1)
        gains = functional.grid_sample(table, torch.stack([place, 0 * place], -1), align_corners=True)
        early, late, swing = gains.split(1, 1)
        swing = swing * phase.square() / (1 + phase.square())
        rise, pressure = layers.in_cells(
            torch.cat([swing * height - early * loss, early * height - late * loss], 1), setting
        ).split(1, 1)
        return torch.cat([rise, -_slope(pressure, setting.x), -_slope(pressure.mT, setting.y).mT], 1)


def _slope(field: Tensor, axis: Axis, odd: bool = False) -> Tensor:
    """Along x, times the waves' travel. An `odd` field vanishes on reflecting walls."""
    padded = layers.padded(field, axis, layers.wall_gaps(field, axis) if odd else None)
    return each(axis.waves) * (padded[:, :, 2:] - padded[:, :, :-2]) / 2
