"""The network: one hop in time, for any problem of the family.

A hop shifts the field, adds to it and blurs it. It does so twice. For the draft, a small network sets how far and how
much from the dimensionless groups. For the answer, a U-Net that has seen the draft sets them cell by cell, and adds its
own correction. Every output scales something that vanishes with its term, so an absent term does nothing.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pdetext_lib.models.hopping import layers
from pdetext_lib.models.hopping.fronts import with_fronts_moved
from pdetext_lib.models.hopping.layers import each, rms
from pdetext_lib.models.hopping.setting import Axis, Setting
from pdetext_lib.models.hopping.unet import UNet
from pdetext_lib.models.hopping.waves import Waves

GROUPS, VIEWS, CONTEXT = 30, 26, 128
MAPS = (2, 1, 1, 1, 4, 3)  # the channels of each of `Maps`
MAP_GAIN = 0.4
SMALL = 1e-6


class Gates(NamedTuple):
    """One number for each sample, from 0 to 1.5."""

    width: Tensor
    halfway: Tensor
    draft_shift: Tensor
    draft_gain: Tensor
    shift: Tensor
    turning: Tensor
    early_reaction: Tensor
    late_reaction: Tensor
    middle_source: Tensor
    end_source: Tensor
    lingering: Tensor


class Maps(NamedTuple):
    """The U-Net's outputs, for each cell."""

    shift: Tensor
    lingering: Tensor
    soft: Tensor
    sharp: Tensor
    weights: Tensor
    water: Tensor


class Hopped(NamedTuple):
    state: Tensor
    correction: Tensor  # (batch,): the root mean square of what the U-Net added
    groups: Tensor  # (batch, GROUPS)


class Hop(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.to_context = nn.Sequential(nn.Linear(GROUPS, CONTEXT), nn.SiLU(), nn.Linear(CONTEXT, CONTEXT), nn.SiLU())
        self.to_gates = nn.Linear(CONTEXT, len(Gates._fields))
        self.gate_levels = nn.Parameter(torch.full([len(Gates._fields)], -0.15))
        self.waves = Waves()
        self.unet = UNet(VIEWS, sum(MAPS), CONTEXT)

    def forward(
        self, state: Tensor, setting: Setting, precision: torch.dtype = torch.float32, mend_fronts: bool = False
    ) -> Hopped:
        """`setting` spans this hop alone. `precision` is the U-Net's. Training leaves `mend_fronts` off."""
        u, momentum = state[:, :1], state[:, 1:]
        source = setting.source[:, None]
        curvature = layers.curvatures(u, setting)
        diffusion = _pair(setting.x.diffusion, setting.y.diffusion)
        bending = (diffusion * curvature).sum(1, keepdim=True)
        roughness = layers.roughness(setting.x.diffusion, setting.y.diffusion, setting) + SMALL
        gaps = _wall_maps(u, setting)
        with torch.no_grad():
            mean = u.mean((2, 3), keepdim=True)
            push = layers.in_modes(bending + source + _reaction(u, setting), setting) / (1 + roughness)
            scale = rms(torch.cat([u - mean, momentum, push, 2 * gaps * (setting.relief == 0)[:, None, None, None]], 1))
            groups = _groups(setting, mean.flatten(), scale.flatten())
        context = self.to_context(groups)
        # The levels are scaled up, so that they are learned sooner than the rest.
        gates = Gates(
            *(1.5 * torch.sigmoid(10 * self.gate_levels + self.to_gates(context)))[..., None, None].split(1, 1)
        )
        faded = torch.expm1(-gates.width * roughness)
        averaged = -faded / roughness

        def blurred(at_once: Tensor, gradual: Tensor) -> Tensor:
            """u with two additions. One gets the whole blur, and the other all narrower ones, averaged."""
            first, second = layers.in_modes(torch.cat([at_once, bending + gradual], 1), setting).split(1, 1)
            return u + at_once + layers.in_cells(faded * first + averaged * second, setting)

        flow = _flow(u, setting)
        carried = torch.cat(
            [layers.framed(u, setting, True), layers.framed(torch.cat([curvature, source], 1), setting)], 1
        )
        halfway = layers.upstream(gates.halfway / 2 * flow, setting)
        midway = layers.sampled_at(layers.framed(torch.cat([flow, source], 1), setting), halfway)
        middle_flow, middle_source = midway[:, :2], midway[:, 2:]
        origin = layers.upstream(gates.draft_shift * middle_flow, setting)
        samples = layers.sampled_at(carried, origin)
        moved = layers.straightened(samples, origin)
        early = _reaction(moved, setting)
        waves = self.waves(state, setting) if _is_present(setting.relief) else torch.zeros_like(state)
        draft = blurred(moved - u, gates.draft_gain * (early + middle_source)) + waves[:, :1]

        late = _reaction(draft, setting)
        turning = layers.sampled_at(layers.framed(_flow(draft, setting) - flow, setting), halfway)
        draft_curvature = layers.curvatures(draft, setting)
        sizes = [u - mean, draft - mean, moved - mean, 4 * (draft - moved), 4 * curvature, 4 * draft_curvature]
        sizes += [momentum, 2 * waves[:, 1:], early, 2 * (late - early), middle_source, source - middle_source, gaps]
        inflow = _inflow(origin, setting)
        shifts = [middle_flow / 6, turning, middle_flow - flow, _slope(draft, setting), inflow]
        views = torch.cat([torch.cat(sizes, 1) / scale, *shifts], 1)
        periodic = torch.stack([setting.x.periodic, setting.y.periodic], 1)
        with torch.autocast(u.device.type, precision, enabled=precision != torch.float32):
            outputs = self.unet(views / (1 + views.square() / 16) ** 0.25, context, periodic)
        maps = Maps(*(MAP_GAIN * outputs.float()).split(MAPS, 1))

        with torch.no_grad():
            unsteady = rms(torch.cat([turning, middle_flow - flow], 1))
            stirring = rms(flow - flow.mean((2, 3), keepdim=True)).clamp(max=1)
            change = (draft - moved).abs() + 0.25 * (moved - u).abs()
            activity = functional.avg_pool2d(change, 5, 1, 2) + inflow * rms(change)
            haste = (flow.abs().sum(1, keepdim=True) + diffusion.sum(1, keepdim=True)).tanh()
        shift = gates.shift * middle_flow + gates.turning / 2 * turning + (unsteady + 0.2 * stirring) * maps.shift
        origin = layers.upstream(shift, setting)
        samples = layers.sampled_at(carried, origin)
        shifted = layers.straightened(samples, origin) - u
        lingering = gates.lingering / 2 + maps.lingering
        added = (gates.early_reaction * early + gates.late_reaction * late) / 2
        added = added + gates.middle_source * middle_source + gates.end_source * (source + samples[:, 3:]) / 4
        smooth = blurred((1 - lingering) * shifted, lingering * shifted + added + activity * maps.soft)
        details = torch.cat([late - early, draft - moved, haste * draft_curvature], 1)
        correction = activity * maps.sharp + (maps.weights * details).sum(1, keepdim=True)
        swell = scale * each(setting.x.waves + setting.y.waves) / 12 * maps.water + waves
        new = smooth + correction + swell[:, :1]

        due = (u + source + bending).mean((2, 3), keepdim=True)
        shortfall = each(setting.closed) * (due - new.mean((2, 3), keepdim=True))
        if mend_fronts and (setting.x.steepening.any() or setting.y.steepening.any()):
            new = with_fronts_moved(u, new, smooth - shifted, shortfall, setting)
        else:
            new = new + shortfall
        return Hopped(torch.cat([new, momentum + swell[:, 1:]], 1), rms(new - draft).flatten(), groups)


def _pair(along_x: Tensor, along_y: Tensor) -> Tensor:
    return torch.stack([along_x, along_y], 1)[..., None, None]


def _reaction(u: Tensor, setting: Setting) -> Tensor:
    constant, linear, quadratic, cubic = setting.reaction[..., None, None].split(1, 1)
    return constant + u * (linear + u * (quadratic + u * cubic))


def _slope(u: Tensor, setting: Setting) -> Tensor:
    """Of the reaction."""
    _, linear, quadratic, cubic = setting.reaction[..., None, None].split(1, 1)
    return linear + u * (2 * quadratic + 3 * u * cubic)


def _flow(u: Tensor, setting: Setting) -> Tensor:
    flow = _pair(setting.x.velocity, setting.y.velocity) + _pair(setting.x.steepening, setting.y.steepening) * u
    return flow + each(setting.swirl) * layers.induced_flow(u) if _is_present(setting.swirl) else flow


def _is_present(coefficient: Tensor) -> bool:
    """If not, its term can be skipped."""
    return torch.compiler.is_compiling() or coefficient.requires_grad or bool(coefficient.any())


def _inflow(origin: Tensor, setting: Setting) -> Tensor:
    """1 in the cells whose contents came through a wall in this hop."""
    nx, ny = origin.shape[2:]
    clearance_x = torch.minimum(origin[:, :1], nx - origin[:, :1]) + each(setting.x.periodic)
    clearance_y = torch.minimum(origin[:, 1:], ny - origin[:, 1:]) + each(setting.y.periodic)
    return (1 - 2 * torch.minimum(clearance_x, clearance_y)).clamp(min=0).detach()


def _wall_maps(u: Tensor, setting: Setting) -> Tensor:
    """Two channels that hold the gaps to the walls across x and y in the cells beside them."""

    def across(field: Tensor, axis: Axis) -> Tensor:
        low, high = layers.wall_gaps(field, axis).split(1, 2)
        return torch.cat([low, torch.zeros_like(field[:, :, 2:]), high], 2)

    return torch.cat([across(u, setting.x), across(u.mT, setting.y).mT], 1)


def _groups(setting: Setting, mean: Tensor, scale: Tensor) -> Tensor:
    """The dimensionless numbers of this hop, for a field of mean 0 and size 1."""
    _, linear, quadratic, cubic = setting.reaction.unbind(1)
    groups = [
        linear + mean * (2 * quadratic + 3 * mean * cubic),
        (quadratic + 3 * mean * cubic) * scale,
        cubic * scale**2,
        setting.swirl * scale,
        setting.swirl.sign(),
        setting.relief.sign(),
        4 * setting.relief * scale,
        4 * setting.relief * mean,
    ]
    for axis in (setting.x, setting.y):
        groups += [
            axis.diffusion.log1p() / 2,
            axis.diffusion / (0.5 + axis.diffusion),
            (axis.velocity + axis.steepening * mean) / 5,
            axis.steepening * scale / 2,
            axis.waves / 3,
            (axis.waves / 4) ** 2,
            axis.periodic,
            *axis.shares.unbind(1),
            *(axis.shares / (0.03 + axis.shares)).unbind(1),
        ]
    return torch.stack(groups, 1).clamp(-8, 8)
