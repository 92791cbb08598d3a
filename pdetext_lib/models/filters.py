"""Fixed linear views of a field, kept in full precision: blurs, slopes, a potential flow, and shifted copies."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

BLURS = (0.6, 1.2, 2.2, 3.8, 6.0, 9.5)  # Gaussian widths, in cells
UPSAMPLING = 4


class Views(NamedTuple):
    blurred: Tensor  # (batch, channel, blur, x, y): each blur minus the field
    inputs: Tensor  # (batch, channel, INPUTS, x, y), each of order one


class Axis(nn.Module):
    """The matrices that act along one axis; index 0 is between walls and 1 periodic."""

    operators: Tensor
    upsample: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        cell, widths = torch.arange(size, dtype=torch.float64), torch.tensor(BLURS, dtype=torch.float64)[:, None, None]
        cosines = F.normalize(torch.cos(torch.pi * cell * (cell[:, None] + 0.5) / size), dim=0)
        walled = cosines * torch.exp(-0.5 * (widths * torch.pi * cell / size) ** 2) @ cosines.T
        k = 2 * torch.pi * torch.fft.fftfreq(size, dtype=torch.float64)
        offsets = (cell[:, None] - cell).long() % size
        wrapped = torch.fft.ifft(torch.exp(-0.5 * (widths[:, 0] * k) ** 2)).real[:, offsets]
        eye = torch.eye(size, dtype=torch.float64)
        slopes = torch.gradient(eye, dim=0)[0], (eye.roll(1, 1) - eye.roll(-1, 1)) / 2
        operators = torch.stack([torch.cat([walled, slopes[0][None]]), torch.cat([wrapped, slopes[1][None]])])
        self.register_buffer("operators", torch.where(operators.abs() < 1e-9, 0, operators).float(), persistent=False)
        distance = (torch.arange(UPSAMPLING * size + 1)[:, None] / UPSAMPLING - cell + size / 2) % size - size / 2
        lanczos = torch.sinc(distance) * torch.sinc(distance / 4) * (distance.abs() < 4)
        self.register_buffer("upsample", (lanczos / lanczos.sum(1, keepdim=True)).float(), persistent=False)

    def forward(self, periodic: Tensor) -> tuple[Tensor, Tensor]:
        chosen = torch.lerp(self.operators[0], self.operators[1], periodic.view(-1, 1, 1, 1, 1))
        return chosen[:, :, :-1], chosen[:, :, -1:]


class Filters(nn.Module):
    INPUTS = 8
    to_flow: Tensor

    def __init__(self, nx: int, ny: int) -> None:
        super().__init__()
        self.x, self.y = Axis(nx), Axis(ny)
        k = torch.stack(torch.meshgrid(torch.fft.fftfreq(nx) * nx, torch.fft.rfftfreq(ny) * ny, indexing="ij"))
        self.register_buffer("to_flow", 2 * k / k.square().sum(0).clamp(min=1), persistent=False)

    @torch.no_grad()
    def forward(self, field: Tensor, periodic: Tensor) -> Views:
        """Of a standardised field (batch, channel, x, y)."""
        (blur_x, slope_x), (blur_y, slope_y) = self.x(periodic), self.y(periodic)
        field = field[:, :, None]
        blurred = blur_x @ field @ blur_y.mT - field
        # The gradient of the inverse Laplacian carries the far field, such as the velocity that vorticity induces.
        spectrum = torch.view_as_real(torch.fft.rfft2(field))
        turned = torch.stack([-spectrum[..., 1] * self.to_flow, spectrum[..., 0] * self.to_flow], -1)
        flow = torch.fft.irfft2(torch.view_as_complex(turned), s=field.shape[-2:])
        details = [20 * blurred[:, :, 0:1], 4 * blurred[:, :, 2:3], 2 * blurred[:, :, 4:5]]
        return Views(blurred, torch.cat([field, 4 * slope_x @ field, 4 * field @ slope_y.mT, *details, flow], 2))

    def shifted(self, field: Tensor, shifts: Tensor) -> Tensor:
        """The field (batch, channel, x, y), wrapped around, read `shifts` (batch, x, y, 2) cells away."""
        fine = self.x.upsample @ field @ self.y.upsample.T
        nx, ny = field.shape[-2:]
        x = (torch.arange(nx, device=field.device)[:, None] + shifts[..., 0]) / nx
        y = (torch.arange(ny, device=field.device) + shifts[..., 1]) / ny
        where = torch.stack([y - y.detach().floor(), x - x.detach().floor()], -1)
        # Kept out of compiled code here, since a decorator would import the compiler with this module.
        sample = torch.compiler.disable(_sample) if torch.compiler.is_compiling() else _sample
        return sample(fine, 2 * where - 1)


def _sample(fine: Tensor, where: Tensor) -> Tensor:
    return F.grid_sample(fine, where, align_corners=True)
