"""Shifting a field loses what piles up in a Burgers front, so the front lags. Conservation says by how much."""

import torch
from torch import Tensor

from pdetext_lib.models.hopping import layers
from pdetext_lib.models.hopping.layers import each
from pdetext_lib.models.hopping.setting import Axis, Setting

DOUBT = 0.5  # the share of what crosses the walls that may be misjudged


def with_fronts_moved(u: Tensor, new: Tensor, unshifted: Tensor, shortfall: Tensor, setting: Setting) -> Tensor:
    """`new`, with its missing mass put where its fronts are.

    unshifted: what the hop would make of `u` if nothing moved.
    shortfall: the mean that is missing, where the walls are closed. Elsewhere it is estimated from their fluxes.
    """
    early, late = _inflow(u, setting), _inflow(new, setting)
    gained = _mean(unshifted - u - setting.source[:, None])
    estimate = _mean(unshifted - new) + (early + late) / 2
    doubt = DOUBT * (gained.abs() + (late - early).abs())
    estimate = estimate * estimate.square() / (estimate.square() + doubt.square() + 1e-20)
    is_conserved = each((setting.reaction == 0).all(1))
    missing = torch.where(each(setting.closed) > 0, shortfall, estimate * is_conserved)

    slopes = _slope(new, setting.x) + _slope(new.mT, setting.y).mT
    fronts = slopes.clamp(max=0).square()
    steepens = each(setting.x.steepening.abs() + setting.y.steepening.abs()) > 0
    return new + torch.where(steepens, missing * (fronts + 1e-12) / (_mean(fronts) + 1e-12), shortfall)


def _mean(field: Tensor) -> Tensor:
    return field.mean((2, 3), keepdim=True)


def _slope(u: Tensor, axis: Axis) -> Tensor:
    """Of the speed along x. It is negative where the field piles up."""
    padded = layers.padded(u, axis)
    return each(axis.steepening) * (padded[:, :, 2:] - padded[:, :, :-2]) / 2


def _inflow(u: Tensor, setting: Setting) -> Tensor:
    """What the flow carries in through the walls in one hop, for each cell of the domain."""

    def across(field: Tensor, axis: Axis) -> Tensor:
        faces = torch.stack([field[:, :, 0], field[:, :, -1]], 2) + layers.wall_gaps(field, axis)
        low, high = (faces * (each(axis.velocity) + each(axis.steepening) * faces / 2)).split(1, 2)
        return each(1 - axis.periodic) * _mean(low - high) / field.shape[2]

    return across(u, setting.x) + across(u.mT, setting.y)
