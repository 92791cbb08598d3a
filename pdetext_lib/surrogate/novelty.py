"""How unlike a model's training states another state is.

A state is looked at in three ways. In each, its distance to the nearest training state is divided by that at which
training states lie from those of other trajectories, so nothing here depends on the equation.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

VIEWS = ("amplitude", "texture", "layout")
GRID = (1, 2)
FLAT = 0.01  # of the training data's spread; a state that varies less has no texture to speak of
LAGS = (1, 4)  # cells
BLOCKS = 6  # a side
USUAL = 0.95  # the share of training states that lie within the radius of another
UNLIKE = 1.5  # radii
LEAST_RADIUS = 0.25  # where they are all alike. The views are logarithms, or in units of the data's spread


def views_of(states: Tensor) -> dict[str, Tensor]:
    """Of standardised (state, x, y, channel), each as (state, feature). Masked cells are skipped."""
    mean = states.nanmean(GRID, keepdim=True)
    spread = _rms(states - mean).clamp(min=FLAT)
    shapes = (states - mean) / spread[:, None, None]
    texture = [shapes.pow(3).nanmean(GRID).asinh(), shapes.pow(4).nanmean(GRID).log1p()]
    for lag in LAGS:
        steps = [_rms(shapes[:, lag:] - shapes[:, :-lag]), _rms(shapes[:, :, lag:] - shapes[:, :, :-lag])]
        texture.append(torch.log(torch.hypot(*steps).nan_to_num() + 0.1))
    blocks = F.adaptive_avg_pool2d(states.nan_to_num().permute(0, 3, 1, 2), BLOCKS)
    views = torch.cat([mean.flatten(1), spread.log()], 1), torch.cat(texture, 1), blocks.flatten(1) / BLOCKS
    return {name: view.nan_to_num() for name, view in zip(VIEWS, views, strict=True)}


@dataclass(frozen=True)
class Familiar:
    """Some of one equation's training states."""

    views: dict[str, Tensor]
    radii: dict[str, float]

    @classmethod
    def of(cls, trajectories: Iterable[Tensor]) -> Self:
        """From a few standardised states of each."""
        seen = list(map(views_of, trajectories))
        views = {name: torch.cat([own[name] for own in seen]) for name in VIEWS}
        owners = torch.arange(len(seen)).repeat_interleave(len(seen[0]["layout"]))
        radii = {}
        for name, view in views.items():
            apart = torch.cdist(view, view).masked_fill(owners[:, None] == owners, torch.inf)
            radius = apart.amin(1).nan_to_num(posinf=0).quantile(USUAL).item()
            radii[name] = max(radius, LEAST_RADIUS)
        return cls(views, radii)

    def distances(self, states: Tensor) -> Tensor:
        """(state, view), in radii."""
        own = views_of(states)
        nearest = [torch.cdist(own[name], self.views[name]).amin(1) / self.radii[name] for name in VIEWS]
        return torch.stack(nearest, 1).nan_to_num(nan=torch.inf)


def unlike_in(distances: Tensor, radii: float = UNLIKE) -> list[str]:
    """For each state, the views in which it lies further than this from every training state, in words."""
    return [" and ".join(compress(VIEWS, row)) for row in (distances > radii).tolist()]


def _rms(field: Tensor) -> Tensor:
    return field.square().nanmean(GRID).sqrt()
