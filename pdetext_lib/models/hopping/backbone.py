"""The shipped network as a backbone, to be fine-tuned on equations that it never saw.

Each channel hops as a scalar of the family. Its dimensionless groups are no longer given, but learned from the text,
and a small pointwise network of all the channels is its source.
"""

import torch
from torch import Tensor, nn

from pdetext_lib.models.backbone import Backbone, Condition, Layout
from pdetext_lib.models.hopping.hop import Hop
from pdetext_lib.models.hopping.layers import wall_modes
from pdetext_lib.models.hopping.setting import Axis, Setting
from pdetext_lib.models.modulated import zeroed

GAIN = 8  # on the new layers' outputs, so that they learn faster than the trained ones change
USUAL_DIFFUSION = 0.002  # diffusivity × time / side², to start from
COUPLING = 32
LARGEST = 20  # standard deviations
COEFFICIENTS = (1, 2, 2, 4, 1)  # the logarithm of the diffusion, the velocity, the steepening, the reaction, the swirl


class Walls(nn.Module):
    """Along one axis: insulated or periodic. Any other wall is learned, as a source."""

    modes: Tensor
    roughness: Tensor

    def __init__(self, cells: int, across: int) -> None:
        super().__init__()
        self.cells = cells
        self.across = across
        both = [wall_modes(cells, periodic, 0, 0) for periodic in (False, True)]
        for name, values in zip(("modes", "roughness"), zip(*both, strict=True), strict=True):
            self.register_buffer(name, torch.stack([torch.tensor(each).float() for each in values]), persistent=False)

    def forward(self, diffusion: Tensor, velocity: Tensor, steepening: Tensor, periodic: Tensor) -> Axis:
        """The coefficients are in sides of the domain."""
        none = torch.zeros_like(periodic)
        shares = none[:, None].expand(-1, 2)
        return Axis(
            diffusion=diffusion * self.cells**2,
            velocity=velocity * self.cells,
            steepening=steepening * self.cells,
            waves=none,
            periodic=periodic,
            shares=shares,
            walls=shares[..., None].expand(-1, -1, self.across),
            modes=self.modes[periodic.long()],
            roughness=self.roughness[periodic.long()],
        )


class General(Backbone):
    optimizer = "muon"
    learning_rate = 2e-3
    loss = "relative_change"
    text_inputs = ("to_coefficients.weight", "to_coupling.weight")
    edges: Tensor

    def __init__(self, layout: Layout, hops: int = 2) -> None:
        super().__init__()
        self.hops = hops
        self.evolving = [channel for channel in range(layout.channels - layout.masked) if channel not in layout.inputs]
        channels = len(self.evolving)
        self.hop = Hop()
        self.hop.waves.requires_grad_(False)  # no channel hops as water
        self.x = Walls(layout.x, layout.y)
        self.y = Walls(layout.y, layout.x)
        self.to_coefficients = zeroed(nn.Linear(layout.text_width + 1, channels * sum(COEFFICIENTS), bias=False))
        self.to_coupling = nn.Linear(layout.text_width + 1, COUPLING, bias=False)
        self.from_fields = nn.Linear(layout.channels + 4, COUPLING)
        self.to_source = zeroed(nn.Linear(COUPLING, channels))
        edges = torch.zeros(layout.x, layout.y, 4)
        edges[0, :, 0] = edges[-1, :, 1] = edges[:, 0, 2] = edges[:, -1, 3] = 1
        self.register_buffer("edges", edges, persistent=False)

    def hidden_matrices(self) -> list[Tensor]:
        return self.hop.unet.hidden_matrices()

    def forward(self, state: Tensor, condition: Condition) -> Tensor:
        device = state.device.type
        precision = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
        batch, nx, ny, _ = state.shape
        channels = len(self.evolving)
        with torch.autocast(device, enabled=False):
            text = nn.functional.pad(condition.text.float(), (0, 1), value=1)
            periodic = state.new_zeros(batch) if condition.periodic is None else condition.periodic
            edges = self.edges * (1 - periodic)[:, None, None, None]
            setting = self._setting(text, periodic.repeat_interleave(channels))
            length = (condition.lead / self.hops).repeat_interleave(channels)
            for _ in range(self.hops):
                mixed = self.from_fields(torch.cat([state, edges], 3))
                source = self.to_source(nn.functional.silu(mixed) * (1 + self.to_coupling(text)[:, None, None]))
                source = source.permute(0, 3, 1, 2).reshape(-1, nx, ny)
                u = state[..., self.evolving].permute(0, 3, 1, 2).reshape(-1, 1, nx, ny)
                at_rest = nn.functional.pad(u, (0, 0, 0, 0, 0, 2))
                u = self.hop(at_rest, setting._replace(source=source).shortened(length), precision).state[:, 0]
                state = state.clone()
                state[..., self.evolving] = u.view(batch, channels, nx, ny).permute(0, 2, 3, 1).clamp(-LARGEST, LARGEST)
        return state

    def _setting(self, text: Tensor, periodic: Tensor) -> Setting:
        coefficients = GAIN * self.to_coefficients(text).view(-1, sum(COEFFICIENTS))
        diffusion, velocity, steepening, reaction, swirl = coefficients.split(COEFFICIENTS, 1)
        diffusion = USUAL_DIFFUSION * diffusion[:, 0].exp()
        x = self.x(diffusion, velocity[:, 0] / GAIN, steepening[:, 0] / GAIN, periodic)
        y = self.y(diffusion, velocity[:, 1] / GAIN, steepening[:, 1] / GAIN, periodic)
        none = torch.zeros_like(periodic)
        return Setting(x, y, source=none, reaction=reaction, swirl=swirl[:, 0] * periodic, relief=none, closed=none)
