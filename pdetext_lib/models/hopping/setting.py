"""A batch of problems as the network sees them, and their symmetries.

Lengths are in cells, the time to be crossed is 1, and the field has lost its offset and scale. A state is
(batch, [u, v_x, v_y], x, y); only shallow water has the velocities, in units of u times sqrt(gravity / mean depth).
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


class Axis(NamedTuple):
    """What acts along one axis. A wall's own value is u + walls − shares × u, where u is that of the cell beside it."""

    diffusion: Tensor  # (batch,): diffusivity × time / cell²
    velocity: Tensor  # (batch,): cells travelled
    steepening: Tensor  # (batch,): cells travelled for each unit of u
    waves: Tensor  # (batch,): cells that a water wave travels
    periodic: Tensor  # (batch,): 1 or 0
    shares: Tensor  # (batch, side): 1 for a fixed value, 0 for a flux, and between for Robin
    walls: Tensor  # (batch, side, cell along the wall)
    modes: Tensor  # (batch, cell, mode): the orthonormal patterns that these walls allow
    roughness: Tensor  # (batch, mode): minus each pattern's second difference

    def shortened(self, share: Tensor) -> Axis:
        return self._replace(
            diffusion=self.diffusion * share,
            velocity=self.velocity * share,
            steepening=self.steepening * share,
            waves=self.waves * share,
        )

    def reversed(self) -> Axis:
        return self._replace(
            velocity=-self.velocity,
            steepening=-self.steepening,
            shares=self.shares.flip(1),
            walls=self.walls.flip(1),
            modes=self.modes.flip(1),
        )


class Setting(NamedTuple):
    x: Axis
    y: Axis
    source: Tensor  # (batch, x, y)
    reaction: Tensor  # (batch, 4): the coefficients of 1, u, u² and u³
    swirl: Tensor  # (batch,): the vorticity that one unit of u stands for, or 0
    relief: Tensor  # (batch,): the share of the mean depth that one unit of u stands for, or 0
    closed: Tensor  # (batch,): 1 where only the source and the walls' given fluxes change the mean

    def shortened(self, share: Tensor) -> Setting:
        """The same problems, over this share (batch,) of their time."""
        return self._replace(
            x=self.x.shortened(share),
            y=self.y.shortened(share),
            source=self.source * share[:, None, None],
            reaction=self.reaction * share[:, None],
            swirl=self.swirl * share,
        )

    def rows(self, index: Tensor) -> Setting:
        return mapped(lambda values: values[index], self)

    def to(self, device: torch.device) -> Setting:
        return mapped(lambda values: values.to(device), self)

    def tensors(self) -> list[Tensor]:
        return [*self.x, *self.y, *self[2:]]


def from_tensors(tensors: list[Tensor]) -> Setting:
    count = len(Axis._fields)
    return Setting(Axis(*tensors[:count]), Axis(*tensors[count : 2 * count]), *tensors[2 * count :])


def mapped(function: Callable[[Tensor], Tensor], setting: Setting) -> Setting:
    return from_tensors([function(values) for values in setting.tensors()])


def joined(settings: list[Setting]) -> Setting:
    columns = zip(*(setting.tensors() for setting in settings), strict=True)
    return from_tensors([torch.cat(column) for column in columns])


# Each symmetry is its own inverse. It takes states with any leading axes before (batch, channel, x, y).


def flipped(setting: Setting, states: Tensor) -> tuple[Setting, Tensor]:
    """Left for right."""
    u, along_x, along_y = states.flip(-2).unbind(-3)
    beside = setting.y._replace(walls=setting.y.walls.flip(2))
    changed = setting._replace(x=setting.x.reversed(), y=beside, source=setting.source.flip(1), swirl=-setting.swirl)
    return changed, torch.stack([u, -along_x, along_y], -3)


def transposed(setting: Setting, states: Tensor) -> tuple[Setting, Tensor]:
    """x for y."""
    u, along_x, along_y = states.mT.unbind(-3)
    changed = setting._replace(x=setting.y, y=setting.x, source=setting.source.mT, swirl=-setting.swirl)
    return changed, torch.stack([u, along_y, along_x], -3)


def negated(setting: Setting, states: Tensor) -> tuple[Setting, Tensor]:
    """−u for u. Shallow water has no such symmetry, and stays as it is."""
    sign = torch.where(setting.relief > 0, 1.0, -1.0)
    field_sign = sign[:, None, None]
    x = setting.x._replace(steepening=setting.x.steepening * sign, walls=setting.x.walls * field_sign)
    y = setting.y._replace(steepening=setting.y.steepening * sign, walls=setting.y.walls * field_sign)
    reaction = setting.reaction * torch.stack([sign, sign**2, sign, sign**2], 1)
    changed = setting._replace(
        x=x, y=y, source=setting.source * field_sign, reaction=reaction, swirl=setting.swirl * sign
    )
    return changed, states * field_sign[:, None]


def mirrored(setting: Setting, states: Tensor) -> tuple[Setting, Tensor]:
    """Negated and reflected in the falling diagonal, so that no wall, axis or sign keeps its place."""
    for symmetry in (flipped, transposed, flipped, negated):
        setting, states = symmetry(setting, states)
    return setting, states
