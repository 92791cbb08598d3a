"""A U-Net on 2×2 patches, whose convolutions wrap along periodic axes and are modulated by a context vector."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTHS = (48, 64, 96)
COARSEST = 8  # cells a side in one point of the lowest level


class Convolution(nn.Module):
    """Its weights are kept as a matrix, which is what Muon takes."""

    def __init__(self, inputs: int, outputs: int, size: int = 1, stride: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        self.size = size
        self.stride = stride
        fan_in = size * size * inputs
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) * gain / fan_in**0.5)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.weight.unflatten(1, (self.size, self.size, -1)).permute(0, 3, 1, 2)
        return functional.conv2d(x.permute(0, 3, 1, 2), kernel, stride=self.stride).permute(0, 2, 3, 1)


class Block(nn.Module):
    """Tensors are (batch, x, y, channel)."""

    def __init__(self, width: int, context: int) -> None:
        super().__init__()
        self.gather = Convolution(width, 2 * width, size=3)
        self.modulation = nn.Linear(context, 4 * width)
        self.mix = Convolution(width, width, gain=0.5)

    def forward(self, x: Tensor, context: Tensor, periodic: Tensor) -> Tensor:
        gain, shift = self.modulation(context)[:, None, None].chunk(2, -1)
        gathered = self.gather(_wrapped(x, periodic.to(x.dtype)))
        return x + self.mix(functional.glu(torch.addcmul(shift, gathered, 1 + gain)))


class UNet(nn.Module):
    def __init__(self, inputs: int, outputs: int, context: int) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.enter = Convolution(inputs, fine, size=2, stride=2)
        self.down = nn.ModuleList([Convolution(fine, middle, 2, 2), Convolution(middle, coarse, 2, 2)])
        self.up = nn.ModuleList([Convolution(coarse, 4 * middle, gain=0.5), Convolution(middle, 4 * fine, gain=0.5)])
        self.leave = Convolution(fine, 4 * outputs, gain=0)
        order = (fine, middle, coarse, coarse, middle, middle, fine, fine)
        self.blocks = nn.ModuleList(Block(width, context) for width in order)

    def forward(self, fields: Tensor, context: Tensor, periodic: Tensor) -> Tensor:
        """`fields` is (batch, channel, x, y), and `periodic` (batch, axis)."""

        def through(x: Tensor, *blocks: int) -> Tensor:
            for block in blocks:
                x = self.blocks[block](x, context, periodic)
            return x

        nx, ny = fields.shape[2:]
        fields = functional.pad(fields, (0, -ny % COARSEST, 0, -nx % COARSEST))
        fine = through(self.enter(fields.permute(0, 2, 3, 1)), 0)
        middle = through(self.down[0](fine), 1)
        coarse = through(self.down[1](middle), 2, 3)
        middle = through(middle + _unpatched(self.up[0](coarse)), 4, 5)
        fine = through(fine + _unpatched(self.up[1](middle)), 6, 7)
        return _unpatched(self.leave(fine))[:, :nx, :ny].permute(0, 3, 1, 2)

    def hidden_matrices(self) -> list[Tensor]:
        inner = [module for module in self.modules() if isinstance(module, Convolution) and module is not self.leave]
        return [module.weight for module in inner]


def _wrapped(x: Tensor, periodic: Tensor) -> Tensor:
    """Padded with the opposite edge, or with zeros at a wall."""
    along_x, along_y = periodic[:, :, None, None, None].unbind(1)
    x = torch.cat([x[:, -1:] * along_x, x, x[:, :1] * along_x], 1)
    return torch.cat([x[:, :, -1:] * along_y, x, x[:, :, :1] * along_y], 2)


def _unpatched(x: Tensor) -> Tensor:
    batch, nx, ny, _ = x.shape
    return x.reshape(batch, nx, ny, 2, 2, -1).transpose(2, 3).reshape(batch, 2 * nx, 2 * ny, -1)
