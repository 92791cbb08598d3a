"""Hop a batch of problems to their times, each beside its mirror image."""

from typing import NamedTuple

import torch
from torch import Tensor

from pdetext_lib.models.hopping.hop import GROUPS, Hop, Hopped
from pdetext_lib.models.hopping.setting import Setting, joined, mirrored

AT_ONCE = {"cpu": 8, "cuda": 512}  # small batches stay in a CPU's cache
SPLIT = 2
ROUNDING = 1e-6  # of a hop
SIGNS = 8 + GROUPS


class Marched(NamedTuple):
    states: Tensor  # (batch, time, channel, x, y): the mean of the two copies
    signs: Tensor  # (batch, time, SIGNS): what hints at its error. The first is the gap between the copies


def hops_for(loads: Tensor) -> Tensor:
    """`loads` count the longest hops that were trained on. Hops half as long are about twice as accurate."""
    return (SPLIT * loads).ceil().clamp(min=2)


@torch.no_grad()
def march(hop: Hop, setting: Setting, state: Tensor, hops: Tensor, shares: Tensor) -> Marched:
    """`hops` (batch,) cross the setting's whole time, and `shares` (batch, time) of that time are wanted."""
    image, reflection = mirrored(setting, state)
    both = _film(hop, joined([setting, image]), torch.cat([state, reflection]), hops.repeat(2), shares.repeat(2, 1))
    count = len(state)
    first = both.state[:count]
    second = mirrored(image, both.state[count:].transpose(0, 1))[1].transpose(0, 1)
    states = (first + second) / 2

    def size(fields: Tensor) -> Tensor:
        return fields[:, :, 0].square().mean((2, 3)).sqrt()

    def deviation(fields: Tensor) -> Tensor:
        return fields[:, :, 0].std((2, 3))

    def grain(fields: Tensor) -> Tensor:
        return size(fields.diff(n=2, dim=3)) + size(fields.diff(n=2, dim=4))

    start = state[:, None].expand_as(states)
    spread = torch.maximum(deviation(states), 0.1 * deviation(start)) + 1e-6
    correction = (both.correction[:count] + both.correction[count:]) / 2
    sizes = [size(first - second), correction, size(states - start), deviation(start), grain(states), grain(start)]
    ratios = torch.stack([*sizes, torch.ones_like(spread)], 2) / spread[..., None]
    groups = torch.maximum(both.groups[:count], both.groups[count:])
    taken = hops[:, None] * shares
    return Marched(states, torch.cat([(ratios + 1e-5).log(), taken[..., None].log1p(), groups], 2))


def _film(hop: Hop, setting: Setting, state: Tensor, hops: Tensor, shares: Tensor) -> Hopped:
    """At each time: the state, the corrections so far added up, and the largest size of each group so far."""
    places = hops[:, None] * shares
    whole = (places + ROUNDING).floor()
    rest = places - whole
    now = Hopped(state.clone(), state.new_zeros(len(state)), state.new_zeros(len(state), GROUPS))
    film = Hopped(*(values.new_empty(*shares.shape, *values.shape[1:]) for values in now))
    last = whole.amax(1)
    for taken in range(int(last.max()) + 1):
        if taken:
            rows = torch.nonzero(last >= taken)[:, 0]
            for values, later in zip(now, _hopped(hop, setting, now, rows, 1 / hops[rows]), strict=True):
                values[rows] = later
        rows, columns = torch.nonzero(whole == taken).unbind(1)
        for frames, values in zip(film, now, strict=True):
            frames[rows, columns] = values[rows]
        rows, columns = torch.nonzero((whole == taken) & (rest > ROUNDING)).unbind(1)
        if len(rows):
            for frames, later in zip(
                film, _hopped(hop, setting, now, rows, rest[rows, columns] / hops[rows]), strict=True
            ):
                frames[rows, columns] = later
    return film


def _hopped(hop: Hop, setting: Setting, now: Hopped, rows: Tensor, lengths: Tensor) -> Hopped:
    size = AT_ONCE.get(rows.device.type, 64)
    parts = []
    for part, length in zip(rows.split(size), lengths.split(size), strict=True):
        parts.append(hop(now.state[part], setting.rows(part).shortened(length), mend_fronts=True))
    state, correction, groups = map(torch.cat, zip(*parts, strict=True))
    return Hopped(state, now.correction[rows] + correction, torch.maximum(now.groups[rows], groups.abs()))
